//go:build integration

package lab

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/internal/record"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

// ConfigKey is the key of a configuration Secret.
const ConfigKey = "config.env"

// Tenant is a tenant under test. Its methods end the test when they fail.
type Tenant struct {
	T testing.TB
	*Setup
}

// Setup is shared by a test and its subtests. Change it before Create.
type Setup struct {
	Namespace, Name string
	// Object is the manifest that Create applies. Get returns the live one.
	Object *v2.Tenant
	// User and Password are what SetConfig writes and what clients sign with.
	User, Password string
	// Config holds the further lines of the first config.env.
	Config []string
}

// Pool returns a pool whose volumes the lab provides.
func Pool(name string, servers, drives int32) v2.Pool {
	pool := v2.Pool{Name: name, Servers: servers, VolumesPerServer: drives}
	pool.VolumeClaimTemplate.Name = "data"
	pool.VolumeClaimTemplate.Spec = corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}
	return pool
}

// NewTenant describes the tenant "store", without TLS, in a new namespace.
// Its pods are store-POOL-0 and so on. It is removed when the test ends.
func NewTenant(t testing.TB, pools ...v2.Pool) *Tenant {
	t.Helper()
	prefix := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	return NewTenantIn(t, metav1.ObjectMeta{GenerateName: fmt.Sprintf("%.24s-", prefix)}, pools...)
}

// NewTenantIn is NewTenant in a new namespace of that description.
func NewTenantIn(t testing.TB, meta metav1.ObjectMeta, pools ...v2.Pool) *Tenant {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: meta}
	Must(t, Client.Create(context.Background(), namespace))
	t.Cleanup(func() { finish(t, namespace.Name) })
	return describe(t, namespace.Name, "store", pools)
}

// Neighbour describes another tenant in the same namespace.
func (tn *Tenant) Neighbour(name string, pools ...v2.Pool) *Tenant {
	return describe(tn.T, tn.Namespace, name, pools)
}

func describe(t testing.TB, namespace, name string, pools []v2.Pool) *Tenant {
	object := &v2.Tenant{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: v2.TenantSpec{
			Pools: pools, Image: MinIOImage, RequestAutoCert: new(false),
			Configuration: &corev1.LocalObjectReference{Name: name + "-config"},
		},
	}
	return &Tenant{T: t, Setup: &Setup{Namespace: namespace, Name: name, Object: object, User: "lab-root", Password: "lab-root-password"}}
}

// crash matches the first line that Go prints when a program dies of a fault of its own.
var crash = regexp.MustCompile(`(?m)^\S+ stderr F (panic|fatal error): .*$`)

// finish checks the invariants that hold in every test, and frees the CPU.
func finish(t testing.TB, namespace string) {
	for _, overlap := range servers.overlapsIn(namespace) {
		t.Errorf("two generations ran at once: %s", overlap)
	}
	// The supervisor would otherwise hide an agent that crashes or hangs.
	for name, text := range logs(namespace, "*", names.AgentContainer) {
		if line := crash.FindString(text); line != "" {
			t.Errorf("an agent crashed, in %s: %s", name, line)
		}
	}
	if t.Failed() {
		saveArtifacts(t, namespace)
	}
	for _, kind := range []client.Object{&v2.Tenant{}, &appsv1.StatefulSet{}, &corev1.Pod{}} {
		if err := Client.DeleteAllOf(context.Background(), kind, client.InNamespace(namespace), client.GracePeriodSeconds(1)); err != nil {
			t.Errorf("cleaning up: %v", err)
		}
	}
}

// In returns the same tenant for use in a subtest.
func (tn *Tenant) In(t testing.TB) *Tenant { return &Tenant{T: t, Setup: tn.Setup} }

// Create makes the configuration Secret and the Tenant.
func (tn *Tenant) Create() *Tenant {
	tn.T.Helper()
	tn.SetConfig(tn.Config...)
	Must(tn.T, Client.Create(context.Background(), tn.Object.DeepCopy()))
	return tn
}

// Start is Create and WaitReady, and returns once the Service answers.
func (tn *Tenant) Start() *Tenant {
	tn.T.Helper()
	tn.Create().WaitReady()
	tn.waitForService()
	return tn
}

// Key names an object of the tenant's namespace.
func (tn *Tenant) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: tn.Namespace, Name: name}
}

// Read fills object with the named object of the tenant's namespace.
func (tn *Tenant) Read(name string, object client.Object) {
	tn.T.Helper()
	Must(tn.T, Client.Get(context.Background(), tn.Key(name), object))
}

// Get returns the live Tenant.
func (tn *Tenant) Get() *v2.Tenant {
	tn.T.Helper()
	tenant := &v2.Tenant{}
	tn.Read(tn.Name, tenant)
	return tenant
}

// TryEdit changes the live Tenant, and returns the API server's refusal.
func (tn *Tenant) TryEdit(edit func(*v2.Tenant)) error {
	tenant := tn.Get()
	before := tenant.DeepCopy()
	edit(tenant)
	return Client.Patch(context.Background(), tenant, client.MergeFrom(before))
}

// Edit changes the live Tenant.
func (tn *Tenant) Edit(edit func(*v2.Tenant)) {
	tn.T.Helper()
	Must(tn.T, tn.TryEdit(edit))
}

// Annotate sets an annotation of the Tenant or, given "", removes it.
func (tn *Tenant) Annotate(key, value string) {
	tn.T.Helper()
	tn.Edit(func(tenant *v2.Tenant) {
		metav1.SetMetaDataAnnotation(&tenant.ObjectMeta, key, value)
		if value == "" {
			delete(tenant.Annotations, key)
		}
	})
}

// ConfigEnv returns a config.env of three fixed lines, followed by the given ones.
func (tn *Tenant) ConfigEnv(lines ...string) string {
	// Without MINIO_CI_CD, MinIO refuses drives that share one file system.
	fixed := []string{"export MINIO_ROOT_USER=" + tn.User, "export MINIO_ROOT_PASSWORD=" + tn.Password, "export MINIO_CI_CD=on"}
	return strings.Join(slices.Concat(fixed, lines), "\n") + "\n"
}

// SetConfig writes ConfigEnv(lines...) to the configuration Secret.
func (tn *Tenant) SetConfig(lines ...string) {
	tn.T.Helper()
	tn.SetRawConfig(tn.ConfigEnv(lines...))
}

// SetRawConfig writes the whole config.env.
func (tn *Tenant) SetRawConfig(text string) {
	tn.T.Helper()
	tn.SetSecret(tn.Object.Spec.Configuration.Name, map[string]string{ConfigKey: text})
}

// SetSecret creates or replaces a Secret.
func (tn *Tenant) SetSecret(name string, data map[string]string) {
	tn.T.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: tn.Namespace, Name: name}, StringData: data}
	err := Client.Update(context.Background(), secret)
	if err != nil && client.IgnoreNotFound(err) == nil {
		err = Client.Create(context.Background(), secret)
	}
	Must(tn.T, err)
}

// Delete deletes the named object of the tenant's namespace. kind is an empty object.
func (tn *Tenant) Delete(name string, kind client.Object) {
	tn.T.Helper()
	kind.SetNamespace(tn.Namespace)
	kind.SetName(name)
	Must(tn.T, Client.Delete(context.Background(), kind))
}

// ReadRecord returns the record, or why there is none.
func (tn *Tenant) ReadRecord() (protocol.Record, error) {
	var cm corev1.ConfigMap
	if err := Client.Get(context.Background(), tn.Key(names.Record(tn.Name)), &cm); err != nil {
		return protocol.Record{}, err
	}
	return record.Read(&cm, cm.Data)
}

// Record returns the record, which must exist.
func (tn *Tenant) Record() protocol.Record {
	tn.T.Helper()
	rec, err := tn.ReadRecord()
	Must(tn.T, err)
	return rec
}

// Events returns the namespace's events with that reason or, given "", all.
func (tn *Tenant) Events(reason string) []corev1.Event {
	tn.T.Helper()
	var list corev1.EventList
	Must(tn.T, Client.List(context.Background(), &list, client.InNamespace(tn.Namespace)))
	return slices.DeleteFunc(list.Items, func(e corev1.Event) bool { return reason != "" && e.Reason != reason })
}

// Kubectl runs kubectl in the tenant's namespace.
func (tn *Tenant) Kubectl(args ...string) string {
	tn.T.Helper()
	return Run(tn.T, "kubectl", append([]string{"--namespace", tn.Namespace}, args...)...)
}
