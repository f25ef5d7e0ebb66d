//go:build integration && long

package integration

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// publishedTenant is a manifest that someone published, with the lab's image and
// storage class, without the anti-affinity that one node cannot meet, and with the Secrets that it names.
func publishedTenant(t *testing.T, file string) *lab.Tenant {
	data, err := os.ReadFile("../../shared/tenants/" + file)
	if err != nil {
		t.Skip("there are no published manifests in ../shared/tenants, beside the checkout")
	}
	tn := lab.NewTenant(t)
	tn.Object = &v2.Tenant{}
	type strict v2.Tenant // A Tenant's own decoder passes unknown fields.
	lab.Must(t, yaml.UnmarshalStrict(data, (*strict)(tn.Object)))
	spec := &tn.Object.Spec
	tn.Name, tn.Object.Namespace, spec.Image = tn.Object.Name, tn.Namespace, lab.MinIOImage
	spec.Env = append(spec.Env, corev1.EnvVar{Name: "MINIO_CI_CD", Value: "on"})
	for i := range spec.Pools {
		spec.Pools[i].Affinity, spec.Pools[i].VolumeClaimTemplate.Spec.StorageClassName = nil, nil
	}
	if spec.Configuration != nil {
		tn.SetConfig()
	}
	if spec.CredsSecret != nil {
		tn.SetSecret(spec.CredsSecret.Name, map[string]string{"accesskey": tn.User, "secretkey": tn.Password})
	}
	for _, user := range spec.Users {
		tn.SetSecret(user.Name, map[string]string{"CONSOLE_ACCESS_KEY": user.Name, "CONSOLE_SECRET_KEY": "a-user's-password"})
	}
	return tn
}

func TestLongPublishedManifestsBoot(t *testing.T) {
	t.Parallel()
	for _, shape := range []struct{ name, file, claim, warning string }{
		{"credsSecret and an unnamed pool", "19.yaml", "data0-minio-ss-0-0", ""},
		{"an unnamed claim and load balancers", "37.yaml", "0-vocab-app-storage-pool-0-0", ""},
		{"a security context", "43.yaml", "minio-data3-minio-ss-0-0", ""},
		{"a subPath, users, buckets and OrderedReady", "16.yaml", "data3-minio-pool-0-0", ""},
		{"two servers, as the old plugin wrote them", "13.yaml", "1-tenant1-ss-0-1", "minio/operator removed spec.console"},
	} {
		t.Run(shape.name, func(t *testing.T) {
			tn := publishedTenant(t, shape.file)
			manifest, err := yaml.Marshal(tn.Object)
			lab.Must(t, err)
			apply := func() string {
				said, err := lab.Command(string(manifest), "kubectl", "apply", "--validate=strict", "--filename", "-")
				lab.Must(t, err)
				tn.WaitReady()
				return said
			}
			if said := apply(); strings.Contains(said, "Warning") != (shape.warning != "") || !strings.Contains(said, shape.warning) {
				t.Errorf("kubectl said %q, want the warning %q", said, shape.warning)
			}
			data := tn.NewLoad()
			lab.Must(t, data.Fill(context.Background(), 4))
			claim := &corev1.PersistentVolumeClaim{}
			tn.Read(shape.claim, claim)
			if shape.warning == "" {
				data.Finish()
				return
			}
			lab.Must(t, lab.Equal("events about the removed field", len(tn.Events("RemovedField")) > 0, true))

			// A deleted Tenant leaves its PVCs, and the same manifest finds its data again.
			tn.Kubectl("delete", "tenant", tn.Name, "--cascade=foreground")
			lab.Eventually(t, "the pods are gone", func() error { return lab.Equal("pods", len(tn.Pods()), 0) })
			left := &corev1.PersistentVolumeClaim{}
			tn.Read(shape.claim, left)
			lab.Must(t, errors.Join(lab.Equal("the PVC", left.UID, claim.UID), lab.Equal("it is being deleted", left.DeletionTimestamp != nil, false)))
			apply()
			data.Finish()
		})
	}
}
