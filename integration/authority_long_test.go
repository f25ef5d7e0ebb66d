//go:build integration && long

package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// issuingCA plays cert-manager's issuer, or is planted as the tenant's own CA.
type issuingCA struct {
	t           testing.TB
	cert        *x509.Certificate
	key         *ecdsa.PrivateKey
	pem, keyPEM string
}

func newPEMKey(t testing.TB) (*ecdsa.PrivateKey, string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	lab.Must(t, err)
	encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
	lab.Must(t, err)
	return key, string(encoded)
}

func newIssuingCA(t testing.TB, name string) issuingCA {
	key, keyPEM := newPEMKey(t)
	cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: name, NotBefore: time.Now().Add(-2 * time.Hour)}, key)
	lab.Must(t, err)
	encoded, err := certutil.EncodeCertificates(cert)
	lab.Must(t, err)
	return issuingCA{t, cert, key, string(encoded), keyPEM}
}

// issue returns a certificate that began a minute ago, and its key.
func (ca issuingCA) issue(left time.Duration, hosts ...string) (cert, key string) {
	private, key := newPEMKey(ca.t)
	template := &x509.Certificate{DNSNames: hosts, NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().Add(left)}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, &private.PublicKey, ca.key)
	lab.Must(ca.t, err)
	encoded, err := certutil.EncodeCertificates(&x509.Certificate{Raw: der})
	lab.Must(ca.t, err)
	return string(encoded), key
}

func (ca issuingCA) asOwnCA() map[string]string {
	return map[string]string{"public.crt": ca.pem, "private.key": ca.keyPEM}
}

func waitServed(tn *lab.Tenant, what, cert string, ca issuingCA) {
	tn.T.Helper()
	lab.Eventually(tn.T, what+" is served", func() error { return servesCertificate(tn, []byte(cert), []byte(ca.pem)) })
}

func waitReissued(tn *lab.Tenant, old string) (cert string) {
	tn.T.Helper()
	tn.Kubectl("wait", "--for=create", "secret/store-tls")
	lab.Eventually(tn.T, "the certificate is issued anew", func() error {
		cert = string(automaticCertificate(tn).Data["public.crt"])
		return lab.Equal("it is the old one", cert == old, false)
	})
	return cert
}

func TestLongAutomaticCertificateRenewsAndChangesItsCA(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2))
	first, second := newIssuingCA(t, "first"), newIssuingCA(t, "second")
	public, key := newIssuingCA(t, "public").issue(time.Hour, "s3.lab.test")
	tn.SetSecret("public", map[string]string{"tls.crt": public, "tls.key": key})
	tn.SetSecret("store-lockstep-ca", first.asOwnCA())
	tn.SetSecret("for-the-load-client", map[string]string{"ca.crt": second.pem})
	tn.Object.Spec.RequestAutoCert, tn.Object.Spec.ExternalCertSecret = nil, []v2.CertificateSecret{{Name: "public"}}
	tn.Start()
	tn.WaitAllDrivesSeen()
	step := inOrder(t, tn)

	step("one that lasts minutes is renewed in time, with no restart", func(t *testing.T, tn *lab.Tenant) {
		load, before, secret := tn.StartLoad(), tn.Snapshot(), automaticCertificate(tn)
		current, err := certutil.ParseCertsPEM(secret.Data["public.crt"])
		lab.Must(t, err)
		// It is due in 80 s, and MinIO may first look at its files a minute after it starts.
		const left = 150 * time.Second
		short, key := first.issue(left, current[0].DNSNames...)
		end := time.Now().Add(left)
		secret.Data["public.crt"], secret.Data["private.key"] = []byte(short), []byte(key)
		lab.Must(t, lab.Client.Update(t.Context(), secret))
		waitServed(tn, "the short one", short, first)
		waitServed(tn, "its successor", waitReissued(tn, short), first)
		lab.Must(t, errors.Join(before.Restarted(0), lab.Equal("before it expired", time.Now().Before(end), true)))
		load.FinishWithoutFailures()
	})

	step("a new issuer is one restart, after which both are trusted", func(t *testing.T, tn *lab.Tenant) {
		load, before := tn.StartLoad(), tn.Snapshot()
		tn.SetSecret("store-lockstep-ca", second.asOwnCA())
		tn.Change(func() { tn.Delete("store-tls", &corev1.Secret{}) })
		secret := automaticCertificate(tn)
		lab.Must(t, errors.Join(lab.Equal("the published CA", string(secret.Data["ca.crt"]), second.pem),
			servesCertificate(tn, secret.Data["public.crt"], []byte(second.pem))))
		tn.WaitAllDrivesSeen()
		for _, pod := range tn.PodNames() {
			trusted := tn.Kubectl("exec", pod, "-c", "minio", "--", "cat", names.CertsDir+"/CAs/previous.crt", names.CertsDir+"/CAs/hostname-1.crt")
			lab.Must(t, lab.Equal(pod+" trusts", trusted, first.pem+second.pem))
		}
		load.Finish()

		tn.Delete("store-tls", &corev1.Secret{})
		waitServed(tn, "a renewal under the new CA", waitReissued(tn, string(secret.Data["public.crt"])), second)
		lab.Must(t, before.Restarted(1))
	})
}

func TestLongExternalCertificateComesOnAndIsReissued(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2)).Start()
	tn.WaitAllDrivesSeen()
	load, before, step := tn.NewLoad(), tn.Snapshot(), inOrder(t, tn)
	lab.Must(t, load.Fill(t.Context(), 8))
	first, second := newIssuingCA(t, "first"), newIssuingCA(t, "second")
	hosts := []string{names.PodHost("*", tn.Name, tn.Namespace, "cluster.local"), "minio." + tn.Namespace + ".svc.cluster.local"}
	// Only an operator that can verify the servers makes a bucket.
	operatorIsTrusting := func(tn *lab.Tenant, bucket string) {
		tn.WaitAllDrivesSeen()
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Buckets = []v2.Bucket{{Name: bucket}} })
		tn.WaitCondition(v2.ConditionBucketsReady)
		lab.Eventually(tn.T, "the tenant is green", func() error {
			return errors.Join(hasBucket(tn, bucket), lab.Equal("health", tn.Get().Status.HealthStatus, v2.HealthGreen))
		})
	}

	step("a missing key shows first, and then TLS comes on with one restart", func(t *testing.T, tn *lab.Tenant) {
		cert, key := first.issue(time.Hour, hosts...)
		tn.SetSecret("issued", map[string]string{"tls.crt": cert})
		tn.Edit(func(tenant *v2.Tenant) {
			tenant.Spec.ExternalCertSecret = []v2.CertificateSecret{{Name: "issued", Type: "cert-manager.io/v1"}}
			tenant.Spec.CertExpiryAlertThreshold = new(int32(1))
		})
		tn.WaitCondition(v2.ConditionStalled, "tls.crt but no tls.key")
		lab.Must(t, before.Restarted(0))
		tn.Change(func() {
			tn.SetSecret("issued", map[string]string{"tls.crt": cert, "tls.key": key, "ca.crt": first.pem})
		})
		lab.Must(t, errors.Join(before.Restarted(1), servesCertificate(tn, []byte(cert), []byte(first.pem))))
		operatorIsTrusting(tn, "one")
		lab.Eventually(t, "its end is announced", func() error { return lab.Equal("events", len(tn.Events("CertificateExpiring")) > 0, true) })
	})

	step("a Secret that is issued afresh by another CA needs no copy of that", func(t *testing.T, tn *lab.Tenant) {
		tn.Delete("issued", &corev1.Secret{})
		tn.WaitCondition(v2.ConditionStalled, `"issued" does not exist`)
		cert, key := second.issue(time.Hour, hosts...)
		tn.Change(func() {
			tn.SetSecret("issued", map[string]string{"tls.crt": cert, "tls.key": key, "ca.crt": second.pem})
		})
		lab.Must(t, errors.Join(before.Restarted(2), servesCertificate(tn, []byte(cert), []byte(second.pem))))
		operatorIsTrusting(tn, "two")
	})

	step("a renewal in the other layout restarts nothing", func(t *testing.T, tn *lab.Tenant) {
		cert, key := second.issue(time.Hour, hosts...)
		tn.SetSecret("issued", map[string]string{"public.crt": cert, "private.key": key, "ca.crt": second.pem})
		waitServed(tn, "the renewed one", cert, second)
		lab.Must(t, before.Restarted(2))
	})
	load.Finish()
}
