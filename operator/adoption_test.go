package operator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/adopt"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestAnOldTenantIsLeftAlone(t *testing.T) {
	t.Parallel()
	for asked, text := range map[string]string{"": "leaves this tenant alone", "false": "leaves this tenant alone", adopt.CheckOnly: "every check passes"} {
		o := newOldWorld(t, pool("a", 4, 1))
		o.annotate(v2.AdoptAnnotation, asked)
		o.until(v2.ConditionStalled, "NotAdopted", text)
		want(o.world, "writes, with that of the conditions", o.writes, 1)
		want(o.world, "the state", o.tenant().Status.CurrentState, v2.StateInitialized)
	}
}

func TestAFailedCheckChangesNothing(t *testing.T) {
	t.Parallel()
	spec := func(edit func(*v2.TenantSpec)) func(*oldWorld) {
		return func(o *oldWorld) { o.edit(func(t *v2.Tenant) { edit(&t.Spec) }) }
	}
	for text, fault := range map[string]func(*oldWorld){
		"check OldOperatorStopped: minio/operator still holds": func(o *oldWorld) { o.oldOperator = true },
		`its entry must have the name "a"`:                     spec(func(s *v2.TenantSpec) { s.Pools[0].Name = "" }),
		"pool c has no StatefulSet":                            spec(func(s *v2.TenantSpec) { s.Pools = append(s.Pools, pool("c", 4, 1)) }),
		`has no claim template "data0"`:                        spec(func(s *v2.TenantSpec) { s.Pools[0].VolumeClaimTemplate.Name = "data" }),
		"set spec.mountPath back":                              spec(func(s *v2.TenantSpec) { s.MountPath = "/data" }),
		"/export/data http://t-b":                              spec(func(s *v2.TenantSpec) { s.SubPath = "data" }),
		`the spec gives "http://t-b`:                           spec(func(s *v2.TenantSpec) { slices.Reverse(s.Pools) }),
		"change TLS only after adoption":                       spec(func(s *v2.TenantSpec) { s.RequestAutoCert = nil }),
		"runs as user 1000, but the spec asks for user 7": spec(func(s *v2.TenantSpec) {
			s.Pools[0].ContainerSecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(7))}
		}),
		"Service minio does not exist":      func(o *oldWorld) { o.must(o.api.Delete(t.Context(), &corev1.Service{ObjectMeta: named("minio")})) },
		"check Configuration":               func(o *oldWorld) { o.setConfig("no equals sign") },
		"refuses the root credentials":      func(o *oldWorld) { o.password = "the-former-one" },
		"run with MINIO_KMS_SECRET_KEY":     func(o *oldWorld) { o.env["MINIO_KMS_SECRET_KEY"] = minio.Redacted },
		"differ in MINIO_BROWSER":           func(o *oldWorld) { o.odd = "MINIO_BROWSER" },
		"sees 7 of 8 drives":                func(o *oldWorld) { o.unseen = 1 },
		"the decommission of pool":          func(o *oldWorld) { o.drain = minio.DrainRunning },
		"would get 2025-01-20T14-49-07Z":    func(o *oldWorld) { o.version = "2025-04-08T15:41:24Z" },
		"gives other erasure sets than the": func(o *oldWorld) { o.env[minio.EnvSetDriveCount] = "2" },
	} {
		t.Run(text, func(t *testing.T) {
			o := newOldWorld(t, pool("a", 4, 1), pool("b", 4, 1))
			fault(o)
			o.annotate(v2.AdoptAnnotation, adopt.Consent)
			o.until(v2.ConditionStalled, "nothing was changed", text)
			want(o.world, "writes, with that of the conditions", o.writes, 1)
		})
	}
}

func TestAdoptionStartsFromWhatRuns(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 4, 1))
	o.env["MINIO_BROWSER"], o.env["MINIO_SITE_NAME"] = "off", "old"
	o.setConfig("export MINIO_SITE_NAME=new\nexport MINIO_REGION=x\n")
	o.adopt()
	o.until(adopt.Condition, "MINIO_BROWSER is removed, MINIO_REGION is added, MINIO_SITE_NAME changes")

	want(o.world, "the order", o.deleted, []string{"t-a-3", "t-a-2", "t-a-1", "t-a-0"})
	want(o.world, "restarts", len(o.commits), 1)
	want(o.world, "what runs now", []string{o.commits[0].Getenv("MINIO_SITE_NAME"), o.commits[0].Getenv("MINIO_PORT")}, []string{"new", ""})
	want(o.world, "a warning", slices.Contains(o.events, "RunningDiffers"), true)

	var set appsv1.StatefulSet
	var svc corev1.Service
	var role rbacv1.Role
	o.exists("t-a", &set)
	o.exists("minio", &svc)
	o.exists("t-role", &role)
	want(o.world, "containers", len(set.Spec.Template.Spec.Containers), 1)
	want(o.world, "the inherited annotation", set.Spec.Template.Annotations["policy"], "from-the-tenant")
	want(o.world, "the revision", set.Spec.Template.Annotations["min.io/revision"], "3")
	want(o.world, "the selector", svc.Spec.Selector, map[string]string{v2.TenantLabel: tenantName})
	want(o.world, "pods may read Secrets", readsSecrets(role), false)

	o.edit(func(t *v2.Tenant) {
		t.Spec.PoolsMetadata = &v2.Metadata{Annotations: map[string]string{"policy": "shared"}}
	})
	o.tick()
	o.exists("t-a", &set)
	want(o.world, "the annotation under poolsMetadata", set.Spec.Template.Annotations["policy"], "shared")
}

func TestAPoolOfThreeKeepsQuorumAndIsHealedBetweenPods(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 3, 2))
	o.healing.idle = true
	o.annotate(v2.AdoptAnnotation, adopt.Consent)
	o.until(v2.ConditionReconciling, "pod t-a-1 is next, held by check ObjectsStayReadable")
	o.healing.idle = false
	o.adopt()
	want(o.world, "the order", o.deleted, []string{"t-a-2", "t-a-1", "t-a-0"})
}

func TestATenantWithoutSpareQuorumPausesOnce(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 2, 2), pool("b", 2, 2))
	o.stuck = []string{"t-b-1"}
	o.setConfig("export MINIO_SITE_NAME=new\n")
	o.annotate(v2.AdoptAnnotation, adopt.Consent)
	o.until(v2.ConditionReconciling, "pod t-b-1 goes ahead", "is not scheduled")
	want(o.world, "deleted while the first new pod cannot start", o.deleted, []string{"t-b-1"})
	o.stuck = nil
	o.must(o.api.Delete(t.Context(), &corev1.Pod{ObjectMeta: named("t-b-1")}))
	o.adopt()
	want(o.world, "starts", len(o.commits), 1)
	want(o.world, "the edit", o.commits[0].Getenv("MINIO_SITE_NAME"), "new")
}

func TestAFatalEditGoesBackToWhatRan(t *testing.T) {
	t.Parallel()
	for _, p := range []v2.Pool{pool("a", 1, 1), pool("a", 4, 1)} {
		o := newOldWorld(t, p)
		o.setConfig("export " + fatalSetting + "=malformed\n")
		o.annotate(v2.AdoptAnnotation, adopt.Consent)
		o.until(v2.ConditionStalled, "The tenant is back on generation 1")
		want(o.world, "the setting", o.minio.running.Getenv(fatalSetting), "")
	}
}

func TestBlockedGossipDoesNotKeepAnAdoptedTenantDown(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 2, 2))
	o.silent = true
	o.annotate(v2.AdoptAnnotation, adopt.Consent)
	o.until(adopt.Condition)
	want(o.world, "rounds, and the committed generation", []uint64{uint64(len(o.commits)), o.record().Committed.Number}, []uint64{0, 1})
}

func TestNewRootCredentialsWaitForApproval(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 1, 1))
	o.password = "'hunter2hunter2'"
	o.setConfig("export MINIO_ROOT_USER=root\nexport MINIO_ROOT_PASSWORD='hunter2hunter2'\n")
	o.annotate(v2.AdoptAnnotation, adopt.Consent)
	o.until(v2.ConditionChangePending, "AwaitingApproval")
	want(o.world, "the password that runs", o.minio.running.Getenv("MINIO_ROOT_PASSWORD"), o.password)
	o.annotate(v2.ApproveAnnotation, o.tenant().Status.Config.ProposedID)
	o.until(v2.ConditionReady)
	want(o.world, "the password that runs", o.minio.running.Getenv("MINIO_ROOT_PASSWORD"), "hunter2hunter2")
}

func TestAWrongHiddenValueStopsAtOnePod(t *testing.T) {
	t.Parallel()
	const name = "MINIO_NOTIFY_REDIS_PASSWORD"
	o := newOldWorld(t, pool("a", 4, 1))
	o.env[name], o.hidden[name] = minio.Redacted, "former"
	o.setConfig("export " + name + "=edited\n")
	o.annotate(v2.AdoptAnnotation, adopt.Consent)
	o.until(v2.ConditionReconciling, "pod t-a-3 does not take writes yet")
	o.tick()
	o.tick()
	want(o.world, "deleted", o.deleted, []string{"t-a-3"})
	o.setConfig("export " + name + "=former\n")
	o.adopt()
}

func TestAdoptionYieldsToTheOldOperator(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 4, 1))
	var old, set appsv1.StatefulSet
	o.exists("t-a", &old)
	o.annotate(v2.AdoptAnnotation, adopt.Consent)
	o.until(v2.ConditionReconciling, "3 of 4 pods")
	o.exists("t-a", &set)
	set.Spec.Template = old.Spec.Template
	o.must(o.api.Update(t.Context(), &set))
	o.until(v2.ConditionStalled, "has taken back StatefulSet t-a")
	var svc corev1.Service
	o.exists("minio", &svc)
	want(o.world, "the selector", slices.Collect(maps.Keys(svc.Spec.Selector)), []string{v2.TenantLabel})
	o.writes = 0
	o.tick()
	want(o.world, "writes", o.writes, 0)
}

// adoptWithDeath has the operator die after that write, and reports whether there were so many.
func adoptWithDeath(t *testing.T, p v2.Pool, write int) bool {
	o := newOldWorld(t, p)
	o.dieAfter = write
	o.adopt()
	want(o.world, fmt.Sprint("deletions and starts, after a death at write ", write), []int{len(o.deleted), len(o.commits)}, []int{int(p.Servers), 1})
	return o.writes > write
}

func TestAdoptionResumes(t *testing.T) {
	t.Parallel()
	// The long test dies after every write. This stride reaches every phase.
	write := 1
	for adoptWithDeath(t, pool("a", 4, 1), write) {
		write += 5
	}
	want(&world{t: t}, "the operator died in each pod's turn", write > 22, true)
}

func TestCredentialsOfTheOtherSpellingAreKept(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 1, 1))
	delete(o.env, "MINIO_ROOT_USER")
	delete(o.env, "MINIO_ROOT_PASSWORD")
	o.env["MINIO_ACCESS_KEY"], o.env["MINIO_SECRET_KEY"] = minio.Redacted, minio.Redacted
	o.adopt()
	want(o.world, "the first password", o.commits[0].Getenv("MINIO_ROOT_PASSWORD"), o.password)
}

func TestADeletedStatefulSetComesBackOnlyOnItsVolumes(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 1, 1))
	o.stuck = []string{"t-a-0"}
	o.annotate(v2.AdoptAnnotation, adopt.Consent)
	o.until(v2.ConditionReconciling, "every old pod is gone")
	o.must(o.api.Delete(t.Context(), &appsv1.StatefulSet{ObjectMeta: named("t-a")}))
	o.edit(func(t *v2.Tenant) { t.Spec.Pools[0].VolumeClaimTemplate.Name = "data" })
	o.until(v2.ConditionStalled, "there is no PVC data0-t-a-0")
	o.stuck = nil
	o.edit(func(t *v2.Tenant) { t.Spec.Pools[0].VolumeClaimTemplate.Name = "" })
	o.adopt()
}

func TestAMinIOThatRanAsRootKeepsItsUser(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 1, 1))
	var set appsv1.StatefulSet
	o.exists("t-a", &set)
	set.Spec.Template.Spec.SecurityContext = nil
	o.must(o.api.Update(t.Context(), &set))
	o.adopt()
	o.now = o.now.Add(time.Hour)
	o.tick()
	o.exists("t-a", &set)
	pod := set.Spec.Template.Spec
	want(o.world, "the users", []*int64{pod.SecurityContext.RunAsUser, pod.Containers[0].SecurityContext.RunAsUser}, []*int64{nil, nil})
}

func readsSecrets(role rbacv1.Role) bool {
	return slices.ContainsFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return strings.Join(r.Resources, "") == "secrets" })
}

func TestAdoptionDeletesNoPodWhileKESIsDown(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 4, 1))
	o.annotate(v2.AdoptAnnotation, adopt.Consent)
	o.until(v2.ConditionReconciling, "replacing pod t-a-3")
	o.edit(func(t *v2.Tenant) { t.Spec.KES = &v2.KES{} })
	o.until(v2.ConditionReconciling, "held by check KeysAvailable")
	o.tick()
	o.tick()
	want(o.world, "deleted pods", o.deleted, nil)
}

// The world fails the test if a pod that has an agent goes without the record's hold.
func TestAdoptionRepairsUnderTheHoldAndNotWhilePaused(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 4, 1))
	o.stuck = []string{"t-a-3"}
	o.annotate(v2.AdoptAnnotation, adopt.Consent)
	o.until(v2.ConditionReconciling, "pod t-a-3 is not scheduled")
	var set appsv1.StatefulSet
	o.exists("t-a", &set)
	set.Status.UpdateRevision = "another"
	o.must(o.api.Status().Update(t.Context(), &set))
	o.annotate(v2.PausedAnnotation, "true")
	o.until(v2.ConditionReconciling, "pod t-a-3 is next, held by check NotPaused")
	o.annotate(v2.PausedAnnotation, "false")
	o.until(v2.ConditionReconciling, "replacing pod t-a-3, which is not ready")
	o.stuck = nil
	o.tick()
	want(o.world, "the hold", o.record().Replacing, nil)
}
