// Package config turns a Tenant and the Secrets and ConfigMaps that it names
// into the content of a generation. No error of this package quotes a value.
package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/config/envfile"
)

// FileKey is the key of the configuration Secret.
const FileKey = "config.env"

const (
	envArgs       = "MINIO_ARGS"
	envConfigFile = "MINIO_CONFIG_ENV_FILE"
	envRootUser   = "MINIO_ROOT_USER"
	envRootPass   = "MINIO_ROOT_PASSWORD"
	envAccessKey  = "MINIO_ACCESS_KEY"
	envSecretKey  = "MINIO_SECRET_KEY"

	minUserLength     = 3
	minPasswordLength = 8
)

// Env is the variables that the user set.
type Env map[string]entry

type entry struct {
	value string
	// origin tells the user where to look.
	origin string
	// doubt says why the value cannot be meant, should it be a credential, and rival names the variable that it contradicts.
	doubt, rival string
}

// Get returns a variable as MinIO reads it: trimmed, and "" if unset.
func (e Env) Get(name string) string { return strings.TrimSpace(e[name].value) }

// Values returns every variable's value, by its name.
func (e Env) Values() map[string]string {
	values := map[string]string{}
	for name, entry := range e {
		values[name] = entry.value
	}
	return values
}

func (e Env) invalid(name, cause string) error {
	return &Invalid{fmt.Sprintf("%s: %s %s", e[name].origin, name, cause)}
}

// Resolve reads spec.env and, over it, the configuration Secret. What is to be proposed must also pass Vet.
func Resolve(ctx context.Context, reader client.Reader, t *v2.Tenant) (Env, error) {
	from := newSources(reader, t.Namespace)
	env := Env{}
	for i, v := range t.Spec.Env {
		origin := fmt.Sprintf("spec.env[%d]", i)
		if err := env.addVar(ctx, from, v, origin); err != nil {
			return nil, fmt.Errorf("%s (%s): %w", origin, v.Name, err)
		}
	}
	if ref := t.Spec.Configuration; ref != nil && ref.Name != "" {
		if err := env.addFile(ctx, from, ref.Name); err != nil {
			return nil, err
		}
	}
	if ref := t.Spec.CredsSecret; ref != nil && env.Get(envRootUser)+env.Get(envRootPass)+env.Get(envAccessKey)+env.Get(envSecretKey) == "" {
		if err := env.addCredsSecret(ctx, from, ref.Name); err != nil {
			return nil, fmt.Errorf("spec.credsSecret: %w", err)
		}
	}
	if err := env.addRootFiles(ctx, KeyFiles{from}, MountsOfSpec(t)); err != nil {
		return nil, err
	}
	if err := env.checkReserved(); err != nil {
		return nil, err
	}
	return env, env.checkCredentials()
}

func (e Env) addVar(ctx context.Context, from *sources, v corev1.EnvVar, origin string) error {
	if err := envfile.CheckName(v.Name); err != nil {
		return &Invalid{err.Error()}
	}
	value, optional := []byte(v.Value), false
	var err error
	switch ref := v.ValueFrom; {
	case ref == nil:
	case v.Value != "":
		return &Invalid{"it has both value and valueFrom"}
	case ref.SecretKeyRef != nil:
		optional = ptr.Deref(ref.SecretKeyRef.Optional, false)
		value, err = from.value(ctx, secret(ref.SecretKeyRef.Name), ref.SecretKeyRef.Key)
	case ref.ConfigMapKeyRef != nil:
		optional = ptr.Deref(ref.ConfigMapKeyRef.Optional, false)
		value, err = from.value(ctx, configMap(ref.ConfigMapKeyRef.Name), ref.ConfigMapKeyRef.Key)
	case ref.FieldRef != nil && ref.FieldRef.FieldPath == "metadata.namespace":
		value = []byte(from.namespace)
	default:
		return &Invalid{"all servers must have the same value, so valueFrom takes only secretKeyRef, configMapKeyRef and the field metadata.namespace"}
	}
	if _, missing := errors.AsType[*Invalid](err); missing && optional {
		return nil
	}
	if err == nil {
		err = e.addValue(v.Name, value, origin)
	}
	if added := e[v.Name]; err == nil && v.ValueFrom == nil {
		added.doubt = doubtOfLiteral(added.value)
		e[v.Name] = added
	}
	return err
}

func (e Env) addValue(name string, raw []byte, origin string) error {
	// echo, editors and YAML blocks leave a line ending, and Windows a byte order mark.
	value := strings.TrimRight(strings.TrimPrefix(string(raw), "\uFEFF"), "\r\n")
	if err := envfile.CheckValue(name, value); err != nil {
		return &Invalid{err.Error()}
	}
	e[name] = entry{value: value, origin: origin, doubt: doubtOfText(value)}
	return nil
}

func (e Env) addFile(ctx context.Context, from *sources, name string) error {
	data, err := from.value(ctx, secret(name), FileKey)
	if err != nil {
		return fmt.Errorf("spec.configuration: %w", err)
	}
	settings, err := envfile.Parse(data)
	if err != nil {
		return &Invalid{fmt.Sprintf("%s of Secret %s: %v", FileKey, name, err)}
	}
	for _, s := range settings {
		e[s.Name] = entry{value: s.Value, origin: fmt.Sprintf("%s of Secret %s: line %d", FileKey, name, s.Line), doubt: doubtOfSetting(s)}
	}
	return nil
}

func (e Env) addCredsSecret(ctx context.Context, from *sources, name string) error {
	for _, pair := range [][2]string{{"accesskey", envRootUser}, {"secretkey", envRootPass}} {
		value, err := from.value(ctx, secret(name), pair[0])
		if err != nil {
			return err
		}
		if err := e.addValue(pair[1], value, "key "+pair[0]+" of Secret "+name); err != nil {
			return err
		}
	}
	return nil
}

func (e Env) checkReserved() error {
	if e.Get(envConfigFile) == names.ConfigDir+"/"+FileKey {
		delete(e, envConfigFile) // The agent sets just that.
	}
	for _, name := range e.names() {
		switch {
		case name == envConfigFile, strings.HasPrefix(name, "LOCKSTEP_"), strings.HasPrefix(name, "_MINIO_LOCKSTEP_"):
			return e.invalid(name, "is set by Lockstep; remove it")
		case name == "MINIO_CONFIG" && e.Get(name) != "":
			return e.invalid(name, "would replace the pool list, which comes from spec.pools; remove it")
		}
	}
	return nil
}

// checkCredentials keeps MinIO from falling back on minioadmin, which it does
// unless both halves of one spelling are set.
func (e Env) checkCredentials() error {
	user, password := envRootUser, envRootPass
	if e.Get(user)+e.Get(password) == "" && e.Get(envAccessKey)+e.Get(envSecretKey) != "" {
		user, password = envAccessKey, envSecretKey
	}
	for _, need := range []struct {
		name   string
		length int
	}{{user, minUserLength}, {password, minPasswordLength}} {
		if _, set := e[need.name]; !set {
			return &Invalid{fmt.Sprintf("the root credentials are missing: set %s in %s of the Secret that spec.configuration names", need.name, FileKey)}
		}
		if len(e.Get(need.name)) < need.length {
			return e.invalid(need.name, cmp.Or(e[need.name].doubt, fmt.Sprintf("is too short: MinIO needs at least %d characters", need.length)))
		}
	}
	return nil
}
