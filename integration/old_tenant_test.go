//go:build integration

package integration

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

var asOldOperator = client.FieldOwner("minio-operator")

// oldTenant is the objects that minio/operator v7 makes for a tenant. The lab has no
// image of that operator's sidecar, so a shell stands in for it, and gives MinIO the
// config.env that the real one writes.
type oldTenant struct {
	*lab.Tenant
	sets     []*appsv1.StatefulSet
	services map[string]*corev1.Service
	role     *rbacv1.Role
	others   []client.Object
	// file is that config.env.
	file string
}

func standInForSidecar(pod *corev1.PodSpec) {
	shell := func(c *corev1.Container, script string) {
		c.Image, c.Command, c.Args = lab.MinIOImage, []string{"sh", "-ec", script}, nil
	}
	shell(&pod.InitContainers[0], "cp /tmp/minio-config/written.env /tmp/minio/config.env; touch /tmp/minio/ready")
	shell(&pod.Containers[1], "trap exit TERM; httpd -f -p 4444 -h /tmp/minio & wait")
	// On a busy node a shell is slower than the real sidecar.
	probe := pod.Containers[1].ReadinessProbe
	probe.InitialDelaySeconds, probe.PeriodSeconds, probe.TimeoutSeconds, probe.FailureThreshold = 0, 2, 10, 3
	projected := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == "configuration" })].Projected
	projected.Sources = append(projected.Sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "written"}}})
}

// start creates the objects, and returns once every server uses every drive.
func (o *oldTenant) start() *oldTenant {
	o.T.Helper()
	ctx := context.Background()
	o.SetConfig(o.Config...)
	o.SetSecret("written", map[string]string{"written.env": o.file})
	// The StatefulSets come first, or else Lockstep would take the Tenant for a new one.
	for _, set := range o.sets {
		set.OwnerReferences = nil
		lab.Must(o.T, lab.Client.Create(ctx, set.DeepCopy(), asOldOperator))
	}
	lab.Eventually(o.T, "the claims exist", func() error {
		return lab.Equal("claims", len(strings.Fields(o.Kubectl("get", "pvc", "--output", "name"))) >= len(o.sets), true)
	})
	tenant := o.Object.DeepCopy()
	lab.Must(o.T, lab.Client.Create(ctx, tenant))
	o.WaitCondition(v2.ConditionStalled, "NotAdopted")
	tenant = o.Get()
	conditions := tenant.Status.Conditions
	tenant.Status = o.Object.Status
	tenant.Status.Conditions = conditions
	lab.Must(o.T, lab.Client.Status().Update(ctx, tenant, asOldOperator))

	owners := []metav1.OwnerReference{*metav1.NewControllerRef(tenant, v2.GroupVersion.WithKind(v2.Kind))}
	for _, set := range o.sets {
		before := set.DeepCopy()
		set.OwnerReferences = owners
		lab.Must(o.T, lab.Client.Patch(ctx, set.DeepCopy(), client.MergeFrom(before), asOldOperator))
	}
	// The pods wait for their account, so they find the Services in their environment, as the real ones did.
	objects := []client.Object{o.role.DeepCopy()}
	for _, name := range slices.Sorted(maps.Keys(o.services)) {
		objects = append(objects, o.services[name])
	}
	if tenant.AutoCert() {
		objects = append(objects, o.certificate())
	}
	for _, object := range append(objects, o.others...) {
		object.SetOwnerReferences(owners)
		lab.Must(o.T, lab.Client.Create(ctx, object, asOldOperator))
	}
	o.waitServes()
	return o
}

func (o *oldTenant) servers() (n int) {
	for _, set := range o.sets {
		n += int(*set.Spec.Replicas)
	}
	return n
}

func (o *oldTenant) waitServes() {
	o.T.Helper()
	lab.Eventually(o.T, "the old pods are ready", func() error {
		o.BindClaims()
		return lab.Equal("ready old pods", len(slices.DeleteFunc(o.Pods(), func(p corev1.Pod) bool { return !lab.IsReady(&p) || len(p.Spec.Containers) < 2 })), o.servers())
	})
	drives := 0
	for _, set := range o.sets {
		drives += int(*set.Spec.Replicas) * len(set.Spec.VolumeClaimTemplates)
	}
	for _, pod := range o.PodNames() {
		lab.Eventually(o.T, pod+" sees every drive", func() error { return o.SeesDrives(pod, drives) })
	}
}

// waitChecked has the operator run adoption's checks until they pass, and returns its report.
func (o *oldTenant) waitChecked() string {
	o.T.Helper()
	o.Annotate(v2.AdoptAnnotation, "check")
	return o.WaitCondition(v2.ConditionStalled, "every check passes").Message
}

// certificate is the automatic one: from the cluster's CA, which its Secret does not hold.
func (o *oldTenant) certificate() *corev1.Secret {
	ca, err := tls.LoadX509KeyPair(filepath.Join(os.Getenv("LAB_DIR"), "ca.crt"), filepath.Join(os.Getenv("LAB_DIR"), "ca.key"))
	lab.Must(o.T, err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	lab.Must(o.T, err)
	domain := o.Namespace + ".svc.cluster.local"
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{CommonName: "system:node:s3", Organization: []string{"system:nodes"}},
		DNSNames:  []string{"minio." + domain, "minio." + o.Namespace, "minio." + o.Namespace + ".svc", "*.s3-hl." + domain, "*." + domain},
		NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca.Leaf, &key.PublicKey, ca.PrivateKey)
	lab.Must(o.T, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	lab.Must(o.T, err)
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: "s3-tls", Labels: map[string]string{v2.TenantLabel: o.Name}},
		Data: map[string][]byte{
			"public.crt":  pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
			"private.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
		},
	}
}

// identity is all that adoption must keep of the StatefulSets, PVCs, Services and certificate.
func (o *oldTenant) identity() string {
	o.T.Helper()
	const fields = `{range .items[*]}{.metadata.name} {.metadata.uid} {.spec.volumeName} {.spec.type} {.spec.clusterIP} {.spec.ports[*].nodePort} {.spec.selector}{"\n"}{end}`
	var secret corev1.Secret
	lab.Must(o.T, client.IgnoreNotFound(lab.Client.Get(context.Background(), o.Key("s3-tls"), &secret)))
	return o.Kubectl("get", "statefulsets,pvc,services", "--selector", "!"+v2.FeatureLabel, "--output", "jsonpath="+fields) + string(secret.Data["public.crt"])
}

// waitAdopted waits until the spec is in effect, and returns the most pods that were unready at once.
func (o *oldTenant) waitAdopted() (mostDown int) {
	o.T.Helper()
	said := ""
	lab.Within(o.T, 5*time.Minute, "the tenant is adopted", func() error {
		mostDown = max(mostDown, o.servers()-len(slices.DeleteFunc(o.Pods(), func(p corev1.Pod) bool { return !lab.IsReady(&p) })))
		tenant := o.Get()
		if c := meta.FindStatusCondition(tenant.Status.Conditions, v2.ConditionReady); c != nil && c.Message != said {
			said = c.Message
			o.T.Logf("%s %s: %s", time.Now().Format(time.TimeOnly), c.Reason, said)
		}
		return lab.HasCondition(tenant, "Adopted")
	})
	o.WaitReady()
	return mostDown
}
