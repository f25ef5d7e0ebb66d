package certs

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strconv"
	"time"

	"lockstep.local/lockstep/protocol"
)

// builder lays out MinIO's certificate directory.
type builder struct {
	Bundle
	served  []pair
	trusted []*x509.Certificate
}

func (b *builder) trust(name string, cas []*x509.Certificate) {
	if len(cas) > 0 {
		b.CAs = append(b.CAs, protocol.File{Path: "CAs/" + name + ".crt", Data: encodeCerts(cas)})
		b.trusted = append(b.trusted, cas...)
	}
}

func (b *builder) addLeaf(p pair, certPath, keyPath string) {
	b.Leaves = append(b.Leaves, protocol.File{Path: certPath, Data: encodeCerts(p.chain)}, protocol.File{Path: keyPath, Data: p.keyPEM})
}

// serve adds a server certificate, and returns its folder. The first is the
// default. What is trusted for it is its issuer wherever that is known, so that
// a renewal leaves the CAs as they are and restarts nothing.
func (b *builder) serve(p pair, userCAs []*x509.Certificate) (dir string) {
	name := "public"
	if n := len(b.served); n > 0 {
		name = "hostname-" + strconv.Itoa(n)
		dir = name + "/"
	}
	b.served = append(b.served, p)
	b.addLeaf(p, dir+"public.crt", dir+"private.key")
	switch {
	case p.issuedBy(p.cas):
		b.trust(name, p.cas)
	case !p.issuedBy(userCAs):
		b.trust(name, p.chain[len(p.chain)-1:])
	}
	return dir
}

// verify does what a peer does when it dials host.
func (b *builder) verify(host string) error {
	reason := errors.New("none names " + host)
	for i, p := range b.served {
		// MinIO skips a certificate with IP addresses, unless it is the default.
		if p.leaf().VerifyHostname(host) != nil || (i > 0 && len(p.leaf().IPAddresses) > 0) {
			continue
		}
		if time.Now().After(p.leaf().NotAfter) {
			reason = fmt.Errorf("the one that names it expired at %s", p.leaf().NotAfter.UTC().Format(time.RFC3339))
			continue
		}
		reason = p.verify(b.trusted)
		if reason == nil {
			return nil
		}
	}
	return reason
}
