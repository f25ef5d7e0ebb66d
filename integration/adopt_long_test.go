//go:build integration && long

package integration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// asV6 changes the objects by what v6 did otherwise: it copied the Tenant's
// metadata to the pods, named no ports, and made disruption budgets.
func (o *oldTenant) asV6() *oldTenant {
	o.Object.Labels, o.Object.Annotations["example.com/policy"], o.Object.Spec.PoolsMetadata = map[string]string{"team": "a"}, "tenant", nil
	for _, set := range o.sets {
		for _, meta := range []*metav1.ObjectMeta{&set.ObjectMeta, &set.Spec.Template.ObjectMeta} {
			maps.Copy(meta.Labels, o.Object.Labels)
			for key, value := range o.Object.Annotations {
				metav1.SetMetaDataAnnotation(meta, key, value)
			}
		}
		for i := range set.Spec.Template.Spec.Containers[0].Ports {
			set.Spec.Template.Spec.Containers[0].Ports[i].Name = ""
		}
		pool := map[string]string{v2.TenantLabel: o.Name, v2.PoolLabel: set.Labels[v2.PoolLabel]}
		o.others = append(o.others, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: set.Name, Labels: pool},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: pool}, MinAvailable: new(intstr.FromInt32(*set.Spec.Replicas/2 + 1))},
		})
	}
	return o
}

// asV5 goes further back: the variables were the container's, valueFrom worked,
// the sidecar had no probe, and the headless Service hid unready pods.
func (o *oldTenant) asV5() *oldTenant {
	o.asV6()
	o.SetSecret("extra", map[string]string{"password": "from-a-secret"})
	fromSecret := corev1.EnvVar{Name: "MINIO_NOTIFY_REDIS_PASSWORD_SPARE", ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "extra"}, Key: "password"},
	}}
	o.Object.Spec.Env = append(o.Object.Spec.Env, fromSecret)
	o.Object.Status.SyncVersion, o.services["s3-hl"].Spec.PublishNotReadyAddresses = "v5.0.0", false
	env, file := []corev1.EnvVar{fromSecret, {Name: "MINIO_OPERATOR_VERSION", Value: "5.0.15"}}, o.ConfigEnv(o.Config...)
	for _, match := range regexp.MustCompile(`export (\w+)="(.*)"`).FindAllStringSubmatch(o.file, -1) {
		if match[1] == "MINIO_ARGS" {
			file += match[0] + "\n"
		} else if !strings.Contains(file, match[1]+"=") {
			env = append(env, corev1.EnvVar{Name: match[1], Value: match[2]})
		}
	}
	o.file = file
	for _, set := range o.sets {
		pod := &set.Spec.Template.Spec
		pod.Containers[0].Env, pod.Containers[0].SecurityContext, pod.Containers[1].ReadinessProbe = append(pod.Containers[0].Env, env...), &corev1.SecurityContext{}, nil
	}
	return o
}

// adoptUnderLoad calls adopt while a client writes, and checks what holds for every adoption.
func (o *oldTenant) adoptUnderLoad(mayBeDown, starts int, adopt func()) {
	o.T.Helper()
	o.T.Log(o.waitChecked())
	identity, load := o.identity(), o.StartLoad()
	before := len(o.History())
	adopt()
	mostDown := o.waitAdopted()
	o.WaitAllDrivesSeen()
	load.Finish()
	if mayBeDown == 1 {
		// The one pause follows the last pod's replacement.
		adopted := o.WaitCondition("Adopted").LastTransitionTime
		if failed := load.Since(time.Time{}).Failed(); len(failed) > 0 && failed[0].Sent.Before(adopted.Time) {
			o.T.Errorf("a request failed while the pods were replaced: %v", failed[0].Err)
		}
	}
	var role rbacv1.Role
	o.Read("s3-role", &role)
	lab.Must(o.T, errors.Join(
		lab.Equal("the objects", o.identity(), identity),
		lab.Equal(fmt.Sprint(mostDown, " pods were down at once, which is too many"), mostDown > mayBeDown, false),
		lab.Equal("starts of MinIO", len(o.History())-before, starts*o.servers()),
		lab.Equal("pods may still read Secrets", strings.Contains(fmt.Sprint(role.Rules), "secrets"), false),
		lab.Equal("syncVersion", o.Get().Status.SyncVersion, "v6.0.0"),
	))
}

func (o *oldTenant) consent() { o.Annotate(v2.AdoptAnnotation, "true") }

func TestLongAdoptV7(t *testing.T) {
	t.Parallel()
	o := readOldTenant(t, "plain").start()
	// minio/operator restarts nothing for this, so the servers run without it.
	o.SetConfig("export " + lab.PublicMetrics)
	lab.Must(t, o.MetricsAnswer(http.StatusForbidden))
	o.adoptUnderLoad(1, 2, o.consent)
	o.WaitCondition("Adopted", "MINIO_PROMETHEUS_AUTH_TYPE is added")
	lab.Must(t, errors.Join(o.MetricsAnswer(http.StatusOK), lab.Equal("warnings", len(o.Events("RunningDiffers")), 1)))
}

func TestLongAdoptV7WithTLSAndTwoPools(t *testing.T) {
	t.Parallel()
	o := readOldTenant(t, "tls-two-pools").start()
	// No pool has write quorum without one of its pods, so the one pause is their replacement.
	o.adoptUnderLoad(4, 1, o.consent)
	lab.Must(t, lab.Equal("the label from poolsMetadata", o.Pod("s3-b-1").Labels["team"], "a"))
}

func TestLongAdoptThreeServersWithBucketDNS(t *testing.T) {
	t.Parallel()
	o := readOldTenant(t, "tls-two-pools").shrink(3).withBucketDNS().hurry().start()
	o.adoptUnderLoad(1, 2, func() {
		o.consent()
		o.WaitCondition(v2.ConditionReconciling, "pod s3-a-1 is next, held by check ObjectsStayReadable")
		// Like its old peers, the new server asks the sidecar's address before it makes a bucket.
		lab.Must(t, o.S3Via("s3-a-2").MakeBucket(t.Context(), "meanwhile", minio.MakeBucketOptions{}))
	})
	lab.Must(t, lab.Equal("the bucket's Service", liveService(o.Tenant, "meanwhile").Spec.Type, corev1.ServiceTypeExternalName))
}

// withBucketDNS has the shell that stands in for the sidecar answer MinIO's webhook too.
func (o *oldTenant) withBucketDNS() *oldTenant {
	o.Object.Spec.Features = &v2.Features{BucketDNS: true}
	o.file += fmt.Sprintf("export MINIO_DOMAIN=\"%[1]s.svc.cluster.local\"\n"+
		"export MINIO_DNS_WEBHOOK_ENDPOINT=\"http://127.0.0.1:4222/webhook/v1/bucketsrv/%[1]s/s3\"\n", o.Namespace)
	script := &o.sets[0].Spec.Template.Spec.Containers[1].Command[2]
	*script = `nc -ll -p 4222 -e sh -c 'printf "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n"; cat >/dev/null' & ` + *script
	return o
}

func TestLongAdoptV5(t *testing.T) {
	t.Parallel()
	o := readOldTenant(t, "plain").asV5().hurry().start()
	// An edit that was never applied, and with which MinIO does not start.
	o.SetConfig("export MINIO_KMS_SECRET_KEY=malformed")
	identity, load := o.identity(), o.StartLoad()
	o.consent()
	lab.Within(t, 4*time.Minute, "the edit has failed its trial", func() error {
		return lab.HasCondition(o.Get(), v2.ConditionStalled, "TrialFailed", "invalid secret key format")
	})
	skipTrial(o.Tenant)
	o.WaitCondition(v2.ConditionStalled, "The tenant is back on generation 1")
	o.WaitAllDrivesSeen()
	load.Finish()
	o.Change(func() { o.SetConfig() })
	lab.Must(t, errors.Join(lab.Equal("the objects", o.identity(), identity),
		lab.Equal("the value from a Secret", o.Servers()["s3-p1-0"].Env["MINIO_NOTIFY_REDIS_PASSWORD_SPARE"], "from-a-secret")))
}

// oldOperatorWrites tries, under that operator's account, a write that it makes in every pass.
func (o *oldTenant) oldOperatorWrites() error {
	_, err := lab.Command("", "kubectl", "--namespace", o.Namespace, "--as", "system:serviceaccount:"+o.Namespace+":minio-operator",
		"patch", "statefulset", o.sets[0].Name, "--dry-run=server", "--patch", `{"spec":{"updateStrategy":{"type":"RollingUpdate"}}}`)
	return err
}

func TestLongAdoptV6AndGoBack(t *testing.T) {
	t.Parallel()
	o := readOldTenant(t, "tls-two-pools").shrink(4).asV6().hurry().start()
	o.Kubectl("create", "deployment", "minio-operator", "--image", "lab.local/pause:1", "--replicas", "0")
	t.Cleanup(func() { o.Kubectl("delete", "deployment", "minio-operator") })
	o.Kubectl("create", "rolebinding", "minio-operator", "--clusterrole", "cluster-admin", "--serviceaccount", o.Namespace+":minio-operator")
	guide := migrationGuide{t, []string{"NS=" + o.Namespace, "TENANT=" + o.Name, "OLD_NS=" + o.Namespace}}
	lab.Eventually(t, "minio/operator may write to a tenant that is its own", o.oldOperatorWrites)

	guide.run("Check a tenant")
	o.adoptUnderLoad(1, 2, func() { guide.run("Adopt it") })
	if err := o.oldOperatorWrites(); err == nil || !strings.Contains(err.Error(), "Lockstep keeps the Tenant") {
		t.Errorf("a write of minio/operator's to the adopted tenant: got %v", err)
	}
	pod := o.Pod("s3-a-0")
	lab.Must(t, errors.Join(lab.Equal("the label", pod.Labels["team"], "a"), lab.Equal("the annotation", pod.Annotations["example.com/policy"], "tenant")))

	// Paused, the templates show the precedence without a roll.
	o.Annotate(v2.PausedAnnotation, "true")
	for _, layer := range []struct {
		want string
		edit func(*v2.TenantSpec)
	}{
		{"shared", func(s *v2.TenantSpec) {
			s.PoolsMetadata = &v2.Metadata{Annotations: map[string]string{"example.com/policy": "shared"}}
		}},
		{"pool", func(s *v2.TenantSpec) { s.Pools[0].Annotations = map[string]string{"example.com/policy": "pool"} }},
	} {
		o.Edit(func(tenant *v2.Tenant) { layer.edit(&tenant.Spec) })
		lab.Eventually(t, "the template has the annotation", func() error {
			var set appsv1.StatefulSet
			o.Read("s3-a", &set)
			return lab.Equal("the annotation", set.Spec.Template.Annotations["example.com/policy"], layer.want)
		})
	}

	data := o.NewLoad()
	lab.Must(t, data.Fill(context.Background(), 8))
	identity := o.identity()
	o.ExpectOldServers()
	guide.run("Release the tenant")
	lab.Eventually(t, "minio/operator may write again", o.oldOperatorWrites)
	o.takeBack()
	guide.run("Restart it and clean up")
	o.waitServes()
	data.Finish()
	o.WaitCondition(v2.ConditionStalled, "minio/operator made StatefulSet s3-a")
	lab.Must(t, errors.Join(o.oldOperatorWrites(), lab.Equal("the objects", o.identity(), identity),
		lab.Equal("Lockstep has left something", strings.Contains(o.Kubectl("get", "configmaps,secrets,pdb,pvc", "--output", "jsonpath={..metadata.name} {..metadata.annotations}"), "lockstep"), false)))
}

// takeBack does what minio/operator does when it finds a Role and a template that are not its own.
func (o *oldTenant) takeBack() {
	role := &rbacv1.Role{}
	o.Read(o.role.Name, role)
	role.Rules = o.role.Rules
	lab.Must(o.T, lab.Client.Update(context.Background(), role, asOldOperator))
	for _, old := range o.sets {
		set := &appsv1.StatefulSet{}
		o.Read(old.Name, set)
		patch := client.MergeFrom(set.DeepCopy())
		set.Spec.Template, set.Spec.UpdateStrategy = old.Spec.Template, old.Spec.UpdateStrategy
		lab.Must(o.T, lab.Client.Patch(context.Background(), set, patch, asOldOperator))
	}
}

func TestLongAdoptionSurvivesTheOperator(t *testing.T) {
	lab.Serial(t)
	o := readOldTenant(t, "plain").hurry().start()
	o.adoptUnderLoad(1, 2, func() {
		o.consent()
		o.WaitCondition(v2.ConditionReconciling, "3 of 4 pods")
		lab.KillOperator(t)
	})
}
