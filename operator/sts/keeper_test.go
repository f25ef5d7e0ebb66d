package sts

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/api/sts/v1beta1"
)

func (f *fixture) keeper() *keeper {
	k := newKeeper(f.exchange, func() error { return nil })
	f.t.Cleanup(k.queue.ShutDown)
	return k
}

func (f *fixture) login(account string) fakeSession {
	f.t.Helper()
	expect(f.t, "the login of "+account, f.ask("/sts/ns", token(account), "", 0), "")
	return f.minio.last()
}

func (f *fixture) unbind(name string) {
	must(f.t, f.client.Delete(f.t.Context(), &v1beta1.PolicyBinding{ObjectMeta: f.named("ns", name)}))
}

func (f *fixture) edit(name string, change func(*v1beta1.PolicyBindingSpec)) {
	var b v1beta1.PolicyBinding
	must(f.t, f.client.Get(f.t.Context(), client.ObjectKey{Namespace: "ns", Name: name}, &b))
	change(&b.Spec)
	b.Generation++
	must(f.t, f.client.Update(f.t.Context(), &b))
}

// has checks a session's rights after one visit of an operator that has just started.
func (f *fixture) has(what string, s fakeSession, want string) {
	f.t.Helper()
	_, err := f.keeper().visit(f.t.Context(), "ns", true)
	must(f.t, err)
	if got := f.minio.rights(s); got != want {
		f.t.Errorf("%s: the session has %q, want %q", what, got, want)
	}
}

func (f *fixture) takeEvents() (all string) {
	for len(f.events.Events) > 0 {
		all += <-f.events.Events + "\n"
	}
	return all
}

func TestCredentialsFollowTheirBindings(t *testing.T) {
	f := newFixture(t)
	f.bind("other", "", "read")
	first, others := f.login("app"), f.login("other")
	expect(t, "the grant", f.takeEvents(), "WorkloadGranted system:serviceaccount:apps:app gets read")
	f.has("no change", first, "read")
	expect(t, "events without a change", f.takeEvents(), "")

	f.bind("app-more", "", "readwrite")
	f.has("a further binding", first, "read readwrite")
	second := f.login("app")
	f.unbind("app-more")
	f.has("without it again", second, "read")

	f.edit("app", func(spec *v1beta1.PolicyBindingSpec) { spec.Policies = []string{"read", "absent"} })
	f.has("a policy that is missing", first, "")
	f.edit("app", func(spec *v1beta1.PolicyBindingSpec) { spec.Policies = []string{"deny", "read"} })
	f.has("other policies", first, "deny read")

	f.unbind("app")
	f.bind("app", "", "read")
	third := f.login("app")
	f.has("a binding that was made anew", first, "")
	f.has("its own credentials", third, "read")
	expect(t, "the revocation", f.takeEvents(), "WorkloadRevoked removed the user "+first.parent)

	f.edit("app", func(spec *v1beta1.PolicyBindingSpec) { spec.Application.ServiceAccount = "successor" })
	f.has("a binding that names another account", third, "")
	f.has("another account's", others, "read")
	f.unbind("app")
	f.unbind("other")
	f.minio.loading = true
	f.has("the last binding, on a server that is starting", others, "")
}

func TestOnlyOurOwnParentsAreRemoved(t *testing.T) {
	f := newFixture(t)
	session := f.login("app")
	strangers := []string{"alice", "lockstep-sts", minio.ParentPrefix + shortHash("a replicated site") + ".apps.app.0"}
	for _, name := range strangers {
		f.minio.users[name] = minio.User{Exists: true}
	}
	f.unbind("app")
	f.has("no binding", session, "")
	left, _ := f.minio.UserNames(t.Context())
	if fmt.Sprint(left) != fmt.Sprint(strangers) {
		t.Errorf("the users that are left: %v", left)
	}
}

func TestAParentIsKept(t *testing.T) {
	f := newFixture(t)
	parent := f.login("app").parent
	f.minio.passwords[parent] = "from the former root password"
	f.login("app")
	f.minio.users[parent] = minio.User{Exists: true, Disabled: true}
	expect(t, "a disabled parent", f.ask("/sts/ns", token("app"), "", 0), "is disabled")

	odd := &v1beta1.PolicyBinding{Spec: v1beta1.PolicyBindingSpec{Application: v1beta1.Application{Namespace: "a=/, ä", ServiceAccount: strings.Repeat("x", 253)}}}
	if name := parentName("p.", odd); len(name) > 128 || strings.ContainsAny(name, "=/, ä") {
		t.Errorf("MinIO takes no user %q", name)
	}
}

func TestLastingSessionsOfRootAreReported(t *testing.T) {
	f := newFixture(t)
	session := f.login("app")
	f.takeEvents()
	f.minio.rootEnds = []time.Time{time.Now().Add(consoleSession)}
	f.has("a login to the console", session, "read")
	expect(t, "its events", f.takeEvents(), "")
	f.minio.rootEnds = append(f.minio.rootEnds, time.Date(2999, 1, 2, 0, 0, 0, 0, time.UTC))
	f.has("a session from before the upgrade", session, "read")
	expect(t, "its events", f.takeEvents(), "LastingRootSessions temporary credentials of the root user (1 or more) last until 2999-01-02")
}

func TestTheLeaderRevokesWhileOtherTenantsHang(t *testing.T) {
	f := newFixture(t)
	for i := range 20 {
		f.addTenant(fmt.Sprint("hanging", i), "t", "").hangs = true
	}
	f.bind("other", "", "read")
	whileDown, later := f.login("app"), f.login("other")
	f.unbind("app")

	ctx, stop := context.WithCancel(t.Context())
	var leader wait.Group
	defer leader.Wait()
	defer stop()
	k := f.keeper()
	leader.Start(func() { _ = k.run(ctx) })
	// This is shorter than a hanging call, and than any poll.
	revoked := func(s fakeSession) error {
		return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, retryPoll-time.Second, true, func(context.Context) (bool, error) { return f.minio.rights(s) == "", nil })
	}
	must(t, revoked(whileDown))
	expect(t, "the other's", f.minio.rights(later), "read")
	f.unbind("other")
	must(t, revoked(later))
}

func TestARevocationIsRepeatedAfterRequestsInFlight(t *testing.T) {
	f := newFixture(t)
	session, k := f.login("app"), f.keeper()
	parent := f.minio.users[session.parent]
	f.unbind("app")
	k.schedule("ns", 0, time.Hour)
	k.handle(t.Context(), "ns")
	f.minio.users[session.parent] = parent
	k.due["ns"] = k.due["ns"].Add(-time.Hour)
	f.minio.stuck = true
	k.handle(t.Context(), "ns")
	f.minio.stuck = false
	k.handle(t.Context(), "ns")
	expect(t, "a parent that a late request put back", f.minio.rights(session), "")
	if len(k.due) > 0 {
		t.Error("the namespace stays due")
	}
}
