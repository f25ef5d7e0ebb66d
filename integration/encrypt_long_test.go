//go:build integration && long

package integration

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

const (
	kesPod    = "store-kes-0"
	plaintext = "what the drives must never show"
)

func setKESConfig(tn *lab.Tenant, identity string) {
	tn.SetSecret("kes-config", map[string]string{"server-config.yaml": `
address: ":7373"
tls: {key: /tmp/kes/server.key, cert: /tmp/kes/server.crt}
policy:
  minio:
    identities:
    - "` + identity + `"
keystore:
  standin: {secret: lab-master-key}
`})
}

func kesSpec(image string) *v2.KES {
	return &v2.KES{KESSecret: corev1.LocalObjectReference{Name: "kes-config"}, Image: image, Replicas: 1, KeyName: "lab-key"}
}

// writeEncrypted stores one object as it is and one encrypted, and looks for both on the drive.
func writeEncrypted(tn *lab.Tenant) {
	tn.T.Helper()
	ctx, s3 := context.Background(), tn.S3("store-a-0")
	lab.Must(tn.T, s3.MakeBucket(ctx, "vault", minio.MakeBucketOptions{}))
	var claim corev1.PersistentVolumeClaim
	var volume corev1.PersistentVolume
	tn.Read("data0-store-a-0", &claim)
	tn.Read(claim.Spec.VolumeName, &volume)
	for name, sse := range map[string]encrypt.ServerSide{"open": nil, "sealed": encrypt.NewSSE()} {
		_, err := s3.PutObject(ctx, "vault", name, strings.NewReader(plaintext), int64(len(plaintext)), minio.PutObjectOptions{ServerSideEncryption: sse})
		lab.Must(tn.T, err)
		stored, err := os.ReadFile(filepath.Join(volume.Spec.HostPath.Path, "vault", name, "xl.meta"))
		lab.Must(tn.T, errors.Join(err, lab.Equal(name+" is readable on the drive", bytes.Contains(stored, []byte(plaintext)), sse == nil)))
	}
}

func readEncrypted(tn *lab.Tenant) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	object, err := tn.S3("store-a-0").GetObject(ctx, "vault", "sealed", minio.GetObjectOptions{})
	if err != nil {
		return err
	}
	defer object.Close()
	data, err := io.ReadAll(object)
	return errors.Join(err, lab.Equal("the object", string(data), plaintext))
}

// waitNewKES waits until another KES pod than before is ready, and MinIO has found it.
func waitNewKES(tn *lab.Tenant, before *corev1.Pod) {
	tn.T.Helper()
	lab.Eventually(tn.T, "KES has a new pod", func() error {
		pod := tn.Pod(kesPod)
		return lab.Equal("new and ready", pod.UID != before.UID && lab.IsReady(pod), true)
	})
	tn.WaitReady()
	lab.Eventually(tn.T, "the object reads", func() error { return readEncrypted(tn) })
}

func kesHost(tn *lab.Tenant) string { return tn.Object.KESHost("cluster.local") }

func kesServes(tn *lab.Tenant, chain []byte) bool {
	want, err := certutil.ParseCertsPEM(chain)
	lab.Must(tn.T, err)
	// The certificate is compared, not verified. In TLS 1.3 the client is done before KES asks who it is.
	conn, err := tls.Dial("tcp", fmt.Sprintf("%s:%d", kesHost(tn), v2.KESPort), &tls.Config{InsecureSkipVerify: true})
	lab.Must(tn.T, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].Equal(want[0])
}

func TestLongEncryption(t *testing.T) {
	t.Parallel()
	image := lab.LoadStandInKES(t)
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1)).Start()
	step := func(name string, run func(*testing.T, *lab.Tenant)) {
		if !t.Run(name, func(t *testing.T) { run(t, tn.In(t)) }) {
			t.FailNow()
		}
	}

	step("a KES that cannot be made blocks no other change", func(t *testing.T, tn *lab.Tenant) {
		before := tn.Snapshot()
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.KES = kesSpec(image) })
		tn.WaitCondition(v2.ConditionStalled, `Secret "kes-config" does not exist`)
		tn.SetConfig(lab.PublicMetrics)
		lab.Eventually(t, "the change is in effect", func() error { return errors.Join(tn.MetricsAnswer(200), before.Restarted(1)) })
	})

	step("KES comes with one restart, and encrypts", func(t *testing.T, tn *lab.Tenant) {
		before := tn.Snapshot()
		tn.Change(func() { setKESConfig(tn, "${MINIO_KES_IDENTITY}") })
		writeEncrypted(tn)
		lab.Must(t, errors.Join(readEncrypted(tn), before.Restarted(1), tn.Conceals("lab-master-key")))
		lab.Must(t, lab.Equal("pods behind the S3 Service", len(tn.Pods()), 1))
	})

	step("deleted certificates come back with the same identity and no restart", func(t *testing.T, tn *lab.Tenant) {
		before, pod := tn.Snapshot(), tn.Pod(kesPod)
		tn.Delete("store-client-tls", &corev1.Secret{})
		tn.Delete("store-kes-tls", &corev1.Secret{})
		waitNewKES(tn, pod)
		lab.Must(t, errors.Join(before.Restarted(0), lab.Equal("identity", tn.Pod(kesPod).Spec.Containers[0].Env[0], pod.Spec.Containers[0].Env[0])))
	})

	step("a certificate of another CA reaches KES only once the servers trust it", func(t *testing.T, tn *lab.Tenant) {
		before, pod := tn.Snapshot(), tn.Pod(kesPod)
		chain, key, err := certutil.GenerateSelfSignedCertKey(kesHost(tn), nil, nil)
		lab.Must(t, err)
		tn.SetSecret("own", map[string]string{"tls.crt": string(chain), "tls.key": string(key)})
		tn.Annotate(v2.PausedAnnotation, "true")
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.KES.ExternalCertSecret = &v2.CertificateSecret{Name: "own"} })
		tn.WaitCondition(v2.ConditionReconciling, "once the servers have restarted")
		lab.Must(t, errors.Join(readEncrypted(tn), lab.Equal("KES has it", kesServes(tn, chain), false)))
		tn.Annotate(v2.PausedAnnotation, "")
		waitNewKES(tn, pod)
		lab.Must(t, errors.Join(lab.Equal("KES has it", kesServes(tn, chain), true), before.Restarted(2)))
	})

	step("no server restarts while KES is down", func(t *testing.T, tn *lab.Tenant) {
		before, pod := tn.Snapshot(), tn.Pod(kesPod)
		tn.Edit(func(tenant *v2.Tenant) {
			tenant.Spec.KES.Image, tenant.Spec.KES.ImagePullPolicy = "lab.local/absent:1", corev1.PullNever
		})
		tn.WaitCondition(v2.ConditionReconciling, "0 of 1 pods")
		tn.SetConfig()
		tn.WaitCondition(v2.ConditionReconciling, "MinIO cannot start without KES")
		lab.Must(t, errors.Join(before.Restarted(0), tn.MetricsAnswer(200)))
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.KES.Image = image })
		waitNewKES(tn, pod)
		lab.Must(t, errors.Join(tn.MetricsAnswer(403), before.Restarted(1)))
	})

	step("dropping spec.kes takes nothing away", func(t *testing.T, tn *lab.Tenant) {
		before := tn.Snapshot()
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.KES = nil })
		tn.WaitCondition(v2.ConditionStalled, "KESRemoved")
		tn.Read("store-kes-hl-svc", &corev1.Service{})
		lab.Must(t, errors.Join(readEncrypted(tn), before.Restarted(0)))
	})
}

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
	for name, label := range map[string]string{"store-client-tls": v2.TenantLabel + "=store", "store-kes-tls": v2.KESLabel + "=store-kes"} {
		chain, key, err := certutil.GenerateSelfSignedCertKey(kesHost(tn), nil, nil)
		lab.Must(tn.T, err)
		tn.SetSecret(name, map[string]string{"public.crt": string(chain), "private.key": string(key)})
		tn.Kubectl("label", "secret", name, label)
		if parsed, _ := certutil.ParseCertsPEM(chain); name == "store-client-tls" {
			identity = fmt.Sprintf("%x", sha256.Sum256(parsed[0].RawSubjectPublicKeyInfo))
		}
	}
	setKESConfig(tn, identity)
	_, err := lab.Command(fmt.Sprintf(oldKES, image, identity), "kubectl", "create", "--namespace", tn.Namespace, "--field-manager", "minio-operator", "--filename", "-")
	lab.Must(tn.T, err)
	lab.Eventually(tn.T, "the old KES is ready", func() error { return lab.Equal("ready", lab.IsReady(tn.Pod(kesPod)), true) })
}

func TestLongEncryptionWithAnOldKES(t *testing.T) {
	t.Parallel()
	image := lab.LoadStandInKES(t)
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	createOldKES(tn, image)
	secrets := func() string {
		return tn.Kubectl("get", "secret", "store-client-tls", "store-kes-tls", "--output", "jsonpath={.items[*].metadata.resourceVersion}")
	}
	pod, versions := tn.Pod(kesPod), secrets()
	tn.Object.Spec.KES = kesSpec(image)
	tn.Object.Spec.KES.Env = []corev1.EnvVar{{Name: "OLD", Value: "old"}}
	tn.Start()
	writeEncrypted(tn)
	lab.Must(t, errors.Join(readEncrypted(tn), lab.Equal("the KES pod", tn.Pod(kesPod).UID, pod.UID), lab.Equal("the Secrets", secrets(), versions)))

	before := tn.Snapshot()
	tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.KES.Env = nil })
	waitNewKES(tn, pod)
	lab.Must(t, errors.Join(before.Restarted(0), lab.Equal("variables", len(tn.Pod(kesPod).Spec.Containers[0].Env), 1)))

	// Keys in the pod's own file system would go with it.
	pod = tn.Pod(kesPod)
	var config corev1.Secret
	tn.Read("kes-config", &config)
	tn.SetSecret("kes-config", map[string]string{"server-config.yaml": string(config.Data["server-config.yaml"]) + "  fs: {path: ./keys}\n"})
	tn.WaitCondition(v2.ConditionStalled, "KESKeysInPod")
	var set appsv1.StatefulSet
	tn.Read("store-kes", &set)
	lab.Must(t, lab.Equal("the strategy", set.Spec.UpdateStrategy.Type, appsv1.OnDeleteStatefulSetStrategyType))
	lab.Consistently(t, 2*time.Second, "the pod stays", func() error {
		return lab.Equal("ready", lab.IsReady(tn.Pod(kesPod)) && tn.Pod(kesPod).UID == pod.UID, true)
	})
}
