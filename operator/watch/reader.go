package watch

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Reader finds no object under a name that none can have, such as "" or "team/tls".
// The client refuses to ask for it, with an error that looks as if it might pass.
type Reader struct{ client.Reader }

// Get is part of client.Reader.
func (r Reader) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if key.Name == "" || len(rest.IsValidPathSegmentName(key.Name)) > 0 {
		return apierrors.NewNotFound(schema.GroupResource{Resource: "object"}, key.Name)
	}
	return r.Reader.Get(ctx, key, into, options...)
}
