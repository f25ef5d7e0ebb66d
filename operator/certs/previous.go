package certs

import (
	"crypto/x509"
	"path"
	"slices"

	certutil "k8s.io/client-go/util/cert"

	"lockstep.local/lockstep/protocol"
)

// previousCAs holds the issuers of the certificates that a generation replaced.
const previousCAs = "CAs/previous.crt"

// TrustBoth returns wanted with trust in the old CA too, if a server
// certificate changes its issuer (rule 9). Other tenants that MinIO replicates
// to may change theirs later. The old CA goes with the next restart, and causes none.
func TrustBoth(wanted protocol.Content, running *protocol.Generation) protocol.Content {
	if running == nil {
		return wanted
	}
	same := wanted
	same.CAs = WithPrevious(wanted.CAs, running.CAs)
	if same.Same(running.Content) {
		return same
	}
	trusted, was := certsOf(wanted.CAs), certsOf(running.CAs)
	var old []*x509.Certificate
	for _, file := range running.Leaves {
		replaced := slices.ContainsFunc(wanted.Leaves, func(f protocol.File) bool { return f.Path == file.Path })
		served := pair{chain: certsOf([]protocol.File{file})}
		if path.Base(file.Path) != publicKey || !replaced || len(served.chain) == 0 || served.issuedBy(trusted) {
			continue
		}
		i := slices.IndexFunc(was, func(ca *x509.Certificate) bool { return served.issuedBy([]*x509.Certificate{ca}) })
		if i >= 0 && !slices.ContainsFunc(old, was[i].Equal) {
			old = append(old, was[i])
		}
	}
	if old != nil {
		wanted.CAs = slices.Concat(wanted.CAs, []protocol.File{{Path: previousCAs, Data: encodeCerts(old)}})
	}
	return wanted
}

// WithPrevious returns cas and what TrustBoth has added to a generation's.
func WithPrevious(cas, ofGeneration []protocol.File) []protocol.File {
	if i := slices.IndexFunc(ofGeneration, func(f protocol.File) bool { return f.Path == previousCAs }); i >= 0 {
		return slices.Concat(cas, ofGeneration[i:i+1])
	}
	return cas
}

// certsOf skips the files that are keys.
func certsOf(files []protocol.File) []*x509.Certificate {
	var all []*x509.Certificate
	for _, file := range files {
		if certs, err := certutil.ParseCertsPEM(file.Data); err == nil {
			all = append(all, certs...)
		}
	}
	return all
}
