package config

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/config/envfile"
	"lockstep.local/lockstep/protocol"
)

const credentials = "MINIO_ROOT_USER=root\nMINIO_ROOT_PASSWORD=hunter2hunter2\n"

func pool(name string, servers, drives int) protocol.Pool {
	return protocol.Pool{Name: name, StatefulSet: "s3-" + name, Servers: servers, Drives: drives, SetSize: 4, Parity: 2}
}

func build(t *testing.T, spec v2.TenantSpec, file string, in Inputs) (protocol.Content, error) {
	t.Helper()
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "old", Name: name} }
	reader := fake.NewClientBuilder().WithObjects(
		&corev1.Secret{ObjectMeta: named("config"), Data: map[string][]byte{FileKey: []byte(file)}},
		&corev1.Secret{ObjectMeta: named("values"), Data: map[string][]byte{
			"token": []byte("hunter2-token\r\n"), "pem": []byte("hunter2\nmore"), "accesskey": []byte("old-root"), "secretkey": []byte("hunter2-old\n"),
			"generated": []byte("hunter2$(x)`y`\\\""), "template": []byte("${hunter2}\n"),
		}},
		&corev1.ConfigMap{ObjectMeta: named("site"), Data: map[string]string{"name": "north"}},
	).Build()
	if spec.Configuration == nil {
		spec.Configuration = &corev1.LocalObjectReference{Name: "config"}
	}
	tenant := &v2.Tenant{ObjectMeta: named("s3"), Spec: spec}
	var err error
	if in.Env, err = Resolve(t.Context(), reader, tenant); err != nil {
		return protocol.Content{}, err
	}
	if _, err := in.Env.Vet(nil); err != nil {
		return protocol.Content{}, err
	}
	if in.ClusterDomain = "cluster.local"; in.Pools == nil {
		in.Pools = protocol.Pools{pool("p1", 4, 1)}
	}
	return Build(tenant, in)
}

func fromSecret(name, secret, key string, optional bool) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: key, Optional: &optional,
	}}}
}

func withEnv(vars ...corev1.EnvVar) v2.TenantSpec { return v2.TenantSpec{Env: vars} }

func withDomains(console string, minio ...string) v2.TenantSpec {
	return v2.TenantSpec{Features: &v2.Features{Domains: &v2.Domains{MinIO: minio, Console: console}}}
}

func TestEnvironment(t *testing.T) {
	const host = ".s3-hl.old.svc.cluster.local"
	site := corev1.EnvVar{Name: "A", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: "site"}, Key: "name",
	}}}
	oldCredentials := v2.TenantSpec{CredsSecret: &corev1.LocalObjectReference{Name: "values"}}
	domains := withDomains("console.example.com", "s3.example.com:8443", "https://s3.example.org")
	for _, c := range []struct {
		spec       v2.TenantSpec
		file       string
		in         Inputs
		name, want string
	}{
		{withEnv(corev1.EnvVar{Name: "A", Value: "spec"}), credentials + "A=first\nA=file", Inputs{}, "A", "file"},
		{withEnv(corev1.EnvVar{Name: "MINIO_UPDATE", Value: "off"}), credentials, Inputs{}, "MINIO_UPDATE", "off"},
		{withEnv(fromSecret("A", "values", "token", false)), credentials, Inputs{}, "A", "hunter2-token"},
		{withEnv(corev1.EnvVar{Name: "A", Value: "kept"}, fromSecret("A", "none", "x", true)), credentials, Inputs{}, "A", "kept"},
		{withEnv(site), credentials, Inputs{}, "A", "north"},
		{withEnv(fromSecret(envRootPass, "values", "token", false)), "MINIO_ROOT_USER=root", Inputs{}, envRootPass, "hunter2-token"},
		{oldCredentials, "", Inputs{}, envRootPass, "hunter2-old"},
		{oldCredentials, credentials, Inputs{}, envRootUser, "root"},
		{v2.TenantSpec{}, "MINIO_ACCESS_KEY=abc\nMINIO_SECRET_KEY=12345678", Inputs{}, envAccessKey, "abc"},
		{v2.TenantSpec{}, credentials + "MINIO_CONFIG_ENV_FILE=/tmp/minio/config.env", Inputs{}, envConfigFile, ""},
		{v2.TenantSpec{}, credentials, Inputs{PinnedParity: new(3)}, "MINIO_STORAGE_CLASS_STANDARD", "EC:3"},
		{v2.TenantSpec{}, credentials + "MINIO_STORAGE_CLASS_STANDARD=EC:1", Inputs{PinnedParity: new(3)}, "MINIO_STORAGE_CLASS_STANDARD", "EC:1"},
		{domains, credentials, Inputs{}, "MINIO_DOMAIN", "s3.example.com,s3.example.org"},
		{domains, credentials, Inputs{TLS: true, PublicServerURL: true}, "MINIO_SERVER_URL", "https://s3.example.com:8443"},
		{domains, credentials, Inputs{}, "MINIO_BROWSER_REDIRECT_URL", "http://console.example.com"},
		{v2.TenantSpec{}, credentials, Inputs{Pools: protocol.Pools{pool("p", 1, 1)}}, envArgs, "/export"},
		{v2.TenantSpec{SubPath: "data"}, credentials, Inputs{Pools: protocol.Pools{pool("p", 1, 4)}}, envArgs, "/export{0...3}/data"},
		{v2.TenantSpec{MountPath: "/data/"}, credentials, Inputs{Pools: protocol.Pools{pool("p", 1, 2)}}, envArgs, "/data/{0...1}"},
		{v2.TenantSpec{SubPath: "/data/"}, credentials, Inputs{TLS: true, Pools: protocol.Pools{pool("p", 1, 4), pool("q", 4, 1)}}, envArgs,
			"https://s3-p-0" + host + "/export{0...3}/data https://s3-q-{0...3}" + host + "/export/data"},
	} {
		if content, err := build(t, c.spec, c.file, c.in); err != nil || content.Getenv(c.name) != c.want {
			t.Errorf("%s is %q (%v), want %q", c.name, content.Getenv(c.name), err, c.want)
		}
	}
}

func TestBadInput(t *testing.T) {
	perPod := corev1.EnvVar{Name: "A", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}
	huge := corev1.EnvVar{Name: "A", Value: strings.Repeat("<", protocol.MaxVarSize-1)}
	for _, c := range []struct {
		spec       v2.TenantSpec
		file, says string
	}{
		{v2.TenantSpec{}, "", "set MINIO_ROOT_USER"},
		{v2.TenantSpec{}, "MINIO_ROOT_USER=root\nMINIO_SECRET_KEY=hunter2hunter2", "set MINIO_ROOT_PASSWORD"},
		{v2.TenantSpec{}, "MINIO_ROOT_USER=root\n\nMINIO_ROOT_PASSWORD=' hunter2 '", "line 3: MINIO_ROOT_PASSWORD is too short"},
		{v2.TenantSpec{}, credentials + "hunter2", "config.env of Secret config: line 3"},
		{v2.TenantSpec{}, credentials + "MINIO_ARGS=/hunter2", "line 3: MINIO_ARGS would replace the pool list"},
		{v2.TenantSpec{}, credentials + "MINIO_CONFIG=/hunter2.yaml", "pool list"},
		{v2.TenantSpec{}, credentials + "_MINIO_LOCKSTEP_GENERATION=x", "set by Lockstep"},
		{v2.TenantSpec{Configuration: &corev1.LocalObjectReference{Name: "none"}}, "", "Secret none does not exist"},
		{v2.TenantSpec{Configuration: &corev1.LocalObjectReference{Name: "values"}}, "", "has no key config.env"},
		{withEnv(fromSecret("A", "values", "none", false)), credentials, "spec.env[0] (A): Secret values has no key none"},
		{withEnv(fromSecret("A", "values", "pem", true)), credentials, "spans lines"},
		{withEnv(fromSecret("A", "../x", "pem", false)), credentials, "not the name of a Secret"},
		{withEnv(corev1.EnvVar{Name: "A=B"}), credentials, "the name"},
		{withEnv(perPod), credentials, "the same value"},
		{withEnv(huge), credentials, "the limit"},
		{v2.TenantSpec{SubPath: "my data"}, credentials, "spec.subPath"},
		{v2.TenantSpec{Features: &v2.Features{EnableSFTP: new(true)}}, credentials, "needs TLS"},
		{withDomains("", "example.com", "s3.example.com"), credentials, "overlap"},
		{withDomains("ftp://example.com"), credentials, "domains.console"},
	} {
		_, err := build(t, c.spec, c.file, Inputs{})
		if _, invalid := errors.AsType[*Invalid](err); !invalid || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an Invalid with %q and no value", err, c.says)
		}
	}
}

// Servers compare their variables, so ours must be minio/operator's to the letter.
func TestEnvironmentOfMinIOOperator(t *testing.T) {
	const user = "MINIO_ROOT_USER=minio\nMINIO_ROOT_PASSWORD=minio12345\nMINIO_CI_CD=on\n"
	for name, c := range map[string]struct {
		spec v2.TenantSpec
		in   Inputs
	}{
		"plain": {},
		"tls-two-pools": {
			v2.TenantSpec{SubPath: "/data", Env: []corev1.EnvVar{{Name: "MINIO_SITE_NAME", Value: "old"}}},
			Inputs{TLS: true, Pools: protocol.Pools{pool("a", 2, 2), pool("b", 2, 2)}},
		},
	} {
		theirs, err := os.ReadFile("../../../shared/adoption/" + name + ".config.env")
		if errors.Is(err, os.ErrNotExist) {
			t.Skip("the files that minio/operator wrote are not beside this checkout")
		}
		settings, parseErr := envfile.Parse(theirs)
		var want []protocol.Var
		for _, s := range settings {
			want = append(want, s.Var)
		}
		got, buildErr := build(t, c.spec, user, c.in)
		if err = errors.Join(err, parseErr, buildErr); err != nil || !slices.Equal(got.Env, want) {
			t.Errorf("%s: got %v, %v\nwant %v", name, got.Env, err, want)
		}
	}
}
