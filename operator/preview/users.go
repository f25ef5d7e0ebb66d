package preview

import (
	"bytes"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

// secretData takes a Secret that cannot be read for an empty one.
func (d *decision) secretData(ctx context.Context, name string) map[string][]byte {
	var secret corev1.Secret
	_ = d.reader.Get(ctx, client.ObjectKey{Namespace: d.Tenant.Namespace, Name: name}, &secret)
	return secret.Data
}

// grants lists each entry of spec.users with policies, unless the operator has found just that in place.
func (f *forecast) grants(ctx context.Context, before *decision) {
	var grants, bare []string
	for _, user := range f.Tenant.Spec.Users {
		policies := minio.PolicySet(user.Policies)
		listed := slices.ContainsFunc(before.Tenant.Spec.Users, func(was v2.User) bool {
			return was.Name == user.Name && slices.Equal(minio.PolicySet(was.Policies), policies)
		})
		unchanged := listed && bytes.Equal(before.secretData(ctx, user.Name)[v2.UserNameKey], f.secretData(ctx, user.Name)[v2.UserNameKey])
		switch {
		case unchanged && before.Tenant.Status.ProvisionedUsers:
		case len(policies) > 0:
			grants = append(grants, "the user in Secret "+user.Name+" ("+strings.Join(policies, ", ")+")")
		default:
			bare = append(bare, user.Name)
		}
	}
	f.add(Grant, "these users get these policies, and lose any others", grants)
	if bare != nil {
		f.Notes = append(f.Notes, "spec.users names no policies for "+status.List(bare)+": a new user gets no rights, and an existing one keeps those that it has")
	}
}
