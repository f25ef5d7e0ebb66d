package watch

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Inputs returns the versions of all that the owner can edit without changing the Tenant's generation.
// Call it before their content is read, which is then at least as new, however old the reader's answers are.
func Inputs(ctx context.Context, names client.Reader, t *v2.Tenant) (v2.InputStatus, error) {
	inputs := v2.InputStatus{Annotations: t.OwnAnnotations()}
	var err error
	if inputs.Secrets, err = Versions(ctx, names, "Secret", t.Namespace, inputSecrets(t)); err == nil {
		inputs.ConfigMaps, err = Versions(ctx, names, "ConfigMap", t.Namespace, inputConfigMaps(t))
	}
	return inputs, err
}

// Versions returns the resourceVersion of each named object, or "" if there is none. It reads only metadata.
func Versions(ctx context.Context, reader client.Reader, kind, namespace string, names []string) (map[string]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	versions := map[string]string{}
	for _, name := range names {
		object := metadataOf(kind)
		if err := (Reader{reader}).Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read %s %s: %w", kind, name, err)
		}
		versions[name] = object.GetResourceVersion()
	}
	return versions, nil
}
