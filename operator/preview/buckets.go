package preview

import (
	"fmt"
	"slices"
	"strings"

	"lockstep.local/lockstep/operator/addons/provision"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// buckets marks the settings that have MinIO delete objects, or let anyone at them.
func (f *forecast) buckets(before *decision) {
	was := map[string]v2.Bucket{}
	if f.committed != nil {
		for _, b := range before.Tenant.Spec.Buckets {
			was[b.Name] = b
		}
	}
	var expiring, opened []string
	for _, b := range provision.BucketsOf(f.Tenant, false) {
		if b.Fault != "" {
			f.refuseEntry("spec.buckets", b.Name, b.Fault)
			continue
		}
		old := was[b.Name]
		for _, rule := range b.Lifecycle {
			// A rule that only hid objects deletes them once versioning is suspended.
			if !slices.Contains(old.Lifecycle, rule) || (b.Versioning == v2.VersioningSuspended && old.Versioning != b.Versioning) {
				expiring = append(expiring, describeRule(b.Name, rule))
			}
		}
		if b.Anonymous != old.Anonymous && b.Anonymous != "" && b.Anonymous != v2.AnonymousNone {
			opened = append(opened, fmt.Sprintf("%s (%s)", b.Name, b.Anonymous))
		}
		delete(was, b.Name)
		f.leftAlone(old, b.Bucket)
	}
	for _, old := range before.Tenant.Spec.Buckets {
		if _, gone := was[old.Name]; gone {
			f.leftAlone(old, v2.Bucket{})
		}
	}
	f.add(ExpireObjects, "DESTRUCTIVE: MinIO DELETES all that these rules match, also what is stored already", expiring)
	f.add(Grant, "anyone gets this access to these buckets, without keys", opened)
}

// leftAlone tells of a setting whose removal the owner may take for its end.
func (f *forecast) leftAlone(was, is v2.Bucket) {
	if len(was.Lifecycle) > 0 && is.Lifecycle == nil {
		f.Notes = append(f.Notes, "bucket "+was.Name+" keeps its lifecycle rules, which go on deleting; to end them, state lifecycle: []")
	}
	if was.Anonymous != "" && was.Anonymous != v2.AnonymousNone && is.Anonymous == "" {
		f.Notes = append(f.Notes, "bucket "+was.Name+" stays open to anyone; to close it, state anonymous: none")
	}
}

func describeRule(bucket string, rule v2.LifecycleRule) string {
	var what []string
	if rule.ExpirationDays > 0 {
		what = append(what, fmt.Sprintf("objects after %d days", rule.ExpirationDays))
	}
	if rule.NoncurrentExpirationDays > 0 {
		what = append(what, fmt.Sprintf("former versions after %d days", rule.NoncurrentExpirationDays))
	}
	if rule.KeepNoncurrentVersions > 0 {
		what = append(what, fmt.Sprintf("former versions beyond the last %d", rule.KeepNoncurrentVersions))
	}
	if rule.ExpireDeleteMarkers {
		what = append(what, "delete markers that hide nothing")
	}
	return fmt.Sprintf("%s/%s* (%s)", bucket, rule.Prefix, strings.Join(what, ", "))
}
