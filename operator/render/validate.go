package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// The StatefulSet controller puts the name and an 11-character suffix into a label.
const maxStatefulSetName = 52

// Unworkable refuses a Tenant for which not even the record should be made.
func Unworkable(t *v2.Tenant) error {
	if t.Undecodable != "" {
		return errors.New(t.Undecodable)
	}
	if problems := validation.IsDNS1035Label(t.Name + "-console"); len(problems) > 0 {
		return fmt.Errorf("the tenant's name cannot be part of a Service's: %s", problems[0])
	}
	return nil
}

// Validate refuses a spec whose pods could not be made. The API server accepts
// a StatefulSet with most of these faults, and fails only after a pod is gone.
func Validate(t *v2.Tenant) error {
	if err := Unworkable(t); err != nil {
		return err
	}
	if name := repeated([]string{names.HeadlessService(t.Name), t.MinIOServiceName(), t.ConsoleServiceName()}); name != "" {
		return fmt.Errorf("spec.services: two Services would be named %q", name)
	}
	if err := cmp.Or(
		validateProbe(t, "liveness", t.Spec.Liveness),
		validateProbe(t, "readiness", t.Spec.Readiness),
		validateProbe(t, "startup", t.Spec.Startup),
	); err != nil {
		return err
	}
	for _, pool := range t.NamedPools() {
		if err := validatePool(t, pool); err != nil {
			return fmt.Errorf("pool %q: %w", pool.Name, err)
		}
	}
	return nil
}

// ValidateSidecarClaims refuses a claim that the live StatefulSet, which may be
// nil, cannot take any more. A pod that mounted it could not be created.
func ValidateSidecarClaims(t *v2.Tenant, live *appsv1.StatefulSet) error {
	for _, claim := range sideCars(t).VolumeClaimTemplates {
		if live != nil && !slices.ContainsFunc(live.Spec.VolumeClaimTemplates, func(c corev1.PersistentVolumeClaim) bool { return c.Name == claim.Name }) {
			return fmt.Errorf("spec.sideCars.volumeClaimTemplates: StatefulSet %s cannot take the new claim %q; "+
				"delete it with --cascade=orphan, which leaves its pods running, to have it made anew", live.Name, claim.Name)
		}
	}
	return nil
}

func validateProbe(t *v2.Tenant, name string, probe *corev1.Probe) error {
	if probe != nil && probe.GRPC != nil {
		return fmt.Errorf("spec.%s: MinIO answers no gRPC probe; use httpGet, tcpSocket or exec", name)
	}
	if p := userProbe(t, probe); p != nil && len(p.Command) == 0 && len(validation.IsValidPortNum(p.Port)) > 0 {
		return fmt.Errorf("spec.%s needs a command, or a port by number or as %s", name, minioPortName)
	}
	return nil
}

func validatePool(t *v2.Tenant, pool v2.Pool) error {
	if name := t.StatefulSetName(pool.Name); len(name) > maxStatefulSetName {
		return fmt.Errorf("the StatefulSet's name %q is longer than %d characters", name, maxStatefulSetName)
	}
	p := pod{tenant: t, pool: pool, claims: claimTemplates(t, pool)}
	template := p.template(Options{})
	problems := append(
		metavalidation.ValidateLabels(template.Labels, field.NewPath("labels")),
		apivalidation.ValidateAnnotations(template.Annotations, field.NewPath("annotations"))...,
	)
	if len(problems) > 0 {
		// Maps give their faults in any order, and status must not flap.
		return slices.MinFunc(problems, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	}
	for _, claim := range p.claims {
		if err := validateClaim(claim); err != nil {
			return fmt.Errorf("claim template %q: %w", claim.Name, err)
		}
	}
	return validatePod(template.Spec, p.claims)
}

func validateClaim(claim corev1.PersistentVolumeClaim) error {
	switch problems := validation.IsDNS1123Label(claim.Name); {
	case len(problems) > 0:
		return errors.New(problems[0])
	case len(claim.Spec.AccessModes) == 0:
		return errors.New("spec.accessModes is empty; ReadWriteOnce is usual")
	case claim.Spec.Resources.Requests.Storage().Sign() <= 0:
		return errors.New("spec.resources.requests.storage must be above 0")
	}
	return nil
}

func validatePod(spec corev1.PodSpec, claims []corev1.PersistentVolumeClaim) error {
	var volumes, containers []string
	for _, v := range spec.Volumes {
		volumes = append(volumes, v.Name)
	}
	for _, c := range claims {
		volumes = append(volumes, c.Name)
	}
	if name := repeated(volumes); name != "" {
		return fmt.Errorf("two volumes are named %q", name)
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		containers = append(containers, c.Name)
		var paths []string
		for _, mount := range c.VolumeMounts {
			if !slices.Contains(volumes, mount.Name) {
				return fmt.Errorf("container %q mounts %q, which is no volume of the pod", c.Name, mount.Name)
			}
			paths = append(paths, path.Clean(mount.MountPath))
		}
		if dir := repeated(paths); dir != "" {
			return fmt.Errorf("container %q has two mounts at %s", c.Name, dir)
		}
		for _, resource := range slices.Sorted(maps.Keys(c.Resources.Limits)) {
			if request := c.Resources.Requests[resource]; request.Cmp(c.Resources.Limits[resource]) > 0 {
				return fmt.Errorf("container %q requests more %s than its limit", c.Name, resource)
			}
		}
	}
	if name := repeated(containers); name != "" {
		return fmt.Errorf("two containers are named %q", name)
	}
	return nil
}

func repeated(items []string) string {
	for i, item := range items {
		if slices.Contains(items[:i], item) {
			return item
		}
	}
	return ""
}

// NotInEffect lists the fields that are set and that no child object follows.
func NotInEffect(t *v2.Tenant) []string {
	var fields []string
	if t.Spec.ExternalClientCertSecret != nil && t.Spec.KES == nil {
		fields = append(fields, "spec.externalClientCertSecret")
	}
	for i, pool := range t.Spec.Pools {
		if pool.ReclaimStorage != nil && *pool.ReclaimStorage {
			fields = append(fields, fmt.Sprintf("spec.pools[%d].reclaimStorage", i))
		}
	}
	if m := t.Spec.ServiceMetadata; m != nil && t.Spec.KES == nil && len(m.KESServiceLabels) > 0 {
		fields = append(fields, "spec.serviceMetadata.kesServiceLabels")
	}
	if m := t.Spec.ServiceMetadata; m != nil && t.Spec.KES == nil && len(m.KESServiceAnnotations) > 0 {
		fields = append(fields, "spec.serviceMetadata.kesServiceAnnotations")
	}
	// minio/operator handed these down to the pods, and its tenant chart counts on that.
	for _, key := range slices.Sorted(maps.Keys(t.Annotations)) {
		reachesPods := !slices.ContainsFunc(t.NamedPools(), func(pool v2.Pool) bool { return poolMeta(t, pool).Annotations[key] == "" })
		if strings.HasPrefix(key, "prometheus.io/") && !reachesPods {
			fields = append(fields, "metadata.annotations["+key+"]")
		}
	}
	return fields
}
