package preview

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/addons/provision"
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

// disabled lists the users that would leave the list, also for another name in the same Secret.
func (f *forecast) disabled(ctx context.Context, before *decision) {
	staying := map[string]bool{}
	for _, user := range f.Tenant.Spec.Users {
		staying[string(f.secretData(ctx, user.Name)[v2.UserNameKey])] = true
	}
	var leaving []string
	for _, user := range before.Tenant.Spec.Users {
		if name := string(before.secretData(ctx, user.Name)[v2.UserNameKey]); name != "" && !staying[name] {
			leaving = append(leaving, "the user that Secret "+user.Name+" names now")
		}
	}
	f.add(DisableUsers, "these users are disabled, and their keys stop working", leaving)
}

// policies lists each policy that would be written, since that changes the rights of all who have it.
func (f *forecast) policies(ctx context.Context, before *decision) {
	read := func(d *decision) []provision.Policy {
		var configMaps provision.Objects[corev1.ConfigMap, *corev1.ConfigMap]
		policies, err := provision.ReadPolicies(ctx, configMaps.Begin(d.reader, d.Tenant.Namespace, nil), d.Tenant)
		if err != nil {
			f.Notes = append(f.Notes, "spec.policies cannot be judged: "+err.Error())
		}
		return policies
	}
	was := read(before)
	var written []string
	for _, policy := range read(f.decision) {
		switch {
		case policy.Fault != "":
			f.refuseEntry("spec.policies", policy.Name, policy.Fault)
		case f.committed == nil || !slices.Contains(was, policy):
			written = append(written, policy.Name)
		}
	}
	f.add(Grant, "these policies are written, which changes the rights of all who have them", written)
}

func (f *forecast) refuseEntry(list, name, fault string) {
	f.Effects = slices.Insert(f.Effects, 0, Effect{Kind: Refusal, Reason: provision.Refused, Message: fmt.Sprintf("%s: %q: %s", list, name, fault)})
}
