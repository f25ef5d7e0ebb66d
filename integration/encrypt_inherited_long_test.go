//go:build integration && long

package integration

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// oldKES is shaped like what minio/operator leaves, as a restored backup has it: without owners.
const oldKES = `
{apiVersion: v1, kind: Service, metadata: {name: store-kes-hl-svc},
 spec: {clusterIP: None, selector: {v1.min.io/kes: store-kes}, ports: [{name: http-kes, port: 7373}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store-kes}
spec:
  replicas: 1
  serviceName: store-kes-hl-svc
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate}
  selector: {matchLabels: {v1.min.io/kes: store-kes}}
  template:
    metadata: {labels: {v1.min.io/kes: store-kes}}
    spec:
      securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, runAsNonRoot: true, fsGroupChangePolicy: OnRootMismatch}
      containers:
      - {name: kes, image: %q, imagePullPolicy: IfNotPresent, args: [server, --config=/tmp/kes/server-config.yaml, --auth=off],
         env: [{name: MINIO_KES_IDENTITY, value: %q}, {name: OLD, value: old}],
         ports: [{containerPort: 7373}], volumeMounts: [{name: store-kes, mountPath: /tmp/kes}]}
      volumes:
      - name: store-kes
        projected:
          sources:
          - secret: {name: kes-config}
          - secret: {name: store-kes-tls, items: [{key: public.crt, path: server.crt}, {key: private.key, path: server.key}]}
`

// createOldKES runs a KES whose policy names MinIO's identity itself, so that no other key would do.
func createOldKES(tn *lab.Tenant, image string) {
	tn.T.Helper()
	var identity string
	for name, label := range map[string]string{tn.Name + "-client-tls": v2.TenantLabel + "=" + tn.Name, tn.Name + "-kes-tls": v2.KESLabel + "=" + tn.Name + "-kes"} {
		chain, key, err := certutil.GenerateSelfSignedCertKey(kesHost(tn), nil, nil)
		lab.Must(tn.T, err)
		tn.SetSecret(name, map[string]string{"public.crt": string(chain), "private.key": string(key)})
		tn.Kubectl("label", "secret", name, label)
		if parsed, _ := certutil.ParseCertsPEM(chain); name == tn.Name+"-client-tls" {
			identity = fmt.Sprintf("%x", sha256.Sum256(parsed[0].RawSubjectPublicKeyInfo))
		}
	}
	setKESConfig(tn, identity)
	tn.Object.Spec.KES = kesSpec(image)
	tn.Object.Spec.KES.Env = []corev1.EnvVar{{Name: "OLD", Value: "old"}}
	_, err := lab.Command(fmt.Sprintf(strings.ReplaceAll(oldKES, "store", tn.Name), image, identity), "kubectl", "create", "--namespace", tn.Namespace, "--field-manager", "minio-operator", "--filename", "-")
	lab.Must(tn.T, err)
	lab.Eventually(tn.T, "the old KES is ready", func() error { return lab.Equal("ready", lab.IsReady(kesPod(tn)), true) })
}

func TestLongEncryptionWithAnOldKES(t *testing.T) {
	t.Parallel()
	image := lab.LoadStandInKES(t)
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	createOldKES(tn, image)
	pod, versions := kesPod(tn), kesSecretVersions(tn)
	tn.Start()
	writeEncrypted(tn)
	lab.Must(t, errors.Join(readEncrypted(tn), lab.Equal("the KES pod", kesPod(tn).UID, pod.UID), lab.Equal("the Secrets", kesSecretVersions(tn), versions)))

	before := tn.Snapshot()
	tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.KES.Env = nil })
	waitNewKES(tn, pod)
	lab.Must(t, errors.Join(before.Restarted(0), lab.Equal("variables", len(kesPod(tn).Spec.Containers[0].Env), 1)))
}

// Keys in the pod's own file system would go with it.
func TestLongAnOldKESWithKeysInItsPodStays(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	createOldKES(tn, lab.LoadStandInKES(t))
	pod := kesPod(tn)
	var config corev1.Secret
	tn.Read("kes-config", &config)
	tn.SetSecret("kes-config", map[string]string{"server-config.yaml": string(config.Data["server-config.yaml"]) + "  fs: {path: ./keys}\n"})
	tn.Start().Edit(func(tenant *v2.Tenant) { tenant.Spec.KES.Env = nil })
	tn.WaitCondition(v2.ConditionStalled, "KESKeysInPod")
	var set appsv1.StatefulSet
	tn.Read("store-kes", &set)
	lab.Must(t, lab.Equal("the strategy", set.Spec.UpdateStrategy.Type, appsv1.OnDeleteStatefulSetStrategyType))
	lab.Consistently(t, 2*time.Second, "the pod stays", func() error {
		return lab.Equal("ready", lab.IsReady(kesPod(tn)) && kesPod(tn).UID == pod.UID, true)
	})
}

func kesSecretVersions(tn *lab.Tenant) string {
	return tn.Kubectl("get", "secret", tn.Name+"-client-tls", tn.Name+"-kes-tls", "--output", "jsonpath={.items[*].metadata.resourceVersion}")
}

func TestLongAdoptAnEncryptedTenant(t *testing.T) {
	t.Parallel()
	o := readOldTenant(t, "plain").shrink(1)
	createOldKES(o.Tenant, lab.LoadStandInKES(t))
	o.file += `
export MINIO_KMS_KES_CAPATH="/tmp/certs/CAs/kes.crt"
export MINIO_KMS_KES_CA_PATH="/tmp/certs/CAs/kes.crt"
export MINIO_KMS_KES_CERT_FILE="/tmp/certs/client.crt"
export MINIO_KMS_KES_ENDPOINT="https://` + kesHost(o.Tenant) + `:7373"
export MINIO_KMS_KES_KEY_FILE="/tmp/certs/client.key"
export MINIO_KMS_KES_KEY_NAME="lab-key"
`
	from := func(secret string, items ...corev1.KeyToPath) corev1.VolumeProjection {
		return corev1.VolumeProjection{Secret: &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Items: items}}
	}
	template := &o.sets[0].Spec.Template.Spec
	template.Volumes = append(template.Volumes, corev1.Volume{Name: "s3-tls", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{
			from("s3-client-tls", corev1.KeyToPath{Key: "public.crt", Path: "client.crt"}, corev1.KeyToPath{Key: "private.key", Path: "client.key"}),
			from("s3-kes-tls", corev1.KeyToPath{Key: "public.crt", Path: "CAs/kes.crt"}),
		},
	}}})
	template.Containers[0].VolumeMounts = append(template.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "s3-tls", MountPath: "/tmp/certs"})
	o.start()
	writeEncrypted(o.Tenant)
	pod, versions := kesPod(o.Tenant), kesSecretVersions(o.Tenant)

	o.Annotate(v2.AdoptAnnotation, "true")
	o.waitAdopted()
	o.WaitCondition(v2.ConditionKESReady)
	lab.Must(t, errors.Join(readEncrypted(o.Tenant), lab.Equal("starts of MinIO", len(o.History()), 2),
		lab.Equal("the KES pod", kesPod(o.Tenant).UID, pod.UID), lab.Equal("the Secrets", kesSecretVersions(o.Tenant), versions)))
}
