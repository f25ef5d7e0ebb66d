package config

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

// Invalid is a fault in the user's input. Any other error may pass by itself.
type Invalid struct{ Cause string }

func (e *Invalid) Error() string { return e.Cause }

// StallReason is that of the Stalled condition.
func (e *Invalid) StallReason() string { return status.InvalidConfiguration }

// References lists the Secrets and ConfigMaps that this package may read.
func References(t *v2.Tenant) (secrets, configMaps []string) {
	for _, ref := range []*corev1.LocalObjectReference{t.Spec.Configuration, t.Spec.CredsSecret} {
		if ref != nil {
			secrets = append(secrets, ref.Name)
		}
	}
	for _, volume := range MountsOfSpec(t).Volumes {
		parts, _ := partsOf(volume.VolumeSource)
		for _, p := range parts {
			if p.source == secret(p.name) {
				secrets = append(secrets, p.name)
			} else {
				configMaps = append(configMaps, p.name)
			}
		}
	}
	vars := t.Spec.Env
	if t.Spec.KES != nil {
		vars = slices.Concat(vars, t.Spec.KES.Env)
	}
	for _, env := range vars {
		if env.ValueFrom == nil {
			continue
		}
		if ref := env.ValueFrom.SecretKeyRef; ref != nil {
			secrets = append(secrets, ref.Name)
		}
		if ref := env.ValueFrom.ConfigMapKeyRef; ref != nil {
			configMaps = append(configMaps, ref.Name)
		}
	}
	return secrets, configMaps
}

// source is a Secret or ConfigMap.
type source struct{ kind, name string }

func secret(name string) source    { return source{"Secret", name} }
func configMap(name string) source { return source{"ConfigMap", name} }

// sources reads each object once, so that two keys of it never come from different versions.
type sources struct {
	reader    client.Reader
	namespace string
	// loaded holds nil for an object that does not exist.
	loaded map[source]map[string][]byte
}

func newSources(reader client.Reader, namespace string) *sources {
	return &sources{reader: reader, namespace: namespace, loaded: map[source]map[string][]byte{}}
}

// value returns a key's value, or an Invalid if the object or the key is missing.
func (s *sources) value(ctx context.Context, from source, key string) ([]byte, error) {
	if from.name == "" || strings.ContainsAny(from.name, "/%") || strings.HasPrefix(from.name, ".") {
		return nil, &Invalid{fmt.Sprintf("%q is not the name of a %s", from.name, from.kind)}
	}
	data, seen := s.loaded[from]
	if !seen {
		var err error
		if data, err = s.load(ctx, from); err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("read %s %s: %w", from.kind, from.name, err)
		}
		s.loaded[from] = data
	}
	value, found := data[key]
	switch {
	case data == nil:
		return nil, &Invalid{fmt.Sprintf("%s %s does not exist", from.kind, from.name)}
	case !found:
		return nil, &Invalid{fmt.Sprintf("%s %s has no key %s", from.kind, from.name, key)}
	}
	return value, nil
}

func (s *sources) load(ctx context.Context, from source) (map[string][]byte, error) {
	key := client.ObjectKey{Namespace: s.namespace, Name: from.name}
	if from == secret(from.name) {
		var object corev1.Secret
		if err := s.reader.Get(ctx, key, &object); err != nil {
			return nil, err
		}
		if object.Data == nil {
			return map[string][]byte{}, nil
		}
		return object.Data, nil
	}
	var object corev1.ConfigMap
	if err := s.reader.Get(ctx, key, &object); err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	for name, value := range object.Data {
		data[name] = []byte(value)
	}
	return data, nil
}
