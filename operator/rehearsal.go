package operator

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// rehearsal is a client for a pass that must change nothing. It reads the
// cluster as if the edits had been made, and only takes note of writes.
type rehearsal struct {
	client.Client
	edits []client.Object
	// applied holds each applied object as JSON, and updated each updated one.
	applied map[objectName][]byte
	updated []client.Object
}

// rehearsedUID is that of each object that does not exist yet.
const rehearsedUID = "rehearsed"

type objectName struct{ kind, name string }

func (n objectName) String() string { return n.kind + " " + n.name }

// newRehearsal wraps a dry-run client, so that no write that it overlooks can land either.
func newRehearsal(c client.Client, edits []client.Object) *rehearsal {
	return &rehearsal{Client: client.NewDryRunClient(c), edits: edits, applied: map[objectName][]byte{}}
}

func (r *rehearsal) Get(ctx context.Context, key client.ObjectKey, into client.Object, opts ...client.GetOption) error {
	for _, edit := range r.edits {
		if client.ObjectKeyFromObject(edit) == key && reflect.TypeOf(edit) == reflect.TypeOf(into) {
			reflect.ValueOf(into).Elem().Set(reflect.ValueOf(edit.DeepCopyObject()).Elem())
			return nil
		}
	}
	err := r.Client.Get(ctx, key, into, opts...)
	switch into.(type) {
	case *rbacv1.Role, *rbacv1.RoleBinding:
		// The role "edit" may not read these, and no prediction rests on them.
		if apierrors.IsForbidden(err) {
			return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
		}
	}
	return err
}

func (r *rehearsal) Apply(_ context.Context, config runtime.ApplyConfiguration, _ ...client.ApplyOption) (err error) {
	object, ok := config.(client.Object)
	if !ok {
		return errors.New("only whole objects can be rehearsed")
	}
	r.applied[objectName{object.GetObjectKind().GroupVersionKind().Kind, object.GetName()}], err = json.Marshal(config)
	return err
}

func (r *rehearsal) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	object.SetUID(rehearsedUID)
	object.SetResourceVersion("1")
	return nil
}

func (r *rehearsal) Update(_ context.Context, object client.Object, _ ...client.UpdateOption) error {
	r.updated = append(r.updated, object)
	return nil
}

func (r *rehearsal) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	return nil
}

func (r *rehearsal) Delete(context.Context, client.Object, ...client.DeleteOption) error { return nil }

// Eventf makes it an event recorder that records nothing.
func (r *rehearsal) Eventf(_, _ runtime.Object, _, _, _, _ string, _ ...any) {}
