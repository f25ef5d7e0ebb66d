package render

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Volumes of a pod. The one for config.env, and certsVolume, keep
// minio/operator's names, because users' sidecars mount them.
const (
	stateVolume  = "lockstep-state"
	secretVolume = "lockstep-generations"
	tokenVolume  = "lockstep-token"
	rootCAVolume = "lockstep-cluster-ca"
	configVolume = "cfg-vol"
)

func certsVolume(t *v2.Tenant) string { return t.Name + "-tls" }

// pod is the input of one pool's pod template.
type pod struct {
	tenant     *v2.Tenant
	pool       v2.Pool
	minioImage string
	claims     []corev1.PersistentVolumeClaim
}

// template holds nothing that belongs to a generation, so that a change of
// configuration or TLS replaces no pod.
func (p pod) template(opts Options) corev1.PodTemplateSpec {
	t, pool := p.tenant, p.pool
	meta := poolMeta(t, pool)
	spec := corev1.PodSpec{
		InitContainers: slices.Concat(
			[]corev1.Container{p.installContainer(opts)},
			p.withAdditionalMounts(t.Spec.InitContainers),
			[]corev1.Container{p.agentContainer(opts)},
		),
		Containers: p.withAdditionalMounts(slices.Concat([]corev1.Container{p.minioContainer()}, sideCars(t).Containers)),
		Volumes:    slices.Concat(p.ownVolumes(), sideCars(t).Volumes, t.Spec.AdditionalVolumes),

		ServiceAccountName:           t.ServiceAccountName(),
		AutomountServiceAccountToken: new(false),
		// A Service named minio would inject MINIO_* variables, which servers compare.
		EnableServiceLinks: new(false),
		SecurityContext:    podSecurityContext(pool),
		ImagePullSecrets:   p.pullSecrets(opts),

		NodeSelector:                  pool.NodeSelector,
		Affinity:                      pool.Affinity,
		Tolerations:                   pool.Tolerations,
		TopologySpreadConstraints:     pool.TopologySpreadConstraints,
		SchedulerName:                 t.Scheduler.Name,
		PriorityClassName:             t.Spec.PriorityClassName,
		TerminationGracePeriodSeconds: pool.TerminationGracePeriodSeconds,
	}
	if ptr.Deref(pool.RuntimeClassName, "") != "" {
		spec.RuntimeClassName = pool.RuntimeClassName
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: merge(meta.Labels, poolSelector(t, pool)), Annotations: meta.Annotations},
		Spec:       spec,
	}
}

func (p pod) withAdditionalMounts(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		containers[i].VolumeMounts = slices.Concat(containers[i].VolumeMounts, p.tenant.Spec.AdditionalVolumeMounts)
	}
	return containers
}

func (p pod) pullSecrets(opts Options) []corev1.LocalObjectReference {
	var refs []corev1.LocalObjectReference
	if own := p.tenant.Spec.ImagePullSecret; own != nil && own.Name != "" {
		refs = append(refs, *own)
	}
	for _, name := range opts.ImagePullSecrets {
		if ref := (corev1.LocalObjectReference{Name: name}); name != "" && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs
}

func (p pod) ownVolumes() []corev1.Volume {
	scratch := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	rootCA := corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
		Items:                []corev1.KeyToPath{{Key: corev1.ServiceAccountRootCAKey, Path: corev1.ServiceAccountRootCAKey}},
	}}
	return []corev1.Volume{
		{Name: stateVolume, VolumeSource: scratch},
		{Name: configVolume, VolumeSource: scratch},
		{Name: certsVolume(p.tenant), VolumeSource: scratch},
		{Name: secretVolume, VolumeSource: corev1.VolumeSource{
			Secret: &corev1.SecretVolumeSource{SecretName: names.GenerationSecret(p.tenant.Name)},
		}},
		// What Kubernetes would mount into every container, for the agent alone.
		{Name: tokenVolume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
			Sources: []corev1.VolumeProjection{
				{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: corev1.ServiceAccountTokenKey, ExpirationSeconds: new(int64(3607))}},
				rootCA,
			},
		}}},
		{Name: rootCAVolume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
			Sources: []corev1.VolumeProjection{rootCA},
		}}},
	}
}
