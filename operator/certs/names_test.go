package certs

import (
	"crypto/x509"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

const (
	byCluster = "cluster"
	byOwnCA   = "own"
	byNobody  = ""
)

// issuers names the issuer of each certificate that MinIO could show for host.
func (b Bundle) issuers(host string) string {
	var found []string
	for _, file := range b.Leaves {
		if path.Base(file.Path) != publicKey {
			continue
		}
		if leaf := certsOf([]protocol.File{file})[0]; leaf.VerifyHostname(host) == nil {
			if name := leaf.Issuer.CommonName; strings.HasPrefix(name, "lockstep-ca.") {
				found = append(found, byOwnCA)
			} else {
				found = append(found, name)
			}
		}
	}
	return strings.Join(found, " or ")
}

func wantIssuers(t *testing.T, b Bundle, want map[string]string) {
	t.Helper()
	for host, issuer := range want {
		if got := b.issuers(host); got != issuer {
			t.Errorf("%s is signed by %q, want %q", host, got, issuer)
		}
	}
}

func (c *cluster) ask(hosts ...string) { c.tenant.Spec.CertConfig = &v2.CertConfig{DNSNames: hosts} }

func (c *cluster) addService(t *testing.T, name string, spec corev1.ServiceSpec) {
	t.Helper()
	if err := c.Client.Create(t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: c.tenant.Namespace, Name: name}, Spec: spec}); err != nil {
		t.Fatal(err)
	}
}

func selecting(tenant string) corev1.ServiceSpec {
	return corev1.ServiceSpec{Selector: map[string]string{v2.TenantLabel: tenant}}
}

func (c *cluster) secret(t *testing.T, name string) *corev1.Secret {
	t.Helper()
	secret := &corev1.Secret{}
	if err := c.Reader.Get(t.Context(), client.ObjectKey{Namespace: c.tenant.Namespace, Name: name}, secret); err != nil {
		t.Fatal(err)
	}
	return secret
}

func TestTheClustersCASignsOnlyOwnNames(t *testing.T) {
	c := newCluster()
	c.addService(t, "extra", selecting("t"))
	c.addService(t, "vault", corev1.ServiceSpec{})
	c.addService(t, "neighbour", selecting("other"))
	others := []string{
		"kubernetes.default.svc", "KUBERNETES.default.svc.example.internal", "kubernetes", "minio.elsewhere.svc", "vault.ns.svc", "neighbour.ns",
		"t-kes-hl-svc.ns.svc.example.internal", "s3.example.com", "minio.ns.svc.example.com", "below.minio.ns", "minio.xns.svc",
	}
	c.ask(slices.Concat(others, []string{"*.ns.svc.example.internal", "*.ns.svc", "*.s3.example.com", "extra.ns", "*.minio.ns.svc", "t-a-{0...3}.t-hl.ns.svc"})...)
	want := map[string]string{"photos.s3.example.com": byOwnCA, "vault.ns.svc.example.internal": byNobody, "free.ns.svc.example.internal": byNobody}
	for _, host := range others {
		want[host] = byOwnCA
	}
	for _, host := range []string{"minio.ns", "minio.ns.svc", "extra.ns", "photos.minio.ns.svc"} {
		want[host] = byCluster
	}
	for _, service := range []string{"minio", "t-console", "t-hl", "t-a-0.t-hl", "extra"} {
		want[service+".ns.svc.example.internal"] = byCluster
	}
	first := c.bundle(t)
	wantIssuers(t, first, want)
	if !reflect.DeepEqual(first, c.bundle(t)) || len(c.asked) != 1 {
		t.Errorf("a second pass changes the certificates; signers asked: %v", c.asked)
	}

	// The tenant's CA must not take the own names over at their renewal.
	for _, name := range []string{"t-tls", "t-lockstep-tls"} {
		if err := c.Client.Delete(t.Context(), c.secret(t, name)); err != nil {
			t.Fatal(err)
		}
	}
	renewed := c.bundle(t)
	if wantIssuers(t, renewed, want); renewed.restartsFor(first) {
		t.Error("a renewal restarts the servers")
	}
	if i := slices.IndexFunc(others, func(host string) bool { return anyMatches(c.requested, host) }); i >= 0 {
		t.Errorf("a signer was asked for %s", others[i])
	}
}

func TestNoTenantGetsTheNamesOfASharedNamespace(t *testing.T) {
	for namespace, service := range map[string]string{"default": "kubernetes", "kube-system": "metrics-server", "operator": "sts"} {
		domain := "." + namespace + ".svc.example.internal"
		for name, edit := range map[string]func(*cluster){
			"by default":       func(*cluster) {},
			"by bucket DNS":    func(c *cluster) { c.tenant.Spec.Features = &v2.Features{BucketDNS: true} },
			"by a wildcard":    func(c *cluster) { c.ask("*"+domain, "*."+namespace+".svc", "*."+namespace) },
			"as its Service":   func(c *cluster) { c.tenant.Spec.Services = &v2.Services{MinIO: &v2.Service{Name: service}} },
			"as its console":   func(c *cluster) { c.tenant.Spec.Services = &v2.Services{Console: &v2.Service{Name: service}} },
			"from an old leaf": func(c *cluster) { c.putAutomatic(t, year) },
		} {
			t.Run(namespace+" "+name, func(t *testing.T) {
				c := newClusterIn(namespace)
				c.Namespace = "operator"
				c.addService(t, service, corev1.ServiceSpec{})
				edit(c)
				wantIssuers(t, c.bundle(t), map[string]string{
					service + domain: byNobody, service + "." + namespace + ".svc": byNobody, service + "." + namespace: byNobody, "t-a-0.t-hl" + domain: byCluster,
				})
			})
		}
	}
	c := newCluster()
	c.addService(t, "t-hl", corev1.ServiceSpec{})
	if _, err := c.Bundle(t.Context(), c.tenant, nil); err == nil || !strings.Contains(err.Error(), "Service t-hl") || len(c.asked) > 0 {
		t.Errorf("with another's headless Service: %v, and signers asked: %v", err, c.asked)
	}
}

func TestBucketsHaveTheirNamesSigned(t *testing.T) {
	for namespace, unborn := range map[string]string{"ns": byCluster, "default": byNobody} {
		c, domain := newClusterIn(namespace), "."+namespace+".svc.example.internal"
		c.tenant.Spec.Features = &v2.Features{BucketDNS: true}
		first, alias := c.bundle(t), corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "minio" + domain}
		c.addService(t, "photos", alias)
		later := c.bundle(t)
		if wantIssuers(t, later, map[string]string{"photos" + domain: byCluster, "unborn" + domain: unborn}); later.restartsFor(first) || later.Notices != nil {
			t.Errorf("%s: a bucket restarts the servers, or has the notices %v", namespace, later.Notices)
		}
		for i := range maxServices {
			c.addService(t, fmt.Sprint("bucket-", i), alias)
		}
		full := c.bundle(t)
		wantIssuers(t, full, map[string]string{"t-console" + domain: byCluster, "photos" + domain: unborn})
		if told := strings.Contains(fmt.Sprint(full.Notices), "photos"); told != (unborn == byNobody) {
			t.Errorf("%s: the notices are %v", namespace, full.Notices)
		}
	}
}

func TestTheChartAllowsFurtherNames(t *testing.T) {
	c := newCluster()
	c.ask("S3.example.com", "*.s3.example.com", "example.com", "badexample.com", "exact.test", "below.exact.test")
	before := c.bundle(t)
	c.AllowedNames = []string{"*.example.com", "exact.test"}
	after := c.bundle(t)
	wantIssuers(t, after, map[string]string{
		"s3.example.com": byCluster, "photos.s3.example.com": byCluster, "exact.test": byCluster,
		"example.com": byOwnCA, "badexample.com": byOwnCA, "below.exact.test": byOwnCA,
	})
	if after.restartsFor(before) {
		t.Error("a name that moves between the two certificates restarts the servers")
	}

	c.ask("exact.test", "*.test")
	if _, err := c.Bundle(t.Context(), c.tenant, nil); err == nil || !strings.Contains(err.Error(), "at random") {
		t.Errorf("with a wildcard over an allowed name: %v", err)
	}

	// The tenant's owner can edit the Secret, which must allow nothing.
	c = newCluster()
	c.bundle(t)
	secret := c.secret(t, "t-tls")
	secret.Annotations[allowedAnnotation] = "*"
	if err := c.Client.Update(t.Context(), secret); err != nil {
		t.Fatal(err)
	}
	c.ask("kubernetes.default.svc")
	wantIssuers(t, c.bundle(t), map[string]string{"kubernetes.default.svc": byOwnCA})
}

func TestADryRunKnowsWhichNamesRestart(t *testing.T) {
	for _, c := range []struct {
		signer, name string
		restarts     bool
	}{{DefaultSigner, "s3.example.com", false}, {DefaultSigner, "s3.example.org", true}, {NoSigner, "s3.example.org", false}} {
		cluster := newCluster()
		cluster.Signer, cluster.AllowedNames = c.signer, []string{"*.example.com"}
		before := cluster.bundle(t)
		cluster.ask(c.name)
		dry := &Issuer{Reader: cluster.Reader, ClusterDomain: cluster.ClusterDomain, Signer: NoSigner, DryRun: true}
		predicted, done := must(dry.Bundle(t.Context(), cluster.tenant, nil)), cluster.bundle(t)
		if predicted.restartsFor(before) != c.restarts || done.restartsFor(before) != c.restarts || done.issuers(c.name) == byNobody {
			t.Errorf("%+v: a restart is predicted: %t, and comes: %t", c, predicted.restartsFor(before), done.restartsFor(before))
		}
	}
}

func TestTheTenantsCATakesAllNamesWhenNoSignerIssues(t *testing.T) {
	c := newCluster()
	c.ask("s3.example.com")
	ca := c.bundle(t).file("CAs/hostname-1.crt")
	c.signs = nil
	c.putAutomatic(t, time.Minute)
	b := c.bundle(t)
	wantIssuers(t, b, map[string]string{"minio.ns.svc": byOwnCA, "any.ns.svc.example.internal": byOwnCA, "s3.example.com": byOwnCA})
	if b.file("CAs/public.crt") != ca {
		t.Error("clients of the other names must trust yet another CA")
	}
}

func TestAnUpgradeKeepsTheCertificateUntilItsRenewal(t *testing.T) {
	for _, hosts := range [][]string{nil, {"s3.example.com", "*.ns.svc"}} {
		c := newCluster()
		c.addService(t, "extra", selecting("t"))
		c.ask(hosts...)
		old := c.putAutomatic(t, year)
		if b := c.bundle(t); b.file(publicKey) != string(old) || len(b.Leaves) != 2 || len(b.CAs) != 1 || (b.Notices != nil) != (hosts != nil) {
			t.Errorf("with the names %v, the upgrade changes the files, or has the notices %v", hosts, b.Notices)
		}
	}

	c := newCluster()
	c.ask("s3.example.com")
	c.putAutomatic(t, year)
	kept := c.bundle(t)
	announced := c.secret(t, "t-lockstep-ca").Data[caKey]
	c.putAutomatic(t, time.Hour)
	split := c.bundle(t)
	wantIssuers(t, split, map[string]string{"s3.example.com": byOwnCA, "minio.ns.svc": byCluster})
	if split.file("CAs/hostname-1.crt") != string(announced) || split.Notices != nil {
		t.Errorf("the CA is not the announced one, or there are still notices: %v", split.Notices)
	}

	// While the restart waits, the servers keep the name for as long as is safe, and never expire.
	running := func(end time.Duration, hosts []string) *protocol.Generation {
		cert, _ := c.root.leaf(end, hosts...)
		return &protocol.Generation{Content: protocol.Content{Leaves: []protocol.File{{Path: publicKey, Data: cert}}}}
	}
	if split.Interim(running(10*24*time.Hour, c.earlierNames())) != nil {
		t.Error("servers lose the name before their restart")
	}
	for _, g := range []*protocol.Generation{running(time.Hour, c.earlierNames()), running(year, []string{wildcard})} {
		if interim := split.Interim(g); interim == nil || interim.restartsFor(kept) || interim.file(publicKey) != split.file(publicKey) {
			t.Error("servers that await their restart get no renewal")
		}
	}
}

// FuzzSignableNames checks that whatever is asked for, the cluster's CA signs nothing that is good for another's name.
func FuzzSignableNames(f *testing.F) {
	for _, seed := range []string{"kubernetes.default.svc", "*.default.svc.", "*.DEFAULT", "*", "*.minio.default.svc", "minio.default", ".default", "*..default.svc"} {
		f.Add(seed)
	}
	c := newClusterIn("default")
	f.Fuzz(func(t *testing.T, name string) {
		c.ask(name)
		leaf := &x509.Certificate{DNSNames: must(c.hostNames(t.Context(), c.tenant, nil)).signable}
		for _, host := range []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.example.internal", "minio.other.svc", "example.com"} {
			if leaf.VerifyHostname(host) == nil {
				t.Fatalf("%q is good for %s", name, host)
			}
		}
	})
}
