package adopt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/protocol"
)

// oldLease is held by the replica of minio/operator that works.
const oldLease = "minio-operator-lock"

func (in *inspection) checkOldOperator(ctx context.Context) error {
	var leases coordinationv1.LeaseList
	if err := in.reader.List(ctx, &leases, client.MatchingFields{"metadata.name": oldLease}); apierrors.IsForbidden(err) {
		in.note("Lease %s may not be read, so make sure yourself that minio/operator is stopped", oldLease)
		return skip("Lease " + oldLease + " may not be read")
	} else if err != nil {
		return err
	}
	for _, lease := range leases.Items {
		lasts := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
		if ptr.Deref(lease.Spec.HolderIdentity, "") != "" && lease.Spec.RenewTime != nil && in.now.Before(lease.Spec.RenewTime.Add(lasts)) {
			return objectionf("minio/operator still holds its Lease in namespace %s; scale it to zero", lease.Namespace)
		}
	}
	return nil
}

func (in *inspection) checkSpec() error {
	if err := render.Validate(in.tenant); err != nil {
		return objection(err.Error())
	}
	if slices.ContainsFunc(in.tenant.Spec.Pools, func(p v2.Pool) bool { return p.Decommission || p.ReplaceVolumes != nil }) {
		return objection("set decommission and replaceVolumes only after adoption")
	}
	return nil
}

// checkServices makes sure that the Services, the Role and its binding can be taken over in place.
func (in *inspection) checkServices(ctx context.Context) error {
	t := in.tenant
	for _, o := range []struct {
		kind, name string
		live       client.Object
		needed     bool
	}{
		{"Service", names.HeadlessService(t.Name), &corev1.Service{}, true},
		{"Service", t.MinIOServiceName(), &corev1.Service{}, true},
		{"Service", t.ConsoleServiceName(), &corev1.Service{}, false},
		{"Role", render.Role(t, nil).Name, &rbacv1.Role{}, false},
		{"RoleBinding", render.RoleBinding(t, nil).Name, &rbacv1.RoleBinding{}, false},
	} {
		switch err := in.reader.Get(ctx, keyOf(t, o.name), o.live); {
		case apierrors.IsNotFound(err) && o.needed:
			return objectionf("%s %s does not exist", o.kind, o.name)
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case children.OtherOwner(o.live, t.Name) != "":
			return objectionf("%s %s does not belong to this Tenant; if it has no owner, label it %s=%s", o.kind, o.name, v2.TenantLabel, t.Name)
		}
	}
	return nil
}

func (in *inspection) checkStatefulSets() error {
	unlisted := maps.Clone(in.sets)
	for _, pool := range in.tenant.NamedPools() {
		delete(unlisted, in.tenant.StatefulSetName(pool.Name))
	}
	if len(unlisted) > 0 {
		set := unlisted[slices.Min(slices.Collect(maps.Keys(unlisted)))]
		return objectionf("StatefulSet %s belongs to no entry of spec.pools; if it holds data, its entry must have the name %q", set.Name, set.Labels[v2.PoolLabel])
	}
	for _, pool := range in.tenant.NamedPools() {
		set := in.setOf(pool)
		if set == nil {
			return objectionf("pool %s has no StatefulSet; add pools only after adoption", pool.Name)
		}
		if why := in.misfit(pool, set); why != "" {
			return objectionf("StatefulSet %s %s", set.Name, why)
		}
		server := snapshot.Container(set.Spec.Template.Spec.Containers, names.MinIOContainer)
		in.image = cmp.Or(in.image, server.Image)
		if server.Image != in.image {
			return objectionf("the pools have different images, %s and %s; finish that upgrade first", in.image, server.Image)
		}
		// Up to v5 the variables were the container's, and config.env reached MinIO as it was.
		_, isV5 := envOf(server, envOperatorVersion)
		in.state.Sidecar = !isV5
		domain, _ := envOf(snapshot.Container(set.Spec.Template.Spec.InitContainers, oldInitContainer), "CLUSTER_DOMAIN")
		in.ClusterDomain = cmp.Or(in.ClusterDomain, domain, "cluster.local")
	}
	return nil
}

// misfit says why a StatefulSet cannot carry the pool's new pods, or is "".
func (in *inspection) misfit(pool v2.Pool, set *appsv1.StatefulSet) string {
	t, pod := in.tenant, set.Spec.Template.Spec
	switch selector := ptr.Deref(set.Spec.Selector, metav1.LabelSelector{}); {
	case !snapshot.Agentless(pod):
		return "is Lockstep's already, but ConfigMap " + StateName(t) + " is gone; restore it, or go back to minio/operator"
	case snapshot.Container(pod.InitContainers, oldInitContainer) == nil:
		return "is from before minio/operator v5; upgrade that first"
	case set.DeletionTimestamp != nil:
		return "is being deleted"
	case children.OtherOwner(set, t.Name) != "":
		return "belongs to something else than this Tenant"
	case ptr.Deref(set.Spec.Replicas, 1) != pool.Servers:
		return fmt.Sprintf("has %d replicas, but its pool has %d servers", ptr.Deref(set.Spec.Replicas, 1), pool.Servers)
	case set.Spec.ServiceName != names.HeadlessService(t.Name):
		return "has the serviceName " + set.Spec.ServiceName + ", not " + names.HeadlessService(t.Name)
	case len(selector.MatchExpressions) > 0 || !maps.Equal(selector.MatchLabels, render.StatefulSet(t, pool, "", render.Options{}, nil).Spec.Selector.MatchLabels):
		return "does not select on just the tenant, pool and console labels"
	}
	if err := render.ValidateSidecarClaims(t, set); err != nil {
		return "lacks a claim of spec.sideCars.volumeClaimTemplates"
	}
	return ""
}

// checkVolumes proves that a new pod would mount the same claims at the same paths.
func (in *inspection) checkVolumes(ctx context.Context) error {
	t := in.tenant
	live, err := snapshot.ReadClaims(ctx, in.reader, t.Namespace)
	if err != nil {
		return err
	}
	for _, pool := range t.NamedPools() {
		set := in.setOf(pool)
		claims, mounts := set.Spec.VolumeClaimTemplates, snapshot.Container(set.Spec.Template.Spec.Containers, names.MinIOContainer).VolumeMounts
		for drive, dir := range t.DrivePaths(int(pool.VolumesPerServer)) {
			name := pool.ClaimName(drive)
			if drive >= len(claims) || claims[drive].Name != name {
				return objectionf("StatefulSet %s has no claim template %q for drive %d; set the name of the pool's volumeClaimTemplate back", set.Name, name, drive)
			}
			if !slices.ContainsFunc(mounts, func(m corev1.VolumeMount) bool {
				return m.Name == name && path.Join("/", m.MountPath) == dir && m.SubPath+m.SubPathExpr == ""
			}) {
				return objectionf("StatefulSet %s does not mount all of %q at %s; set spec.mountPath back", set.Name, name, dir)
			}
			for server := range int(pool.Servers) {
				if claim := t.PVCName(pool, server, drive); live[claim] == nil || live[claim].Spec.VolumeName == "" || live[claim].DeletionTimestamp != nil {
					return objectionf("PVC %s is missing, unbound or being deleted", claim)
				}
			}
		}
	}
	return nil
}

func (in *inspection) checkPods() error {
	for _, pool := range in.tenant.NamedPools() {
		set := in.setOf(pool)
		for _, name := range (protocol.Pool{StatefulSet: set.Name, Servers: int(pool.Servers)}).Members() {
			if why := in.pods.Down(name); why != "" {
				return objectionf("pod %s %s", name, why)
			}
			if !in.isOld(name) {
				return objectionf("pod %s is Lockstep's, but its StatefulSet is not; delete the pod", name)
			}
			if revision := set.Status.UpdateRevision; set.Status.ObservedGeneration != set.Generation || in.pods[name].Labels[appsv1.StatefulSetRevisionLabel] != revision {
				return objectionf("pod %s is not from the template that StatefulSet %s has now; let that roll finish", name, set.Name)
			}
		}
		if set.Spec.PodManagementPolicy == appsv1.OrderedReadyPodManagement && pool.Servers > 1 {
			in.note("StatefulSet %s is OrderedReady, under which a pool that lost all its pods would not start; after adoption, "+
				"delete it with --cascade=orphan to have it made anew", set.Name)
		}
	}
	return nil
}

var servedCertificate = regexp.MustCompile(`^(hostname-\d+/)?public\.crt$`)

// checkCertificates proves that new pods will show what old pods show, and so what those trust.
func (in *inspection) checkCertificates() error {
	t := in.tenant
	var wanted []string
	for _, ref := range t.Spec.ExternalCertSecret {
		wanted = append(wanted, ref.Name)
	}
	if t.AutoCert() {
		wanted = append(wanted, t.AutoCertSecretName())
	}
	for _, pool := range t.NamedPools() {
		if served := servedSecrets(in.setOf(pool).Spec.Template.Spec); !slices.Equal(served, wanted) {
			return objectionf("pool %s serves the Secrets %q, but the spec asks for %q; change TLS only after adoption", pool.Name, served, wanted)
		}
	}
	return nil
}

func servedSecrets(pod corev1.PodSpec) (secrets []string) {
	for _, mount := range snapshot.Container(pod.Containers, names.MinIOContainer).VolumeMounts {
		for _, volume := range pod.Volumes {
			if volume.Name != mount.Name || path.Clean(mount.MountPath) != names.CertsDir || volume.Projected == nil {
				continue
			}
			for _, source := range volume.Projected.Sources {
				if s := source.Secret; s != nil && slices.ContainsFunc(s.Items, func(item corev1.KeyToPath) bool { return servedCertificate.MatchString(item.Path) }) {
					secrets = append(secrets, s.Name)
				}
			}
		}
	}
	return secrets
}
