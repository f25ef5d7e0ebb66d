package operator

import (
	"context"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
)

// confine fails the test when the operator reads or writes outside the tenant's namespace.
func (w *world) confine() {
	check := func(verb, in string, what runtime.Object) {
		if in != namespace {
			w.t.Errorf("the operator would %s a %T in namespace %q", verb, what, in)
		}
	}
	confined := interceptor.NewClient(w.reconciler.client.(client.WithWatch), interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, opts ...client.GetOption) error {
			check("get", key.Namespace, o)
			return c.Get(ctx, key, o, opts...)
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			check("list", new(client.ListOptions).ApplyOptions(opts).Namespace, list)
			return c.List(ctx, list, opts...)
		},
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.CreateOption) error {
			check("create", o.GetNamespace(), o)
			return c.Create(ctx, o, opts...)
		},
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, opts ...client.PatchOption) error {
			check("patch", o.GetNamespace(), o)
			return c.Patch(ctx, o, patch, opts...)
		},
		Apply: func(ctx context.Context, c client.WithWatch, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
			o := config.(client.Object)
			check("apply", o.GetNamespace(), o)
			return c.Apply(ctx, config, opts...)
		},
	})
	before := w.reconciler
	options := before.options
	options.Signer = certs.NoSigner
	w.reconciler = newReconciler(confined, confined, w, options)
	w.reconciler.digestRounds, w.reconciler.now, w.reconciler.servers = before.digestRounds, before.now, before.servers
}

func TestATenantReachesNoOtherNamespace(t *testing.T) {
	t.Parallel()
	const elsewhere = "../../other/secrets/config"
	ref, cert := corev1.LocalObjectReference{Name: elsewhere}, v2.CertificateSecret{Name: elsewhere}
	for field, edit := range map[string]func(*v2.TenantSpec){
		"spec.configuration": func(s *v2.TenantSpec) { s.Configuration = &ref },
		"spec.env": func(s *v2.TenantSpec) {
			s.Env = []corev1.EnvVar{{Name: "A", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: ref, Key: "k"}}}}
		},
		"spec.externalCertSecret":   func(s *v2.TenantSpec) { s.ExternalCertSecret = []v2.CertificateSecret{cert} },
		"spec.externalCaCertSecret": func(s *v2.TenantSpec) { s.ExternalCaCertSecret = []v2.CertificateSecret{cert} },
		"spec.kes.kesSecret":        func(s *v2.TenantSpec) { s.KES = &v2.KES{KESSecret: ref} },
	} {
		t.Run(field, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, pool("a", 1, 1))
			w.confine()
			w.edit(func(t *v2.Tenant) { edit(&t.Spec) })
			w.until(v2.ConditionStalled, field, "is not the name of a Secret")
		})
	}
	t.Run("a claim's namespace, and a whole boot", func(t *testing.T) {
		t.Parallel()
		elsewhere := pool("a", 1, 1)
		elsewhere.VolumeClaimTemplate.Namespace = "other"
		w := newWorld(t, elsewhere)
		w.confine()
		w.edit(func(t *v2.Tenant) { t.Spec.RequestAutoCert = nil })
		w.until(v2.ConditionReady)
		want(w, "it was proposed", slices.Contains(w.events, "Proposed"), true)
	})
}
