// Package children writes a tenant's child objects by server-side apply.
package children

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/internal/turns"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

// Refusal is a fault that the tenant's owner has to fix. Trying again does not help.
type Refusal struct {
	Message string
	// Taken says that the object exists and is not this tenant's.
	Taken bool
}

func (r *Refusal) Error() string { return r.Message }

// StallReason is that of the Stalled condition.
func (r *Refusal) StallReason() string { return status.InvalidSpec }

// Enough for some thousand tenants. A forgotten object costs one idle apply.
const rememberedObjects = 1 << 15

// Applier applies objects, and sends nothing while neither the wanted nor the
// live object has changed since it last did.
type Applier struct {
	cached   client.Client
	uncached client.Reader
	applied  *lru.Cache
	// creating keeps two tenants from both finding a name free. It is taken for that one name.
	creating turns.ByKey
}

// New returns an Applier. The cache need only hold objects with the tenant label.
func New(cached client.Client, uncached client.Reader) *Applier {
	return &Applier{cached: cached, uncached: uncached, applied: lru.New(rememberedObjects)}
}

// Apply makes the live object hold the fields of want, whose metadata comes
// from render.Meta. It leaves want as it is. If want has a UID, because it was
// built from a live object, it is a conflict unless that object still exists.
func (a *Applier) Apply(ctx context.Context, want client.Object) error {
	return a.apply(ctx, want, nil)
}

// apply calls prepare, if there is one, before it changes an object that exists.
func (a *Applier) apply(ctx context.Context, want client.Object, prepare func(live client.Object) error) error {
	config, err := a.configuration(want)
	if err != nil {
		return err
	}
	what := config.GetKind() + " " + want.GetName()
	body, err := json.Marshal(config)
	if err != nil {
		return fmt.Errorf("encode %s: %w", what, err)
	}

	live, _ := reflect.New(reflect.TypeOf(want).Elem()).Interface().(client.Object)
	err = a.cached.Get(ctx, client.ObjectKeyFromObject(want), live)
	if apierrors.IsNotFound(err) {
		done, cause := a.creating.Take(ctx, want.GetNamespace()+" "+what)
		if cause != nil {
			return fmt.Errorf("create %s: %w", what, cause)
		}
		defer done()
		err = a.uncached.Get(ctx, client.ObjectKeyFromObject(want), live)
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read %s: %w", what, err)
	}
	if uid := want.GetUID(); uid != "" && (err != nil || live.GetUID() != uid) {
		return apierrors.NewConflict(schema.GroupResource{Resource: config.GetKind()}, want.GetName(), errors.New("it was deleted meanwhile"))
	}
	if err == nil {
		if err := refusalIfTaken(what, live, want); err != nil {
			return err
		}
		if last, _ := a.applied.Get(live.GetUID()); last == fingerprint(body, live) {
			return nil
		}
		if prepare != nil {
			if err := prepare(live); err != nil {
				return refusalIfInvalid(what, err)
			}
		}
		// A stale cache must not make us write to another's object of that name.
		config.SetUID(live.GetUID())
	}

	err = a.cached.Apply(ctx, client.ApplyConfigurationFromUnstructured(config), client.FieldOwner(names.FieldManager), client.ForceOwnership)
	if err != nil {
		return refusalIfInvalid(what, err)
	}
	a.applied.Add(config.GetUID(), fingerprint(body, config))
	return nil
}

// configuration turns a typed object into what apply sends.
func (a *Applier) configuration(want client.Object) (*unstructured.Unstructured, error) {
	kind, err := a.cached.GroupVersionKindFor(want)
	if err != nil {
		return nil, err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(want)
	if err != nil {
		return nil, err
	}
	delete(fields, "status")
	config := &unstructured.Unstructured{Object: fields}
	config.SetGroupVersionKind(kind)
	return config, nil
}

// fingerprint changes with the wanted and the live object, but not with the
// status of kinds that count generations.
func fingerprint(wanted []byte, live client.Object) [sha256.Size]byte {
	state := live.GetResourceVersion()
	if live.GetGeneration() > 0 {
		state = fmt.Sprintf("%d %q %q %d", live.GetGeneration(), live.GetLabels(), live.GetAnnotations(), len(live.GetOwnerReferences()))
	}
	return sha256.Sum256(fmt.Append(nil, state, string(wanted)))
}

func refusalIfTaken(what string, live, want client.Object) error {
	if owner := OtherOwner(live, want.GetLabels()[v2.TenantLabel]); owner != "" {
		return &Refusal{Message: what + " exists and belongs to " + owner, Taken: true}
	}
	return nil
}

func refusalIfInvalid(what string, err error) error {
	if apierrors.IsInvalid(err) {
		return &Refusal{Message: err.Error()}
	}
	return fmt.Errorf("apply %s: %w", what, err)
}
