package certs

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// longestProbeGap is for clusters that publish several CAs for good.
const longestProbeGap = time.Hour

// probe is the last time that a signer was asked whether it has changed its CA.
type probe struct {
	published string
	next      time.Time
	gap       time.Duration
}

// followClusterCA returns a certificate from the cluster's new CA as soon as a
// signer issues one, and until then current. A rotation publishes both CAs,
// switches the signer, and then drops the old CA. Nothing tells of the switch,
// so the signer is asked ever more slowly, and at once when the CAs change again.
func (is *Issuer) followClusterCA(ctx context.Context, s service, current pair) (pair, error) {
	if is.Signer == NoSigner || s.ownCAOnly || !isFromSigner(s.secret) {
		return current, nil
	}
	logger := log.FromContext(ctx).WithValues("secret", s.secret.Name)
	published, err := is.clusterCAs(ctx, s.owner)
	if err != nil {
		logger.Error(err, "Cannot tell whether the cluster's CA has changed")
		return current, nil
	}
	// MinIO trusts an inherited certificate of KES as it is, so one that no published CA has signed needs no successor.
	pinned := !s.forServers && len(s.secret.Data[caKey]) == 0 && !current.issuedBy(published)
	if pinned || !isSuperseded(current, published, s.userCAs) {
		is.probes.Delete(s.key())
		return current, nil
	}
	if !is.takeProbe(s, published) {
		return current, nil
	}
	next, issuer, err := is.fromSigner(ctx, s)
	if err != nil {
		logger.Error(err, "The cluster has another CA, but no signer issues a certificate")
		return current, nil
	}
	// The old CA is left out, so that its removal from the cluster costs no second restart.
	next.cas = issuersOf(next, next.cas)
	if current.issuedBy(next.cas) {
		return current, nil
	}
	return next, is.store(ctx, s.secret, next, issuer)
}

// isSuperseded reports whether the certificate's CA has left the published ones, or has a successor among them.
func isSuperseded(p pair, published, userCAs []*x509.Certificate) bool {
	issuers := issuersOf(p, published)
	if len(issuers) == 0 {
		return !p.issuedBy(userCAs)
	}
	return slices.ContainsFunc(published, func(ca *x509.Certificate) bool {
		return !slices.Contains(issuers, ca) && !ca.NotBefore.Before(issuers[0].NotBefore)
	})
}

func issuersOf(p pair, cas []*x509.Certificate) []*x509.Certificate {
	return slices.DeleteFunc(slices.Clone(cas), func(ca *x509.Certificate) bool { return !p.issuedBy([]*x509.Certificate{ca}) })
}

// takeProbe reports whether the signer may be asked now, and if so, notes that it was.
func (is *Issuer) takeProbe(s service, published []*x509.Certificate) bool {
	stored, _ := is.probes.Load(s.key())
	last, _ := stored.(probe)
	if now := string(encodeCerts(published)); last.published != now {
		last = probe{published: now}
	}
	if time.Now().Before(last.next) {
		return false
	}
	last.gap = min(max(2*last.gap, renewalRetry), longestProbeGap)
	last.next = time.Now().Add(last.gap)
	is.probes.Store(s.key(), last)
	return true
}
