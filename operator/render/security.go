package render

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// defaultID owns the files on the drives of every tenant that chose no other.
const defaultID int64 = 1000

// podSecurityContext adds no ID to a given context, not even an empty one:
// that is how OpenShift gets to assign its own.
func podSecurityContext(pool v2.Pool) *corev1.PodSecurityContext {
	context := pool.SecurityContext.DeepCopy()
	if context == nil {
		context = &corev1.PodSecurityContext{
			RunAsUser:      new(defaultID),
			RunAsGroup:     new(defaultID),
			FSGroup:        new(defaultID),
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}
	}
	// Otherwise kubelet walks every object on every start.
	context.FSGroupChangePolicy = cmp.Or(context.FSGroupChangePolicy, new(corev1.FSGroupChangeOnRootMismatch))
	return context
}

// containerSecurityContext meets the restricted Pod Security Standard, unless
// the pool gives its own or asks for root.
func containerSecurityContext(pool v2.Pool) *corev1.SecurityContext {
	if pool.ContainerSecurityContext != nil {
		return pool.ContainerSecurityContext
	}
	pod := podSecurityContext(pool)
	user := cmp.Or(pod.RunAsUser, new(defaultID))
	context := &corev1.SecurityContext{
		RunAsUser:                user,
		RunAsGroup:               cmp.Or(pod.RunAsGroup, new(defaultID)),
		RunAsNonRoot:             cmp.Or(pod.RunAsNonRoot, new(*user != 0)),
		AllowPrivilegeEscalation: new(false),
		SeccompProfile:           cmp.Or(pod.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}),
	}
	// Root is chosen to reach files of other owners, which takes its capabilities.
	if *user != 0 {
		context.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
	}
	return context
}
