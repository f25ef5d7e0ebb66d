package kes

import (
	"errors"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lockstep.local/lockstep/operator/guard"
)

const onFiles = "\ufeffkeystore:\r\n  fs:\r\n    path: ./keys\r\n"

func TestOnlyThePlaceOfTheKeysCounts(t *testing.T) {
	f := newFixture(t)
	f.tenant.Spec.KES.Env = []corev1.EnvVar{{Name: "VAULT", Value: "https://v"}}
	place := func(text string) []guard.Setting {
		f.setConfig(text)
		_, store, err := f.readFiles(t.Context(), f.tenant)
		must(t, err)
		return store.place
	}
	vault := place("keystore: {vault: {endpoint: 'https://v', approle: {secret: hunter2}}}")
	for text, same := range map[string]bool{
		"keystore: {fs: null, vault: {endpoint: 'https://v/', engine: kv, kubernetes: {role: r}}}": true,
		"keystore: {vault: {endpoint: '${VAULT}'}}":                                                true,
		"keystore: {vault: {endpoint: '${UNSET}'}}":                                                false,
		"keystore: {vault: {endpoint: 'https://v', prefix: 7}}":                                    false,
		"keystore: {vault: {endpoint: 'https://v', transit: {key: k}}}":                            false,
		"keystore: {aws: {secretsmanager: {endpoint: 'https://v'}}}":                               false,
	} {
		equal(t, text, slices.Equal(place(text), vault), same)
	}
	equal(t, "a kind that is not known", slices.Equal(place("keystore: {new: {a: 1}}"), place("keystore: {new: {a: 2}}")), false)
}

func TestARefusedKeyStoreDoesNotReachKES(t *testing.T) {
	f := newFixture(t)
	files, before := f.start(), f.set().Spec
	f.Admit = func([]guard.Setting) error { return errors.New("refused") }
	f.setConfig("keystore: {vault: {prefix: other}}")
	equal(t, "the servers' files", f.keep("refused").Files, files)
	equal(t, "the StatefulSet", f.set().Spec, before)
}

func TestNoKESBeginsToKeepKeysInItsPods(t *testing.T) {
	for _, text := range []string{onFiles, "keystore: {encryptedfs: {path: k}}"} {
		f := newFixture(t)
		f.setConfig(text)
		f.keep("on no volume")
		equal(t, "no StatefulSet", apierrors.IsNotFound(f.Reader.Get(t.Context(), key(f.tenant, "t-kes"), &appsv1.StatefulSet{})), true)

		f = newFixture(t)
		f.start()
		before := f.set().Spec
		f.setConfig(text)
		f.keep("on no volume")
		equal(t, "the StatefulSet", f.set().Spec, before)
	}
}

func TestPodsThatHoldKeysAreNeitherReplacedNorRemoved(t *testing.T) {
	f := newFixture(t)
	f.setConfig(onFiles)
	f.inherit()
	f.podsAreReady()
	protected := func(when string) {
		t.Helper()
		equal(t, when+": the strategy", f.set().Spec.UpdateStrategy.Type, appsv1.OnDeleteStatefulSetStrategyType)
		equal(t, when+": the replicas", *f.set().Spec.Replicas, 2)
	}
	f.keep("<nil>")
	protected("taken over")

	f.tenant.Spec.KES.Replicas = 1
	f.keep("stays at 2 replicas")
	protected("fewer replicas")

	f.tenant.Spec.KES.Replicas = 2
	f.setConfig("keystore: {vault: {}}")
	f.keep("delete the pods yourself")
	set := f.set()
	set.Status.UpdatedReplicas = 0
	must(t, f.Client.Status().Update(t.Context(), set))
	f.keep("delete the pods yourself")
	protected("another key store")

	f.podsAreReady()
	f.keep("<nil>")
	equal(t, "the strategy once the pods are new", f.set().Spec.UpdateStrategy.Type, appsv1.RollingUpdateStatefulSetStrategyType)
}

func FuzzParseKeyStore(f *testing.F) {
	f.Add([]byte(onFiles))
	f.Add([]byte("keystore: {vault: {transit: [], endpoint: '${}'}, kes: {endpoint: [a, b]}, x: 1}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		_, err := parseKeyStore(text, func(string) (string, error) { return "", nil })
		if err != nil && !errors.Is(err, errNoYAML) {
			t.Fatalf("an error that may quote the input: %v", err)
		}
	})
}
