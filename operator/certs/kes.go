package certs

import (
	"bytes"
	"context"
	"crypto/x509"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/protocol"
)

// Files of MinIO's certificate directory that serve KES.
const (
	KESClientCert = "client.crt"
	KESClientKey  = "client.key"
	KESTrust      = "CAs/kes.crt"
)

// Keys of the Secret that the KES pods mount.
const (
	ServedCertKey = publicKey
	ServedKeyKey  = privateKey
)

// KESFiles is what a generation holds in order to reach KES.
type KESFiles struct{ CAs, Leaves []protocol.File }

// KESFilesOf returns those of g, or nil if it has none.
func KESFilesOf(g *protocol.Generation) *KESFiles {
	if fileOf(g, KESTrust) == nil {
		return nil
	}
	return kesFiles(fileOf(g, KESTrust), fileOf(g, KESClientCert), fileOf(g, KESClientKey))
}

func kesFiles(trust, cert, key []byte) *KESFiles {
	// MinIO reads its client certificate again only every 15 minutes. A path that
	// follows the identity makes a new one a new generation, and a renewal not.
	marker := protocol.File{Path: "kes-identity-" + identityIn(cert), Data: []byte("\n")}
	return &KESFiles{
		CAs:    []protocol.File{{Path: KESTrust, Data: trust}},
		Leaves: []protocol.File{{Path: KESClientCert, Data: cert}, {Path: KESClientKey, Data: key}, marker},
	}
}

func identityIn(certPEM []byte) string {
	chain, err := certutil.ParseCertsPEM(certPEM)
	if err != nil {
		return ""
	}
	return identityOf(chain[0])
}

func fileOf(g *protocol.Generation, path string) []byte {
	if g != nil {
		for _, f := range slices.Concat(g.CAs, g.Leaves) {
			if f.Path == path {
				return f.Data
			}
		}
	}
	return nil
}

// KESSecretNames lists the Secrets on which KES and its certificates depend.
func KESSecretNames(t *v2.Tenant) []string {
	if t.Spec.KES == nil {
		return nil
	}
	secrets := []string{t.Spec.KES.KESSecret.Name, t.KESCertSecretName(), t.KESIdentitySecretName(), t.KESServedSecretName()}
	for _, ref := range []*v2.CertificateSecret{t.Spec.KES.ExternalCertSecret, t.Spec.KES.ClientCertSecret, t.Spec.ExternalClientCertSecret} {
		if ref != nil {
			secrets = append(secrets, ref.Name)
		}
	}
	return secrets
}

// KES is the state of the certificates between MinIO and its key server.
type KES struct {
	// Identity is the name by which KES knows MinIO.
	Identity string
	// Served is the certificate and key that the KES pods are to mount.
	Served []byte
	// Waiting is set while a new certificate is kept from KES, because the servers do not trust it yet.
	Waiting bool

	client, next pair
	inUse        *protocol.Generation
	// anchors vouch for next, and trusted is what the servers have now.
	anchors, trusted []*x509.Certificate
}

// Files returns what the next generation should hold. Until every KES pod has the
// newest certificate and identity, it keeps the trust (rule 9) and the identity that the servers have.
func (k *KES) Files(rolledOut bool) *KESFiles {
	trust := k.anchors
	switch {
	case len(k.trusted) == 0, rolledOut && !k.Waiting:
	case k.next.issuedBy(k.trusted):
		trust = k.trusted
	default:
		trust = slices.Concat(k.trusted, k.anchors)
	}
	if cert := fileOf(k.inUse, KESClientCert); !rolledOut && cert != nil && identityIn(cert) != k.Identity {
		return kesFiles(encodeCerts(trust), cert, fileOf(k.inUse, KESClientKey))
	}
	return kesFiles(encodeCerts(trust), encodeCerts(k.client.chain), k.client.keyPEM)
}

// KES reads, issues and renews both certificates. inUse is the generation that
// the servers run, and fallback the one that they could go back to; either may be nil.
// Without inUse, as during an adoption, nothing that works is renewed.
func (is *Issuer) KES(ctx context.Context, t *v2.Tenant, inUse, fallback *protocol.Generation) (*KES, error) {
	if err := is.installInherited(ctx, t, inUse); err != nil {
		return nil, err
	}
	k, err := is.kesPairs(ctx, t, inUse)
	if err != nil {
		return nil, err
	}
	return k, is.install(ctx, t, k, inUse, fallback)
}

// installInherited records the certificate of a KES that the servers use already. Without
// that, a successor from another CA would count as served, and the servers would drop the old CA.
func (is *Issuer) installInherited(ctx context.Context, t *v2.Tenant, inUse *protocol.Generation) error {
	if len(trustOf(inUse)) == 0 {
		return nil
	}
	served, err := is.load(ctx, render.Meta(t, t.KESServedSecretName()))
	if err != nil || served.ResourceVersion != "" {
		return err
	}
	k, err := is.kesPairs(ctx, t, nil)
	if err != nil {
		return err
	}
	return is.install(ctx, t, k)
}

// AddExistingKES adds to b the files of a KES that minio/operator set up, if the tenant has one. It writes nothing.
func (is *Issuer) AddExistingKES(ctx context.Context, t *v2.Tenant, b *Bundle) error {
	if t.Spec.KES == nil {
		return nil
	}
	var automatic []string
	if t.Spec.ExternalClientCertSecret == nil {
		automatic = append(automatic, t.KESIdentitySecretName())
	}
	if t.Spec.KES.ExternalCertSecret == nil {
		automatic = append(automatic, t.KESCertSecretName())
	}
	for _, name := range automatic {
		p, err := readSecret(ctx, is.Reader, t, "kes", v2.CertificateSecret{Name: name}, parsePair)
		if err != nil {
			return err
		}
		if host := t.KESHost(is.ClusterDomain); name == t.KESCertSecretName() && (time.Now().After(p.leaf().NotAfter) || p.leaf().VerifyHostname(host) != nil) {
			return invalidf("the certificate of KES in Secret %q has expired or does not name %s, so MinIO could not start; delete it to have it issued again", name, host)
		}
	}
	k, err := is.kesPairs(ctx, t, nil)
	if err == nil {
		b.AddKES(k.Files(true))
	}
	return err
}

// AddKES adds the files, if there are any.
func (b *Bundle) AddKES(files *KESFiles) {
	if files != nil {
		b.CAs, b.Leaves = slices.Concat(b.CAs, files.CAs), slices.Concat(b.Leaves, files.Leaves)
	}
}

func (is *Issuer) kesPairs(ctx context.Context, t *v2.Tenant, inUse *protocol.Generation) (*KES, error) {
	k := &KES{inUse: inUse, trusted: trustOf(inUse)}
	var userCAs []*x509.Certificate
	for _, ref := range t.Spec.ExternalCaCertSecret {
		cas, err := readSecret(ctx, is.Reader, t, "externalCaCertSecret", ref, parseCAs)
		if err != nil {
			return nil, err
		}
		userCAs = append(userCAs, cas...)
	}
	var err error
	if k.client, err = is.kesClient(ctx, t, inUse); err != nil {
		return nil, err
	}
	if k.next, err = is.kesServer(ctx, t, userCAs, inUse == nil); err != nil {
		return nil, err
	}
	// MinIO verifies KES against this one file, so it repeats the user's CAs.
	k.Identity = identityOf(k.client.leaf())
	switch {
	case k.next.issuedBy(k.next.cas):
		k.anchors = k.next.cas
	case k.next.issuedBy(userCAs):
		k.anchors = userCAs
	default:
		k.anchors = k.next.chain[len(k.next.chain)-1:]
	}
	if err := k.next.verify(k.anchors); err != nil {
		return nil, invalidf("MinIO could not verify the certificate of KES: %v", err)
	}
	return k, nil
}

// KESExpired reports whether the certificate that the KES pods mount is known to have expired.
func (is *Issuer) KESExpired(ctx context.Context, t *v2.Tenant) bool {
	served, err := readSecret(ctx, is.Reader, t, "kes", v2.CertificateSecret{Name: t.KESServedSecretName()}, parsePair)
	return err == nil && time.Now().After(served.leaf().NotAfter)
}

func trustOf(g *protocol.Generation) []*x509.Certificate {
	trusted, _ := certutil.ParseCertsPEM(fileOf(g, KESTrust)) // A generation without KES has none.
	return trusted
}

func (is *Issuer) kesServer(ctx context.Context, t *v2.Tenant, userCAs []*x509.Certificate, keep bool) (pair, error) {
	host := t.KESHost(is.ClusterDomain)
	if ref := t.Spec.KES.ExternalCertSecret; ref != nil {
		p, err := readSecret(ctx, is.Reader, t, "kes.externalCertSecret", *ref, parsePair)
		switch {
		case err != nil:
			return pair{}, err
		case p.leaf().VerifyHostname(host) != nil:
			return pair{}, invalidf("spec.kes.externalCertSecret: the certificate in Secret %q does not name %s", ref.Name, host)
		case time.Now().After(p.leaf().NotAfter):
			return pair{}, invalidf("spec.kes.externalCertSecret: the certificate in Secret %q expired at %s", ref.Name, p.leaf().NotAfter.UTC().Format(time.RFC3339))
		}
		return p, nil
	}
	meta := render.Meta(t, t.KESCertSecretName())
	meta.Labels[v2.KESLabel] = t.KESName()
	secret, err := is.load(ctx, meta)
	if err != nil {
		return pair{}, err
	}
	if secret.Labels[v2.KESLabel] != t.KESName() {
		return pair{}, invalidf("the automatic certificate of KES would overwrite your Secret %q; name that in spec.kes.externalCertSecret, or rename it", secret.Name)
	}
	return is.serviceCert(ctx, service{
		owner: t, secret: secret, subject: nodeSubject(host, nil), hosts: []string{host}, userCAs: userCAs, keep: keep, caMeta: render.Meta(t, ownCAName(t)),
	})
}

// install copies the newest certificate to where KES reads it, once the servers trust it.
func (is *Issuer) install(ctx context.Context, t *v2.Tenant, k *KES, generations ...*protocol.Generation) error {
	secret, err := is.load(ctx, render.Meta(t, t.KESServedSecretName()))
	if err != nil {
		return err
	}
	if secret.Labels[v2.TenantLabel] != t.Name {
		return invalidf("Lockstep needs the name of Secret %q, which it did not make; rename or delete that", secret.Name)
	}
	distrusted := slices.ContainsFunc(generations, func(g *protocol.Generation) bool {
		trusted := trustOf(g)
		return len(trusted) > 0 && !k.next.issuedBy(trusted)
	})
	// No server can start against an expired certificate, so waiting with one would be for ever.
	if served, err := parsePair(secret.Data, ""); err == nil && distrusted && time.Now().Before(served.leaf().NotAfter) && !served.leaf().Equal(k.next.leaf()) {
		k.Served, k.Waiting = slices.Concat(encodeCerts(served.chain), served.keyPEM), true
		return nil
	}
	k.Served = slices.Concat(encodeCerts(k.next.chain), k.next.keyPEM)
	if bytes.Equal(k.Served, slices.Concat(secret.Data[publicKey], secret.Data[privateKey])) {
		return nil
	}
	return is.store(ctx, secret, pair{chain: k.next.chain, keyPEM: k.next.keyPEM}, "a copy, for the KES pods")
}
