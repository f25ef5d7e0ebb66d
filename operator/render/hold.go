package render

import (
	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// allowHold lets the agent carry out restart.holdConnections. Kubernetes gives
// an added capability to root alone, so the agent becomes root, with no other.
func allowHold(t *v2.Tenant, agent *corev1.Container) {
	if t.Spec.Restart == nil || !t.Spec.Restart.HoldConnections {
		return
	}
	agent.Env = append(agent.Env, corev1.EnvVar{Name: names.EnvHoldConnections, Value: "true"})
	context := agent.SecurityContext.DeepCopy()
	context.RunAsUser, context.RunAsNonRoot = new(int64(0)), new(false)
	context.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_ADMIN"}}
	agent.SecurityContext = context
}
