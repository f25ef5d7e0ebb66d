package local

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// TLS returns the configuration with which to call the pod's own MinIO on
// loopback. The server must show one of the very leaves in certsDir, or else a
// chain for host from the system's roots or certsDir/CAs. The first admits a
// single server whose certificate covers only its public name. The files are
// read at each handshake, so that the result outlives a renewal.
func TLS(certsDir, host string) (*tls.Config, error) {
	certs := os.DirFS(certsDir)
	// MinIO goes on showing these for up to a minute after a renewal.
	first := ownLeaves(certs)
	if len(first) == 0 {
		return nil, fmt.Errorf("%s holds no certificate in a public.crt", certsDir)
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		ServerName:         host,
		InsecureSkipVerify: true, // VerifyConnection does the checking.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return errors.New("MinIO showed no certificate")
			}
			if slices.ContainsFunc(slices.Concat(first, ownLeaves(certs)), state.PeerCertificates[0].Equal) {
				return nil
			}
			return verifyChain(certs, host, state.PeerCertificates)
		},
	}, nil
}

func verifyChain(certs fs.FS, host string, chain []*x509.Certificate) error {
	if host == "" {
		return errors.New("MinIO's certificate is not the pod's own, and there is no name to check it for")
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return err
	}
	for _, file := range readMatching(certs, "CAs/*") {
		roots.AppendCertsFromPEM(file)
	}
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	_, err = chain[0].Verify(x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: intermediates})
	return err
}

func ownLeaves(certs fs.FS) []*x509.Certificate {
	var leaves []*x509.Certificate
	for _, file := range slices.Concat(readMatching(certs, "public.crt"), readMatching(certs, "*/public.crt")) {
		if block, _ := pem.Decode(file); block != nil {
			if leaf, err := x509.ParseCertificate(block.Bytes); err == nil {
				leaves = append(leaves, leaf)
			}
		}
	}
	return leaves
}

// readMatching skips what it cannot read: that only narrows what is trusted.
func readMatching(dir fs.FS, pattern string) [][]byte {
	paths, _ := fs.Glob(dir, pattern)
	var files [][]byte
	for _, path := range paths {
		if data, err := fs.ReadFile(dir, path); err == nil {
			files = append(files, data)
		}
	}
	return files
}
