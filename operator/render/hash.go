package render

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// templateHash hashes a canonical form: keys in order, and without the nulls
// and empty structs that one release of the Kubernetes types writes and the
// next omits. A hash that moves replaces every pod of every tenant.
func templateHash(template corev1.PodTemplateSpec) string {
	tree, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&template)
	if err != nil {
		panic(err) // every value of the type converts
	}
	prune(tree)
	canonical, err := json.Marshal(tree)
	if err != nil {
		panic(err)
	}
	sum := sha256.Sum256(canonical)
	return "v1-" + hex.EncodeToString(sum[:10])
}

// Other empty objects stay: an empty selector matches all, an absent one nothing.
func prune(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			prune(item)
		}
	case map[string]any:
		for key, value := range node {
			prune(value)
			object, isObject := value.(map[string]any)
			if value == nil || (isObject && len(object) == 0 && (key == "resources" || key == "metadata")) {
				delete(node, key)
			}
		}
	}
}

// heldHash is the hash that the first release gave the template of a tenant with restart.holdConnections,
// whose agent was root. Such pods need no replacing, since their successors lose nothing.
func heldHash(template corev1.PodTemplateSpec) string {
	held := template.DeepCopy()
	agent := &held.Spec.InitContainers[len(held.Spec.InitContainers)-1]
	agent.Env = append(agent.Env, corev1.EnvVar{Name: "LOCKSTEP_HOLD_CONNECTIONS", Value: "true"})
	agent.SecurityContext.RunAsUser, agent.SecurityContext.RunAsNonRoot = new(int64(0)), new(false)
	agent.SecurityContext.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_ADMIN"}}
	return templateHash(*held)
}
