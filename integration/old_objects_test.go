//go:build integration

package integration

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// newOldTenant describes a tenant of one pool as minio/operator v7 would run it. It needs
// no recording of that operator, so every checkout can test an adoption.
func newOldTenant(t testing.TB, servers int32) *oldTenant {
	t.Helper()
	o := &oldTenant{Tenant: lab.NewTenant(t).Neighbour("s3", lab.Pool("p1", servers, 1)), services: map[string]*corev1.Service{}}
	o.Object.Status = v2.TenantStatus{
		CurrentState: v2.StateInitialized, SyncVersion: "v6.0.0", AvailableReplicas: servers,
		Pools: []v2.PoolStatus{{SSName: "s3-p1", State: "PoolInitialized"}},
	}
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: o.Namespace, Name: name} }

	drives := "/export"
	if servers > 1 {
		drives = fmt.Sprintf("http://s3-p1-{0...%d}.s3-hl.%s.svc.cluster.local/export", servers-1, o.Namespace)
	}
	o.file = o.ConfigEnv(fmt.Sprintf("export MINIO_ARGS=%q", drives), `export MINIO_PROMETHEUS_JOB_ID="minio-job"`, `export MINIO_UPDATE="on"`,
		fmt.Sprintf(`export MINIO_SERVER_URL="http://minio.%s.svc.cluster.local:80"`, o.Namespace))

	labels := map[string]string{v2.TenantLabel: "s3", v2.PoolLabel: "p1", "v1.min.io/console": "s3-console"}
	claim := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data0"}, Spec: o.Object.Spec.Pools[0].VolumeClaimTemplate.Spec}
	set := &appsv1.StatefulSet{ObjectMeta: named("s3-p1"), Spec: appsv1.StatefulSetSpec{
		Replicas: &servers, ServiceName: "s3-hl", PodManagementPolicy: appsv1.ParallelPodManagement,
		Selector:             &metav1.LabelSelector{MatchLabels: labels},
		Template:             corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: oldPod(o.Object.Spec.Configuration.Name)},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{claim},
	}}
	set.Labels = map[string]string{v2.TenantLabel: "s3", v2.PoolLabel: "p1"}
	o.sets = []*appsv1.StatefulSet{set}

	service := func(name, portName string, port, target int32) *corev1.ServiceSpec {
		o.services[name] = &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{
			Selector: map[string]string{v2.TenantLabel: "s3"},
			Ports:    []corev1.ServicePort{{Name: portName, Port: port, TargetPort: intstr.FromInt32(target)}},
		}}
		return &o.services[name].Spec
	}
	service("minio", "http-minio", 80, 9000)
	service("s3-console", "http-console", 9090, 9090)
	headless := service("s3-hl", "http-minio", 9000, 9000)
	headless.ClusterIP, headless.PublishNotReadyAddresses = corev1.ClusterIPNone, true

	o.role = &rbacv1.Role{ObjectMeta: named("s3-role"), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get", "list", "watch"}},
	}}
	o.others = []client.Object{&corev1.ServiceAccount{ObjectMeta: named("s3-sa")}, &rbacv1.RoleBinding{
		ObjectMeta: named("s3-binding"),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: "s3-role"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: o.Namespace, Name: "s3-sa"}},
	}}
	return o
}

// oldPod has MinIO read a file that an init container and a sidecar keep in a shared folder.
func oldPod(configuration string) corev1.PodSpec {
	written := corev1.VolumeMount{Name: "cfg-vol", MountPath: "/tmp/minio/"}
	mounts := []corev1.VolumeMount{written, {Name: "configuration", MountPath: "/tmp/minio-config"}}
	pod := corev1.PodSpec{
		ServiceAccountName: "s3-sa",
		SecurityContext:    &corev1.PodSecurityContext{RunAsUser: new(int64(1000)), RunAsGroup: new(int64(1000)), FSGroup: new(int64(1000))},
		InitContainers:     []corev1.Container{{Name: "validate-arguments", VolumeMounts: mounts}},
		Containers: []corev1.Container{{
			Name: "minio", Image: lab.MinIOImage, Args: []string{"server", "--certs-dir", "/tmp/certs", "--console-address", ":9090"},
			Env:          []corev1.EnvVar{{Name: "MINIO_CONFIG_ENV_FILE", Value: "/tmp/minio/config.env"}},
			VolumeMounts: []corev1.VolumeMount{written, {Name: "data0", MountPath: "/export"}},
		}, {
			Name: "sidecar", VolumeMounts: mounts,
			ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromInt32(4444)}}},
		}},
		Volumes: []corev1.Volume{
			{Name: "cfg-vol", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			{Name: "configuration", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
				{Secret: &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: configuration}}},
			}}}},
		},
	}
	standInForSidecar(&pod)
	return pod
}
