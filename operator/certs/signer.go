package certs

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Values of Issuer.Signer, besides a signer's name.
const (
	// DefaultSigner tries the signers that minio/operator chose between.
	DefaultSigner = ""
	// NoSigner gives every tenant a CA of its own.
	NoSigner = "none"
)

const (
	clusterCAName     = "kube-root-ca.crt"
	eksSigner         = "beta.eks.amazonaws.com/app-serving"
	defaultSignerWait = 10 * time.Second
)

// declinedError says that the cluster gives no usable certificate, as opposed
// to a request that failed and may work next time.
type declinedError struct{ reasons []string }

func (e *declinedError) Error() string { return strings.Join(e.reasons, "; ") }

func declined(reason string) error { return &declinedError{[]string{reason}} }

// nodeSubject is what the kubelet-serving signer demands, unless organization names another.
func nodeSubject(name string, organization []string) pkix.Name {
	if len(organization) == 0 {
		organization = []string{"system:nodes"}
	}
	return pkix.Name{CommonName: "system:node:" + name, Organization: organization}
}

// askSigners returns the first certificate that a signer issues and that a
// known CA vouches for.
func (is *Issuer) askSigners(ctx context.Context, t *v2.Tenant, subject pkix.Name, hosts []string, key *ecdsa.PrivateKey, userCAs []*x509.Certificate) (
	chain, cas []*x509.Certificate, signer string, err error,
) {
	signers := []string{is.Signer}
	switch is.Signer {
	case NoSigner:
		return nil, nil, "", declined("the operator is set to ask no signer")
	case DefaultSigner:
		signers = []string{certificatesv1.KubeletServingSignerName, eksSigner}
	}
	clusterCAs, err := is.clusterCAs(ctx, t)
	if err != nil {
		return nil, nil, "", err
	}
	request, err := certutil.MakeCSR(key, &subject, hosts, nil)
	if err != nil {
		return nil, nil, "", err
	}
	all := &declinedError{}
	for _, signer := range signers {
		chain, err := is.request(ctx, t, signer, request)
		if err == nil {
			for _, cas := range [][]*x509.Certificate{clusterCAs, userCAs} {
				if (pair{chain: chain}).issuedBy(cas) {
					return chain, cas, signer, nil
				}
			}
			err = declined("its CA is neither the cluster's nor in spec.externalCaCertSecret")
		}
		if _, ok := errors.AsType[*declinedError](err); !ok {
			return nil, nil, "", fmt.Errorf("ask signer %s: %w", signer, err)
		}
		all.reasons = append(all.reasons, fmt.Sprintf("signer %s: %v", signer, err))
	}
	return nil, nil, "", all
}

// request makes, approves and awaits one signing request. It waits in place
// because the key exists only in memory; a signer that works takes milliseconds.
func (is *Issuer) request(ctx context.Context, t *v2.Tenant, signer string, request []byte) ([]*x509.Certificate, error) {
	csr := &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: t.Name + "-" + t.Namespace + "-csr-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:    request,
			SignerName: signer,
			Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment, certificatesv1.UsageServerAuth},
		},
	}
	if err := is.Client.Create(ctx, csr); err != nil {
		return nil, declinedIfRefused(err)
	}
	// Kubernetes collects a request that this misses.
	defer func() { _ = is.Client.Delete(ctx, csr) }()

	csr.Status.Conditions = append(csr.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "LockstepTenant",
		Message: "serving certificate for " + t.Namespace + "/" + t.Name,
	})
	if err := is.Client.SubResource("approval").Update(ctx, csr); err != nil {
		return nil, declinedIfRefused(err)
	}

	patience := cmp.Or(is.signerWait, defaultSignerWait)
	deadline := time.Now().Add(patience)
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		if err := is.Reader.Get(ctx, client.ObjectKeyFromObject(csr), csr); err != nil || len(csr.Status.Certificate) > 0 {
			return true, err
		}
		if i := slices.IndexFunc(csr.Status.Conditions, isRefusal); i >= 0 {
			return true, declined(csr.Status.Conditions[i].Message)
		}
		if time.Now().After(deadline) {
			return true, declined(fmt.Sprintf("it did not issue request %s within %s", csr.Name, patience))
		}
		return false, nil
	})
	if err != nil {
		return nil, err
	}
	return certutil.ParseCertsPEM(csr.Status.Certificate)
}

func isRefusal(c certificatesv1.CertificateSigningRequestCondition) bool {
	return c.Type == certificatesv1.CertificateFailed || c.Type == certificatesv1.CertificateDenied
}

func declinedIfRefused(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return declined(err.Error())
	}
	return err
}

// clusterCAs is what every pod finds beside its service account token.
func (is *Issuer) clusterCAs(ctx context.Context, t *v2.Tenant) ([]*x509.Certificate, error) {
	var published corev1.ConfigMap
	if err := is.Reader.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: clusterCAName}, &published); err != nil {
		return nil, fmt.Errorf("read the cluster's CA: %w", err)
	}
	return certutil.ParseCertsPEM([]byte(published.Data[caKey]))
}
