package certs

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// service is a server other than MinIO that gets an automatic certificate.
type service struct {
	// owner gives the namespace, and the names of signing requests and of the CA's Secret.
	owner *v2.Tenant
	// secret is the live Secret, or the one to create.
	secret  *corev1.Secret
	hosts   []string
	userCAs []*x509.Certificate
	// newCA makes the owner's CA, where no signer issues.
	newCA func(ctx context.Context, because string) (*authority, error)
	// keep leaves a certificate that works as it is, however old.
	keep bool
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

// serviceCert returns the service's certificate, which it issues or renews if need be.
func (is *Issuer) serviceCert(ctx context.Context, s service) (pair, error) {
	current, err := parsePair(s.secret.Data, "")
	works := err == nil && time.Now().Before(current.leaf().NotAfter) && current.leaf().VerifyHostname(s.hosts[0]) == nil
	if works && len(current.cas) == 0 {
		// minio/operator stored no CA.
		if current.cas, err = is.clusterCAs(ctx, s.owner); err != nil {
			return pair{}, err
		}
	}
	if works {
		lacksName := slices.ContainsFunc(s.hosts, func(host string) bool { return current.leaf().VerifyHostname(host) != nil })
		stored, _ := is.nextAttempt.Load(s.secret.UID)
		notBefore, _ := stored.(time.Time)
		if s.keep || time.Now().Before(notBefore) || (!lacksName && time.Now().Before(twoThirdsOf(current.leaf()))) {
			return current, nil
		}
		// Also after a success: the signer may leave out a name, or its CA be about to expire.
		is.nextAttempt.Store(s.secret.UID, time.Now().Add(renewalRetry))
	}
	next, issuer, err := is.issueFor(ctx, s, !works)
	if err != nil && works {
		log.FromContext(ctx).Error(err, "A certificate was not renewed", "secret", s.secret.Name, "expires", current.leaf().NotAfter)
		return current, nil
	} else if err != nil {
		return pair{}, err
	}
	return next, is.store(ctx, s.secret, next, issuer)
}

// issueFor gives the owner a CA of its own only if mayChangeCA, because clients trust the old.
func (is *Issuer) issueFor(ctx context.Context, s service, mayChangeCA bool) (p pair, issuer string, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pair{}, "", err
	}
	if p.keyPEM, err = encodeKey(key); err != nil {
		return pair{}, "", err
	}
	ca, err := is.ownCA(ctx, s.owner)
	if err != nil {
		return pair{}, "", err
	}
	subject := pkix.Name{CommonName: "system:node:" + s.hosts[0], Organization: []string{"system:nodes"}}
	if ca == nil {
		var signer string
		p.chain, p.cas, signer, err = is.askSigners(ctx, s.owner, subject, s.hosts, key, s.userCAs)
		declined, isDeclined := errors.AsType[*declinedError](err)
		if !isDeclined || (!mayChangeCA && is.Signer != NoSigner) {
			return p, "signer " + signer, err
		}
		if ca, err = s.newCA(ctx, declined.Error()); err != nil {
			return pair{}, "", err
		}
	}
	leaf, err := ca.sign(subject, s.hosts, &key.PublicKey)
	p.chain, p.cas = []*x509.Certificate{leaf}, []*x509.Certificate{ca.cert}
	return p, ca.description, err
}

// Endpoint is a server of the operator's own. Its certificate is in Secret Name-tls.
type Endpoint struct {
	Namespace, Name string
	// Hosts are the names of an automatic certificate.
	Hosts []string
	// Automatic issues a certificate if the Secret is missing. One that someone else put there is never replaced.
	Automatic bool
	// KeyPassword decrypts a key that is encrypted as in RFC 1423.
	KeyPassword string
}

// EndpointCertificate returns what the endpoint is to serve.
func (is *Issuer) EndpointCertificate(ctx context.Context, e Endpoint) (tls.Certificate, error) {
	secret, err := is.load(ctx, metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name + "-tls"})
	if err != nil {
		return tls.Certificate{}, err
	}
	var p pair
	switch exists := secret.ResourceVersion != ""; {
	case e.Automatic && (!exists || secret.Annotations[IssuerAnnotation] != ""):
		owner := &v2.Tenant{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name}}
		p, err = is.serviceCert(ctx, service{owner: owner, secret: secret, hosts: e.Hosts, newCA: func(ctx context.Context, because string) (*authority, error) {
			return is.createEndpointCA(ctx, owner, because)
		}})
	case !exists:
		err = errors.New("it does not exist, and automatic certificates are off")
	default:
		if err = decryptKeys(secret.Data, e.KeyPassword); err == nil {
			p, err = parsePair(secret.Data, string(secret.Type))
		}
	}
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("the certificate in Secret %s/%s: %w", e.Namespace, secret.Name, err)
	}
	return tls.X509KeyPair(encodeCerts(p.chain), p.keyPEM)
}

// createEndpointCA makes a CA whose Secret has no owner, so that clients' trust outlives the chart.
func (is *Issuer) createEndpointCA(ctx context.Context, owner *v2.Tenant, because string) (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	config := certutil.Config{CommonName: "lockstep-ca." + owner.Name + "." + owner.Namespace, NotBefore: time.Now().Add(-backdate)}
	cert, err := certutil.NewSelfSignedCACert(config, key)
	if err != nil {
		return nil, err
	}
	keyPEM, err := encodeKey(key)
	if err != nil {
		return nil, err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: ownCAName(owner)}}
	ca, chain := &authority{cert, key, "the CA in Secret " + secret.Name + ", because " + because}, []*x509.Certificate{cert}
	return ca, is.store(ctx, secret, pair{chain: chain, keyPEM: keyPEM, cas: chain}, ca.description)
}

//nolint:staticcheck // The format is weak, but it is the one that OPERATOR_CERT_PASSWD has always meant.
func decryptKeys(data map[string][]byte, password string) error {
	for _, name := range []string{privateKey, corev1.TLSPrivateKeyKey} {
		block, _ := pem.Decode(withoutBOM(data[name]))
		if block == nil || !x509.IsEncryptedPEMBlock(block) {
			continue
		}
		der, err := x509.DecryptPEMBlock(block, []byte(password))
		if err != nil {
			return fmt.Errorf("%s is encrypted, and OPERATOR_CERT_PASSWD does not open it", name)
		}
		data[name] = pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: der})
	}
	return nil
}
