package certs

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

const (
	renewalRetry = time.Minute
	// bySigner starts the IssuerAnnotation of a signer's certificate.
	bySigner = "signer "
)

// service is a server that gets an automatic certificate.
type service struct {
	// owner gives the namespace, and the names of signing requests and of the CA's Secret.
	owner *v2.Tenant
	// secret is the live Secret, or the one to create.
	secret  *corev1.Secret
	subject pkix.Name
	// hosts are the certificate's names. It also gets ownCAHosts if the owner's CA signs it; no signer ever sees those.
	hosts, ownCAHosts []string
	// ownCAOnly keeps hosts from the signers too.
	ownCAOnly bool
	// outdated, if set, reports a further reason to issue the certificate anew.
	outdated func(pair) bool
	userCAs  []*x509.Certificate
	// caMeta is for the Secret of the owner's CA, which is made where no signer issues.
	caMeta metav1.ObjectMeta
	// keep leaves a certificate that works as it is, however old.
	keep bool
	// forServers marks MinIO's own. Its owner is told why a renewal is refused.
	forServers bool
}

// secretKey names one Secret for as long as it exists.
type secretKey struct {
	client.ObjectKey
	uid types.UID
}

func (s service) key() secretKey {
	return secretKey{client.ObjectKeyFromObject(s.secret), s.secret.UID}
}

// load returns the live Secret of that name, or else one with that metadata.
func (is *Issuer) load(ctx context.Context, meta metav1.ObjectMeta) (*corev1.Secret, error) {
	live := &corev1.Secret{}
	err := is.Reader.Get(ctx, client.ObjectKey{Namespace: meta.Namespace, Name: meta.Name}, live)
	if err == nil {
		return live, nil
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read Secret %s: %w", meta.Name, err)
	}
	return &corev1.Secret{ObjectMeta: meta}, nil
}

func twoThirdsOf(leaf *x509.Certificate) time.Time {
	return leaf.NotAfter.Add(-leaf.NotAfter.Sub(leaf.NotBefore) / 3)
}

// aboutToExpire leaves just the time to change the CA before peers lose each other.
func aboutToExpire(leaf *x509.Certificate) bool {
	return time.Until(leaf.NotAfter) < min(10*time.Minute, leaf.NotAfter.Sub(leaf.NotBefore)/10)
}

// due is after two thirds of the certificate's life, or at once if it lacks a name.
func (is *Issuer) due(s service, p pair) time.Time {
	due := twoThirdsOf(p.leaf())
	if len(lacking(p.leaf(), s.hosts)) > 0 || (s.outdated != nil && s.outdated(p)) {
		due = p.leaf().NotBefore
	}
	stored, _ := is.nextAttempt.Load(s.key())
	if next, ok := stored.(time.Time); ok && next.After(due) {
		return next
	}
	return due
}

// serviceCert returns the service's certificate, which it issues or renews if need
// be. A certificate that still works is replaced only by one that is at hand.
func (is *Issuer) serviceCert(ctx context.Context, s service) (pair, error) {
	current, err := parsePair(s.secret.Data, "")
	works := err == nil && time.Now().Before(current.leaf().NotAfter) && (s.forServers || current.leaf().VerifyHostname(s.hosts[0]) == nil)
	if works && len(current.cas) == 0 {
		// minio/operator stored no CA.
		if current.cas, err = is.clusterCAs(ctx, s.owner); err != nil {
			return pair{}, err
		}
	}
	switch {
	case works && (s.keep || is.ReadOnly || is.DryRun):
		return current, nil
	case works && time.Now().Before(is.due(s, current)):
		return is.followClusterCA(ctx, s, current)
	case is.ReadOnly:
		return pair{}, invalidf("the automatic certificate in Secret %q is missing, damaged or has expired", s.secret.Name)
	}
	next, issuer, err := is.issue(ctx, s, !works || aboutToExpire(current.leaf()))
	_, refused := errors.AsType[*Invalid](err)
	switch {
	case err == nil:
		current, err = next, is.store(ctx, s.secret, next, issuer)
	case works && (!refused || !s.forServers):
		log.FromContext(ctx).Error(err, "A certificate was not renewed", "secret", s.secret.Name, "expires", current.leaf().NotAfter)
		err = nil
	}
	if err != nil {
		return pair{}, err
	}
	// Even a new one may be due: the signer left out a name, or its own CA is about to expire.
	is.nextAttempt.Delete(s.key())
	if is.due(s, current).Before(time.Now()) {
		is.nextAttempt.Store(s.key(), time.Now().Add(renewalRetry))
	}
	return current, nil
}

// issue asks the cluster's signer, unless the owner's CA signs all its names. It
// turns to that CA only if mayChangeCA, because clients trust the old.
func (is *Issuer) issue(ctx context.Context, s service, mayChangeCA bool) (p pair, issuer string, err error) {
	var ca *authority
	if s.ownCAOnly {
		ca, err = is.caForOtherNames(ctx, s)
	} else {
		ca, err = is.ownCA(ctx, s.owner)
	}
	if err != nil {
		return pair{}, "", err
	}
	if !s.ownCAOnly && !ca.signsAll() {
		p, issuer, err = is.fromSigner(ctx, s)
		declined, isDeclined := errors.AsType[*declinedError](err)
		if !isDeclined || (!mayChangeCA && is.Signer != NoSigner) {
			return p, issuer, err
		}
		if ca, err = is.takeOver(ctx, s, ca, declined.Error()); err != nil {
			return pair{}, "", err
		}
	}
	key, keyPEM, err := generateKey()
	if err != nil {
		return pair{}, "", err
	}
	hosts := slices.Clone(s.hosts)
	for _, host := range s.ownCAHosts {
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	leaf, err := ca.sign(s.subject, hosts, &key.PublicKey)
	return pair{[]*x509.Certificate{leaf}, keyPEM, []*x509.Certificate{ca.cert}}, ca.description(), err
}

func (is *Issuer) fromSigner(ctx context.Context, s service) (p pair, issuer string, err error) {
	key, keyPEM, err := generateKey()
	if err != nil {
		return pair{}, "", err
	}
	chain, cas, signer, err := is.askSigners(ctx, s.owner, s.subject, s.hosts, key, s.userCAs)
	return pair{chain, keyPEM, cas}, bySigner + signer, err
}

func generateKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err := encodeKey(key)
	return key, keyPEM, err
}
