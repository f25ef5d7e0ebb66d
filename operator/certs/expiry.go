package certs

import (
	"fmt"
	"slices"
	"time"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Expiring describes the user's certificates that end within
// spec.certExpiryAlertThreshold, and an automatic one whose renewal keeps failing.
func (b Bundle) Expiring(t *v2.Tenant, now time.Time) []string {
	var warnings []string
	if custom, days := b.Status.CustomCertificates, t.Spec.CertExpiryAlertThreshold; custom != nil && days != nil {
		for _, cert := range slices.Concat(custom.MinIO, custom.Client, custom.MinIOCAs) {
			if end, err := time.Parse(time.RFC3339, cert.Expiry); err == nil && end.Before(now.AddDate(0, 0, int(*days))) {
				warnings = append(warnings, fmt.Sprintf("the certificate in Secret %s is valid only until %s", cert.CertName, cert.Expiry))
			}
		}
	}
	// Renewal is due when a third is left.
	if leaf := b.automatic; leaf != nil && leaf.NotAfter.Sub(now) < leaf.NotAfter.Sub(leaf.NotBefore)/4 {
		warnings = append(warnings, fmt.Sprintf("the automatic certificate is valid only until %s, and no signer renews it; "+
			"fix the signer, or delete Secret %s to get one from a CA of the tenant's own", leaf.NotAfter.UTC().Format(time.RFC3339), t.AutoCertSecretName()))
	}
	return warnings
}
