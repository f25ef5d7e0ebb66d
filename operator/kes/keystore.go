package kes

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/operator/status"
)

// errNoYAML stands in for the parser's message, which may quote a credential.
var errNoYAML = errors.New("no YAML document")

// keyStore is the keystore part of KES's configuration.
type keyStore struct {
	// place holds what decides which keys KES finds.
	place []guard.Setting
	// inPod is set for files. spec.kes can mount no volume, so they are in the container.
	inPod bool
}

// places lists, for each kind of key store, the fields that say where the keys
// are, with their defaults. Credentials, certificates and timeouts may change freely.
var places = map[string]map[string]string{
	"fs":          {"path": ""},
	"encryptedfs": {"path": "", "masterKeyPath": ""},
	"kes":         {"endpoint": "", "enclave": ""},
	"vault":       {"endpoint": "", "engine": "kv", "version": "v1", "namespace": "", "prefix": "", "transit.engine": "transit", "transit.key": ""},
	"fortanix":    {"sdkms.endpoint": "", "sdkms.group_id": ""},
	"gemalto":     {"keysecure.endpoint": "", "keysecure.credentials.domain": ""},
	"gcp":         {"secretmanager.project_id": ""},
	"aws":         {"secretsmanager.endpoint": "", "secretsmanager.region": ""},
	"azure":       {"keyvault.endpoint": ""},
	"entrust":     {"keycontrol.endpoint": "", "keycontrol.vault_id": "", "keycontrol.box_id": ""},
}

// variable matches a value that KES takes from its environment.
var variable = regexp.MustCompile(`^\$\{(.*)\}$`)

// parseKeyStore reads server-config.yaml. Of a kind that is not in places, every field counts.
func parseKeyStore(text []byte, getenv func(name string) (string, error)) (keyStore, error) {
	var config struct {
		Keystore map[string]json.RawMessage `json:"keystore"`
	}
	if len(text) == 0 || yaml.Unmarshal(text, &config) != nil {
		return keyStore{}, errNoYAML
	}
	var store keyStore
	for _, kind := range slices.Sorted(maps.Keys(config.Keystore)) {
		fields, source := config.Keystore[kind], "keystore."+kind
		if string(fields) == "null" {
			continue
		}
		store.inPod = store.inPod || kind == "fs" || kind == "encryptedfs"
		if places[kind] == nil {
			store.place = append(store.place, guard.Setting{Source: "the keystore of KES", Value: source + string(fields)})
		}
		for _, name := range slices.Sorted(maps.Keys(places[kind])) {
			value := field(fields, name)
			if match := variable.FindStringSubmatch(value); match != nil {
				var err error
				if value, err = getenv(strings.TrimSpace(match[1])); err != nil {
					return keyStore{}, err
				}
			}
			value = cmp.Or(strings.Trim(value, " /\r\n"), places[kind][name])
			if value != "" {
				store.place = append(store.place, guard.Setting{Source: source + "." + name, Value: source + "." + name + "=" + value})
			}
		}
	}
	return store, nil
}

// field returns the text of the value at a path with dots, or "".
func field(value json.RawMessage, path string) string {
	for name := range strings.SplitSeq(path, ".") {
		var fields map[string]json.RawMessage
		if json.Unmarshal(value, &fields) != nil {
			return ""
		}
		value = fields[name]
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return strings.TrimSpace(text)
}

// protectKeysInPods keeps want from replacing, removing or adding a pod while
// the pods hold the keys, and refuses to begin keeping keys there.
func protectKeysInPods(want, live *appsv1.StatefulSet, store keyStore) (keysInPod bool, err error) {
	protected := live.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	files := live.Spec.Template.Annotations[filesAnnotation]
	// A StatefulSet without the annotation is minio/operator's, and may have had any configuration.
	begun := live.ResourceVersion != "" && (protected || files == "" || files == want.Spec.Template.Annotations[filesAnnotation])
	switch {
	case store.inPod && !begun:
		return true, status.Stall(KeysInPod, "spec.kes.kesSecret: with keystore.fs or encryptedfs the keys would be in the KES container and on no volume, "+
			"so its first restart would lose every encrypted object; use a lasting key store such as Vault, or MINIO_KMS_SECRET_KEY in place of spec.kes")
	case store.inPod:
	case !protected:
		return false, nil
	case live.Annotations[v2.TemplateHashAnnotation] == hash(want.Spec.Template) && rolledOut(live, live):
		// The owner has replaced every pod that held keys.
		return false, nil
	}
	want.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	if ptr.Deref(live.Spec.Replicas, 0) > 0 {
		want.Spec.Replicas = new(*live.Spec.Replicas)
	}
	return true, nil
}
