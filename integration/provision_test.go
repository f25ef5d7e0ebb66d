//go:build integration

package integration

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func setUserSecret(tn *lab.Tenant, secret, name, password string) {
	tn.T.Helper()
	tn.SetSecret(secret, map[string]string{v2.UserNameKey: name, v2.UserPasswordKey: password})
}

// signsIn lists the buckets as the given user.
func signsIn(tn *lab.Tenant, name, password string) error {
	as := *tn.Setup
	as.User, as.Password = name, password
	_, err := (&lab.Tenant{T: tn.T, Setup: &as}).S3(lab.Service).ListBuckets(context.Background())
	return err
}

// isDenied checks that the user exists with that password, and may not list the buckets.
func isDenied(tn *lab.Tenant, name, password string) error {
	return lab.Equal("the answer to "+name, minio.ToErrorResponse(signsIn(tn, name, password)).Code, "AccessDenied")
}

func hasPolicies(tn *lab.Tenant, name, policies string) error {
	info, err := tn.Admin(lab.Service).GetUserInfo(context.Background(), name)
	return errors.Join(err, lab.Equal("the policies of "+name, info.PolicyName, policies))
}

func hasEvent(tn *lab.Tenant, reason, text string) error {
	found := slices.ContainsFunc(tn.Events(reason), func(e corev1.Event) bool { return strings.Contains(e.Message, text) })
	return lab.Equal("an Event "+reason+" with "+text, found, true)
}

func hasBucket(tn *lab.Tenant, name string) error {
	exists, err := tn.S3(lab.Service).BucketExists(context.Background(), name)
	return errors.Join(err, lab.Equal(name+" exists", exists, true))
}

func TestUsersAndBuckets(t *testing.T) {
	t.Parallel()
	const first, second = `first "pass" $word`, "second-password"
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	tn.Object.Spec.Users = []v2.User{{Name: "alice", Policies: []string{"readwrite"}}}
	tn.Object.Spec.Buckets = []v2.Bucket{{Name: "photos"}, {Name: "ledger", ObjectLock: true}}
	setUserSecret(tn, "alice", "alice\n", first+"\r\n")
	tn.Start()
	before, step := tn.Snapshot(), inOrder(t, tn)

	step("what the status claims exists", func(t *testing.T, tn *lab.Tenant) {
		status := tn.Get().Status
		lock, _, _, _, err := tn.S3(lab.Service).GetObjectLockConfig(t.Context(), "ledger")
		lab.Must(t, errors.Join(err, lab.Equal("object lock", lock, "Enabled"), hasBucket(tn, "photos"), signsIn(tn, "alice", first),
			lab.Equal("provisioned", status.ProvisionedUsers && status.ProvisionedBuckets, true)))
	})

	step("the entry's policies are the user's only ones", func(t *testing.T, tn *lab.Tenant) {
		lab.Must(t, hasPolicies(tn, "alice", "readwrite"))
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Users[0].Policies = []string{"readonly", "diagnostics"} })
		lab.Eventually(t, "both grants have left an Event", func() error {
			return errors.Join(hasPolicies(tn, "alice", "diagnostics,readonly"),
				hasEvent(tn, "PoliciesGranted", "alice the policies readwrite"), hasEvent(tn, "PoliciesGranted", "diagnostics, readonly, and detached readwrite"))
		})
	})

	step("without policies in the entry, a user that was shut out stays so", func(t *testing.T, tn *lab.Tenant) {
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Users[0].Policies = nil })
		tn.WaitReady()
		tn.MC("admin", "policy", "detach", "lab", "diagnostics", "readonly", "--user", "alice")
		setUserSecret(tn, "alice", "alice", "another-password")
		tn.WaitCondition(v2.ConditionUsersReady, `Secret "alice" has no rights`)
		lab.Must(t, errors.Join(hasPolicies(tn, "alice", ""), isDenied(tn, "alice", "another-password")))
	})

	step("a new password applies, and leaves the user's policy", func(t *testing.T, tn *lab.Tenant) {
		tn.MC("admin", "policy", "attach", "lab", "readwrite", "--user", "alice")
		setUserSecret(tn, "alice", "alice", second)
		lab.Eventually(t, "the new password works", func() error { return signsIn(tn, "alice", second) })
		lab.Must(t, errors.Join(hasPolicies(tn, "alice", "readwrite"),
			lab.Equal("the old password", minio.ToErrorResponse(signsIn(tn, "alice", first)).Code, "SignatureDoesNotMatch")))
	})

	step("bad entries are named, and good ones beside them are made", func(t *testing.T, tn *lab.Tenant) {
		tn.Edit(func(tenant *v2.Tenant) {
			tenant.Spec.Users = []v2.User{{Name: "bob"}}
			tenant.Spec.Buckets = []v2.Bucket{{Name: "photos", ObjectLock: true}, {Name: "minio"}, {Name: "later"}}
		})
		tn.WaitCondition(v2.ConditionStalled, `"bob": it does not exist`, `"photos": it exists without object lock`, `"minio": MinIO refuses`)
		lab.Must(t, errors.Join(hasBucket(tn, "later"), lab.Equal("provisionedUsers", tn.Get().Status.ProvisionedUsers, false)))
		setUserSecret(tn, "bob", "bob", first)
		tn.WaitCondition(v2.ConditionUsersReady, `Secret "bob" has no rights`)
		lab.Must(t, errors.Join(hasPolicies(tn, "bob", ""), isDenied(tn, "bob", first)))
	})

	step("users that leave are only disabled, no bucket is deleted, and nothing has restarted", func(t *testing.T, tn *lab.Tenant) {
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Users, tenant.Spec.Buckets = nil, nil })
		tn.WaitReady()
		for _, user := range []string{"alice", "bob"} {
			info, err := tn.Admin(lab.Service).GetUserInfo(t.Context(), user)
			lab.Must(t, errors.Join(err, lab.Equal(user, string(info.Status), "disabled")))
			tn.MC("admin", "user", "enable", "lab", user)
		}
		lab.Must(t, errors.Join(signsIn(tn, "alice", second), isDenied(tn, "bob", first), hasBucket(tn, "ledger"), before.Restarted(0)))
	})
}
