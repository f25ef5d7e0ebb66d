package provision

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"
	"k8s.io/apimachinery/pkg/util/sets"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
)

// defaultRegion is what clients are told by servers that have none.
const defaultRegion = "us-east-1"

// ListBuckets lists the buckets that exist. It stalls if root may not.
func ListBuckets(ctx context.Context, server servers.Admin) ([]string, error) {
	existing, err := server.Buckets(ctx)
	switch {
	case isRefusal(err):
		return nil, status.Stall(Refused, "MinIO does not let the root user list the buckets: "+err.Error())
	case err != nil:
		return nil, fmt.Errorf("list the buckets: %w", err)
	}
	return existing, nil
}

// Bucket is one entry of spec.buckets.
type Bucket struct {
	v2.Bucket
	// Fault says what is wrong with the entry, or is "".
	Fault string
	// draining says that a pool is to be drained, which would undo what some settings let clients or MinIO do.
	draining bool
}

// BucketsOf returns the entries of spec.buckets.
func BucketsOf(t *v2.Tenant, draining bool) (buckets []Bucket) {
	first := map[string]v2.BucketSettings{}
	for _, entry := range t.Spec.Buckets {
		b := Bucket{Bucket: entry, draining: draining}
		earlier, repeated := first[b.Name]
		switch e := b.Encryption; {
		case repeated && !reflect.DeepEqual(earlier, b.BucketSettings):
			b.Fault = "an earlier entry gives the same bucket other settings"
		case b.Quota != nil && b.Quota.Sign() < 0:
			b.Fault = "its quota is negative"
		case e != nil && (e.Type == v2.EncryptionKMS) != (e.Key != ""):
			b.Fault = "encryption needs a key if its type is SSE-KMS, and takes none otherwise"
		case slices.ContainsFunc(b.Lifecycle, func(rule v2.LifecycleRule) bool { return rule == v2.LifecycleRule{Prefix: rule.Prefix} }):
			b.Fault = "a rule of its lifecycle expires nothing"
		}
		if !repeated {
			first[b.Name] = b.BucketSettings
		}
		buckets = append(buckets, b)
	}
	return buckets
}

// KeepBuckets creates the buckets that are missing, and gives each the settings that its entry states. It returns the fields that have no effect.
func (k Keeper) KeepBuckets(ctx context.Context, sweep *Sweep[Bucket], buckets []Bucket) (notInEffect []string, _ error) {
	names, err := ListBuckets(ctx, k.Server)
	if err != nil {
		return nil, err
	}
	existing := sets.New(names...)
	name := func(b Bucket) string { return fmt.Sprintf("spec.buckets: %q", b.Name) }
	missing := func(b Bucket) bool { return !existing.Has(b.Name) }
	return sweep.keep(k.Clock, buckets, name, missing, func(b Bucket) (string, error) {
		if b.Fault != "" {
			return "", fault(b.Fault)
		}
		if missing(b) {
			if err := s3utils.CheckValidBucketNameStrict(b.Name); err != nil {
				return "", fault(err.Error())
			}
			if err := k.Server.MakeBucket(ctx, b.Name, b.Region, b.ObjectLock); err != nil {
				return "", err
			}
			existing.Insert(b.Name)
			k.Events.Normal("BucketCreated", "created bucket "+b.Name)
		}
		if err := k.checkLock(ctx, b); err != nil {
			return "", err
		}
		idle, err := k.idleRegion(ctx, b)
		if err != nil {
			return "", err
		}
		return idle, k.keepSettings(ctx, b)
	})
}

func (k Keeper) checkLock(ctx context.Context, b Bucket) error {
	if !b.ObjectLock {
		return nil
	}
	locks, err := k.Server.HasObjectLock(ctx, b.Name)
	if err == nil && !locks {
		return fault("it exists without object lock, which Lockstep sets only on a new bucket; remove objectLock, or name a new bucket")
	}
	return err
}

// idleRegion names the entry's region if the servers have another.
func (k Keeper) idleRegion(ctx context.Context, b Bucket) (string, error) {
	if b.Region == "" {
		return "", nil
	}
	if region, err := k.Server.Region(ctx); err != nil || cmp.Or(region, defaultRegion) == b.Region {
		return "", err
	}
	return "spec.buckets[" + b.Name + "].region", nil
}

// keepSettings writes each setting by itself, so that one which MinIO refuses holds up no other.
func (k Keeper) keepSettings(ctx context.Context, b Bucket) error {
	live, err := k.Server.ReadSettings(ctx, b.Name, b.BucketSettings)
	if err != nil {
		return err
	}
	var faults []string
	unversioned := false
	for _, s := range []struct {
		name    string
		differs bool
		// exposes says that a drain would lose objects under this setting.
		exposes bool
		only    v2.BucketSettings
	}{
		{"versioning", b.Versioning != live.Versioning, b.Versioning == v2.VersioningSuspended, v2.BucketSettings{Versioning: b.Versioning}},
		{"encryption", !reflect.DeepEqual(b.Encryption, live.Encryption), false, v2.BucketSettings{Encryption: b.Encryption}},
		{"quota", b.Quota != nil && b.Quota.Value() != live.Quota.Value(), false, v2.BucketSettings{Quota: b.Quota}},
		{"lifecycle", !slices.Equal(b.Lifecycle, live.Lifecycle), len(b.Lifecycle) > 0, v2.BucketSettings{Lifecycle: b.Lifecycle}},
		{"anonymous", b.Anonymous != live.Anonymous, false, v2.BucketSettings{Anonymous: b.Anonymous}},
	} {
		// Without the versioning that the entry states, an expiry would delete for good what it was meant only to hide.
		if !s.differs || (s.name == "lifecycle" && unversioned) {
			continue
		}
		if s.exposes && b.draining {
			faults = append(faults, "its "+s.name+" is set once no pool is being drained, since the drain would lose objects under it")
			continue
		}
		switch err := k.Server.WriteSettings(ctx, b.Name, s.only); {
		case err == nil:
			k.Events.Normal("BucketConfigured", "set the "+s.name+" of bucket "+b.Name)
		case isRefusal(err):
			faults, unversioned = append(faults, "MinIO refuses its "+s.name+": "+err.Error()), unversioned || s.only.Versioning == v2.VersioningEnabled
		default:
			return err
		}
	}
	if faults != nil {
		return fault(strings.Join(faults, ", and "))
	}
	return nil
}
