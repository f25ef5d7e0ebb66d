//go:build integration && long

package integration

import (
	"bytes"
	"context"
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
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

const plaintext = "what the drives must never show"

func kesPod(tn *lab.Tenant) *corev1.Pod { return tn.Pod(tn.Name + "-kes-0") }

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
	ctx, s3 := context.Background(), tn.S3(tn.PodNames()[0])
	lab.Must(tn.T, s3.MakeBucket(ctx, "vault", minio.MakeBucketOptions{}))
	var claims corev1.PersistentVolumeClaimList
	var volume corev1.PersistentVolume
	lab.Must(tn.T, lab.Client.List(ctx, &claims, client.InNamespace(tn.Namespace)))
	tn.Read(claims.Items[0].Spec.VolumeName, &volume)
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
	object, err := tn.S3(tn.PodNames()[0]).GetObject(ctx, "vault", "sealed", minio.GetObjectOptions{})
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
		pod := kesPod(tn)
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
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	lab.Run(t, "kubectl", "label", "namespace", tn.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	step := inOrder(t, tn.Start())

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
		before, pod := tn.Snapshot(), kesPod(tn)
		tn.Delete("store-client-tls", &corev1.Secret{})
		tn.Delete("store-kes-tls", &corev1.Secret{})
		waitNewKES(tn, pod)
		lab.Must(t, errors.Join(before.Restarted(0), lab.Equal("identity", kesPod(tn).Spec.Containers[0].Env[0], pod.Spec.Containers[0].Env[0])))
	})

	step("a certificate of another CA reaches KES only once the servers trust it", func(t *testing.T, tn *lab.Tenant) {
		before, pod := tn.Snapshot(), kesPod(tn)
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

	step("a new identity goes to KES, and then to the servers with one restart", func(t *testing.T, tn *lab.Tenant) {
		before, pod := tn.Snapshot(), kesPod(tn)
		chain, key, err := certutil.GenerateSelfSignedCertKey("minio", nil, nil)
		lab.Must(t, err)
		tn.SetSecret("identity", map[string]string{"tls.crt": string(chain), "tls.key": string(key)})
		tn.Edit(func(tenant *v2.Tenant) {
			tenant.Spec.ExternalClientCertSecret = &v2.CertificateSecret{Name: "identity"}
		})
		waitNewKES(tn, pod)
		lab.Must(t, errors.Join(before.Restarted(1), lab.Equal("the same identity", kesPod(tn).Spec.Containers[0].Env[0] == pod.Spec.Containers[0].Env[0], false)))
	})

	step("no server restarts while KES is down", func(t *testing.T, tn *lab.Tenant) {
		before, pod := tn.Snapshot(), kesPod(tn)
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
