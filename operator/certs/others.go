package certs

import (
	"context"
	"crypto/x509"
	"fmt"
	"path"
	"slices"
	"time"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// OtherNamesSecretName is the Secret of the certificate for names that no signer is asked for.
func OtherNamesSecretName(t *v2.Tenant) string { return t.Name + "-lockstep-tls" }

// addOtherNames serves a second certificate, from the tenant's own CA, for the
// names that the first lacks. MinIO picks between the two by server name, so
// clients that trust only the cluster's CA still reach the tenant's own names.
//
// A name that a signer has signed before stays in the first until that is issued
// anew: MinIO finds a second certificate only at its start, and an upgrade of
// Lockstep must restart nothing.
func (is *Issuer) addOtherNames(ctx context.Context, b *builder, t *v2.Tenant, hosts hostNames) error {
	s := service{owner: t, hosts: lacking(b.automatic, hosts.others), caMeta: render.Meta(t, ownCAName(t)), ownCAOnly: true, forServers: true}
	if is.DryRun && b.RenewAt.Before(time.Now()) {
		s.hosts = hosts.others // The first is about to lose them.
	}
	signed := slices.DeleteFunc(slices.Clone(hosts.others), func(name string) bool { return slices.Contains(s.hosts, name) })
	if len(signed) > 0 {
		// The CA is made now, so that clients can come to trust it in time.
		if _, err := is.caForOtherNames(ctx, s); err != nil {
			return err
		}
		b.Notices = append(b.Notices, fmt.Sprintf("the cluster's CA no longer signs %s. When the certificate is next issued, by %s, the CA in Secret %s will, "+
			"and the servers may restart once; make clients trust that CA, or add the names to the chart's autoCert.allowedNames",
			status.List(signed), twoThirdsOf(b.automatic).UTC().Format(time.DateOnly), ownCAName(t)))
	}
	if len(s.hosts) == 0 {
		return nil
	}
	if i := slices.IndexFunc(s.hosts, func(name string) bool { return matchesAny(name, hosts.signable) }); i >= 0 {
		return invalidf("spec.certConfig.dnsNames: %s covers a name that the cluster's CA signs, and MinIO would pick between the two certificates at random; "+
			"remove one of the names, or add both to the chart's autoCert.allowedNames", s.hosts[i])
	}
	var err error
	if s.secret, err = is.loadOwn(ctx, t, OtherNamesSecretName(t)); err != nil {
		return err
	}
	s.subject.CommonName = t.Name
	s.outdated = func(p pair) bool { return !slices.Equal(p.leaf().DNSNames, s.hosts) }
	p, err := is.serviceCert(ctx, s)
	if err != nil {
		return err
	}
	b.interim = &interim{Bundle: b.Bundle, otherNames: s.hosts}
	b.serve(p, nil)
	if due := is.due(s, p); due.Before(b.RenewAt) {
		b.RenewAt = due
	}
	return nil
}

// interim is a Bundle as it would be without the certificate for other names.
type interim struct {
	Bundle
	otherNames []string
}

// Interim returns the renewals for servers that still await the restart which
// brings the certificate for other names, or nil. If what they serve has those
// names, it stays until only a tenth of its life is left.
func (b Bundle) Interim(running *protocol.Generation) *Bundle {
	if b.interim == nil || running == nil {
		return nil
	}
	stillUseful := func(leaf *x509.Certificate) bool {
		return len(lacking(leaf, b.interim.otherNames)) < len(b.interim.otherNames) && time.Until(leaf.NotAfter) > leaf.NotAfter.Sub(leaf.NotBefore)/10
	}
	for _, file := range running.Leaves {
		if chain := certsOf([]protocol.File{file}); file.Path == path.Join(b.automaticDir, publicKey) && len(chain) > 0 && stillUseful(chain[0]) {
			return nil
		}
	}
	return new(b.interim.Bundle)
}
