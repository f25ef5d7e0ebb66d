package provision

import (
	"context"
	"maps"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Objects reads a tenant's Secrets or ConfigMaps, and each only once for each of its versions. Call Begin in every pass.
type Objects[T any, P interface {
	*T
	client.Object
}] struct {
	reader    client.Reader
	namespace string
	versions  map[string]string
	read      map[string]versioned[P]
}

// versioned is an object, and its version as it was known before the read. The object may be newer.
type versioned[P any] struct {
	object  P
	version string
}

// Begin takes an uncached reader, and the versions that were last heard of.
func (o *Objects[T, P]) Begin(reader client.Reader, namespace string, versions map[string]string) *Objects[T, P] {
	o.reader, o.namespace, o.versions = reader, namespace, versions
	if o.read == nil {
		o.read = map[string]versioned[P]{}
	}
	maps.DeleteFunc(o.read, func(name string, v versioned[P]) bool { return v.version != versions[name] })
	return o
}

func (o *Objects[T, P]) get(ctx context.Context, name string) (P, error) {
	if known, found := o.read[name]; found {
		return known.object, nil
	}
	object := P(new(T))
	if err := o.reader.Get(ctx, client.ObjectKey{Namespace: o.namespace, Name: name}, object); err != nil {
		return nil, err
	}
	object.SetManagedFields(nil)
	if version := o.versions[name]; version != "" {
		o.read[name] = versioned[P]{object, version}
	}
	return object, nil
}

func (o *Objects[T, P]) forget(name string) { delete(o.read, name) }
