package children

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestASlowCreationHoldsUpOnlyItsOwnName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		webhook := make(chan struct{})
		api := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
			Apply: func(ctx context.Context, c client.WithWatch, config runtime.ApplyConfiguration, options ...client.ApplyOption) error {
				if config.(client.Object).GetLabels()[v2.TenantLabel] == "slow" {
					<-webhook
				}
				return c.Apply(ctx, config, options...)
			},
		}).Build()
		applier := New(api, api)
		create := func(namespace, tenant string) chan error {
			done := make(chan error, 1)
			go func() {
				done <- applier.Apply(t.Context(), &corev1.Service{
					ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "minio", Labels: map[string]string{v2.TenantLabel: tenant}},
				})
			}()
			synctest.Wait()
			return done
		}
		slow, rival, elsewhere := create("a", "slow"), create("a", "rival"), create("b", "elsewhere")
		if len(rival) != 0 || len(elsewhere) != 1 {
			t.Errorf("finished: %d of the same name, and %d in another namespace", len(rival), len(elsewhere))
		}
		close(webhook)
		if err := errors.Join(<-slow, <-elsewhere); err != nil {
			t.Error(err)
		}
		if refusal, ok := errors.AsType[*Refusal](<-rival); !ok || !refusal.Taken {
			t.Error("both tenants have found the name free")
		}
	})
}
