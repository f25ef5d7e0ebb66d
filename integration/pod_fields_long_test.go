//go:build integration && long

package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// podFields has one volume for two mounts, which minio/operator would ignore.
const podFields = `
mountPath: /drives/
subPath: /data
logging: {json: true, anonymous: true, quiet: true}
serviceAccountName: own
priorityClassName: %[2]s
additionalVolumes: [{name: notes, emptyDir: {}}]
additionalVolumeMounts: [{name: notes, mountPath: /notes}, {name: notes, mountPath: /again}]
initContainers:
  - {name: prepare, image: "%[1]s", command: [sh, -c, "echo init > /notes/init; touch /notes/ready /notes/alive"]}
sideCars:
  containers:
    - name: shipper
      image: "%[1]s"
      command: [sh, -c, "cp /notes/init /spool/init && cp /spool/init /scratch/init && cp /scratch/init /notes/sidecar; trap exit TERM; sleep 9999 & wait"]
      volumeMounts: [{name: spool, mountPath: /spool}, {name: scratch, mountPath: /scratch}]
  volumes: [{name: scratch, emptyDir: {}}]
  volumeClaimTemplates:
    - metadata: {name: spool}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  resources: {requests: {memory: 16Mi}}
lifecycle:
  postStart: {exec: {command: [sh, -c, "echo hook > /notes/started; touch /notes/alive"]}}
  preStop: {exec: {command: [sh, -c, "echo hook > /notes/stopped"]}}
startup: {httpGet: {path: /minio/health/live, port: minio-port}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 120}
readiness: {exec: {command: [test, -e, /notes/ready]}, periodSeconds: 1, timeoutSeconds: 5}
liveness: {exec: {command: [test, -e, /notes/alive]}, periodSeconds: 1, timeoutSeconds: 5}
`

func TestLongPodFields(t *testing.T) {
	t.Parallel()
	const pod = "store-a-0"
	tn := lab.NewTenant(t, lab.Pool("a", 1, 2))
	class := metav1.ObjectMeta{Name: tn.Namespace}
	priority, runtime := &schedulingv1.PriorityClass{ObjectMeta: class, Value: 7, PreemptionPolicy: new(corev1.PreemptNever)}, &nodev1.RuntimeClass{ObjectMeta: class, Handler: "runc"}
	lab.Must(t, errors.Join(lab.Client.Create(t.Context(), priority), lab.Client.Create(t.Context(), runtime)))
	t.Cleanup(func() { lab.Run(t, "kubectl", "delete", "priorityclass/"+class.Name, "runtimeclass/"+class.Name) })
	lab.Must(t, yaml.UnmarshalStrict(fmt.Appendf(nil, podFields, lab.MinIOImage, class.Name), &tn.Object.Spec))
	pool := &tn.Object.Spec.Pools[0]
	pool.RuntimeClassName, pool.TerminationGracePeriodSeconds = &class.Name, new(int64(20))
	pool.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1234)), FSGroup: new(int64(1234))}
	tn.Object.Scheduler.Name = "absent"
	tn.Create()
	step := inOrder(t, tn)
	shell := func(tn *lab.Tenant, container, script string) string {
		return strings.Join(strings.Fields(tn.Kubectl("exec", pod, "-c", container, "--", "sh", "-c", script)), " ")
	}

	step("the pod waits for the scheduler that it names", func(t *testing.T, tn *lab.Tenant) {
		tn.WaitCondition(v2.ConditionReconciling, pod+" is not scheduled")
		lab.Must(t, lab.Equal("scheduler", tn.Pod(pod).Spec.SchedulerName, "absent"))
		tn.Edit(func(tenant *v2.Tenant) { tenant.Scheduler.Name = corev1.DefaultSchedulerName })
		tn.WaitReady()
	})

	step("containers, volumes, hooks and classes are in effect", func(t *testing.T, tn *lab.Tenant) {
		spec := tn.Pod(pod).Spec
		tn.Kubectl("get", "pvc", "spool-"+pod)
		lab.Must(t, errors.Join(
			lab.Equal("notes", shell(tn, "minio", "cat /notes/init /again/sidecar /notes/started"), "init init hook"),
			lab.Equal("drives", shell(tn, "minio", "ls -d /drives/*/data/.minio.sys"), "/drives/0/data/.minio.sys /drives/1/data/.minio.sys"),
			lab.Equal("user", shell(tn, "minio", "id -u"), "1234"),
			lab.Equal("flags", strings.Contains(shell(tn, "minio", `cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' ' '`), "--json --anonymous --quiet"), true),
			lab.Equal("MinIO logs in JSON", strings.Contains(tn.Kubectl("logs", pod, "-c", "minio"), `{"level":"INFO"`), true),
			lab.Equal("priority", *spec.Priority, 7),
			lab.Equal("runtime class", *spec.RuntimeClassName, class.Name),
			lab.Equal("account", spec.ServiceAccountName, "own"),
		))
	})

	step("the readiness probe decides", func(t *testing.T, tn *lab.Tenant) {
		before := tn.Snapshot()
		shell(tn, "shipper", "rm /notes/ready")
		lab.Eventually(t, "the pod is not ready", func() error { return lab.Equal("ready", lab.IsReady(tn.Pod(pod)), false) })
		shell(tn, "shipper", "touch /notes/ready")
		tn.WaitReady()
		lab.Must(t, before.Restarted(0))
	})

	step("the liveness probe restarts the container, through its hooks", func(t *testing.T, tn *lab.Tenant) {
		starts := tn.Starts()[pod]
		shell(tn, "shipper", "rm /notes/alive")
		lab.Eventually(t, "MinIO starts again", func() error { return lab.Equal("starts", tn.Starts()[pod], starts+1) })
		tn.WaitReady()
		lab.Must(t, lab.Equal("preStop", shell(tn, "shipper", "cat /notes/stopped"), "hook"))
	})
}

func TestLongOrderedReady(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 3, 2))
	tn.Object.Spec.PodManagementPolicy = "OrderedReady"
	tn.Start()
	pods := tn.PodNames()
	for i, name := range pods[1:] {
		ran, made := tn.Pod(pods[i]).Status.ContainerStatuses[0].State.Running.StartedAt, tn.Pod(name).CreationTimestamp
		lab.Must(t, lab.Equal(name+" was made before its predecessor ran", made.Before(&ran), false))
	}

	// Under the StatefulSet's own OrderedReady, the first pod would now wait for ever.
	before := podsNow(tn)
	// kubectl's own wait can miss the deletion of a pod that is made again at once.
	tn.Kubectl("delete", "pods", "--all", "--wait=false")
	for _, name := range pods {
		lab.Eventually(t, name+" is replaced and ready", func() error {
			pod := tn.Pod(name)
			return lab.Equal("so", pod.UID != before[name] && lab.IsReady(pod), true)
		})
	}
	tn.WaitReady()
}
