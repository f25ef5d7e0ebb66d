package safety

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
)

// AnyBucket stands for the bucket of an open multipart upload, which the drives do not tell.
const AnyBucket = "*"

// Consent is what a tenant's owner has stated about its buckets. Each entry is a pattern, such as logs-*.
type Consent struct {
	writeOnce []string
	// mayLose has entries of the form bucket:loss.
	mayLose []string
}

// ConsentOf reads the annotations of a Tenant.
func ConsentOf(annotations map[string]string) Consent {
	split := func(list string) []string {
		return strings.FieldsFunc(list, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
	}
	return Consent{writeOnce: split(annotations[v2.WriteOnceAnnotation]), mayLose: split(annotations[v2.DrainMayLoseAnnotation])}
}

// Covers reports whether the owner has ruled the loss out for that bucket, or accepts it.
func (c Consent) Covers(bucket string, loss minio.Loss) bool {
	matches := func(pattern string) bool {
		// A pattern that is malformed matches nothing, and one for buckets does not give MinIO's users and settings away.
		matched, _ := path.Match(pattern, bucket)
		return matched && (bucket != minio.SystemBucket || pattern == bucket)
	}
	if (loss == minio.LostOverwrites || loss == minio.LostDeletes) && slices.ContainsFunc(c.writeOnce, matches) {
		return true
	}
	return slices.ContainsFunc(c.mayLose, func(entry string) bool {
		pattern, named, _ := strings.Cut(entry, ":")
		return named == string(loss) && matches(pattern)
	})
}

// Exposure is what is known of the losses that the drain of one pool could cause.
type Exposure struct {
	Consent Consent
	// Build and Buckets are nil until MinIO has told them. Silent says why it last failed to, or is "".
	Build   *minio.Build
	Buckets []servers.Bucket
	Silent  string
	// Holdings is, by bucket, what has been found in the pool so far.
	Holdings map[string]minio.Holding
	// Changes lists, by bucket, the losses to which clients' recent requests would be open.
	Changes map[string][]minio.Loss
	// OpenUploads says that multipart uploads have lately been open in the pool.
	OpenUploads bool
	// RacingTarget says that the objects may move into one of minio.RacingPools.
	RacingTarget bool
}

func (e Exposure) unknown() string {
	return cmp.Or(e.Silent, "MinIO is being asked for its release and the settings of its buckets")
}

// Matters reports whether this release can cause the loss, and the owner has not named it for that bucket.
func (e Exposure) Matters(bucket string, loss minio.Loss) bool {
	return e.Build.Has(loss) && !e.Consent.Covers(bucket, loss)
}

// Risks lists the buckets that are known to be open to each loss.
func (e Exposure) Risks(closed bool) map[minio.Loss][]string {
	risks := map[minio.Loss][]string{}
	for _, bucket := range slices.Concat(e.Buckets, []servers.Bucket{{Name: minio.SystemBucket}}) {
		held := e.Holdings[bucket.Name]
		for _, loss := range minio.Losses {
			applies := slices.Contains(held.Losses, loss) || (held.Any && slices.Contains(e.Changes[bucket.Name], loss))
			// An open pool may get a key of any bucket. A closed one gets none, so a bucket that is made later is safe.
			switch loss {
			case minio.LostOverwrites:
				applies = bucket.Unversioned && (!closed || held.Null)
			case minio.RacingReads:
				// MinIO never takes its own files for dangling.
				applies = e.RacingTarget && bucket.Name != minio.SystemBucket
			case minio.LostToLifecycle:
				applies = bucket.ExpiresVersions && (!closed || held.Any)
			}
			if applies && e.Matters(bucket.Name, loss) {
				risks[loss] = append(risks[loss], bucket.Name)
			}
		}
	}
	if e.OpenUploads && !closed && e.Matters(AnyBucket, minio.LostUploads) {
		risks[minio.LostUploads] = []string{AnyBucket}
	}
	return risks
}

// lossTexts says what a drain does, and how to avoid it on the same release.
var lossTexts = map[minio.Loss]struct{ does, wayOn string }{
	minio.LostOverwrites: {"put old content back over keys that are overwritten meanwhile",
		"enable versioning, with no excluded prefix, or state with the annotation " + v2.WriteOnceAnnotation + " that a bucket's keys are neither overwritten nor deleted"},
	minio.RacingReads: {"destroy objects that clients read while they move",
		"make the parity exactly half of each erasure set in the other pools, or keep clients from reading until the pool is gone and accept the loss"},
	minio.StaleCopies:     {"bring back an older copy of a key that has since been overwritten or deleted", "copy the objects to a new, versioned bucket and delete the old one"},
	minio.LostDeletes:     {"undo the deletes that clients are sending", "pause them, and the drain goes on a minute after the last"},
	minio.LostLocks:       {"undo the retention or legal holds that clients are setting", "pause that, and the drain goes on a minute later"},
	minio.LostToLifecycle: {"drop versions that are due to expire, where the rule would keep them as noncurrent", "disable the lifecycle rules that expire current versions"},
	minio.LostTags:        {"drop the tags of objects", "save and remove the tags, and set them again afterwards"},
	minio.LostExpires:     {"drop the Expires header of objects", "copy those objects to another place and back afterwards"},
	minio.ChangedETags:    {"change the ETag of multipart objects that are encrypted or compressed", "their content stays, so accept it unless clients keep ETags"},
	minio.LostUploads: {"fail the multipart uploads that are open in the pool, and drop their parts",
		"pause such uploads until the pool is closed, and the drain goes on a minute after the last has ended; MinIO by default drops an abandoned one within 30 hours"},
}

func (e Exposure) explain(risks map[minio.Loss][]string) string {
	var causes, consents, unfixed []string
	fixedIn := ""
	for _, loss := range minio.Losses {
		buckets := risks[loss]
		if buckets == nil {
			continue
		}
		wayOn := lossTexts[loss].wayOn
		if slices.Contains(buckets, minio.SystemBucket) {
			wayOn += "; " + minio.SystemBucket + " holds users and the settings of buckets, which mc admin cluster can export now and import afterwards"
		}
		does := lossTexts[loss].does
		if buckets[0] != AnyBucket {
			does += ", in bucket " + status.List(buckets)
		}
		causes = append(causes, fmt.Sprintf("%s (%s)", does, wayOn))
		if loss.FixedIn() == "" {
			unfixed = append(unfixed, string(loss))
		}
		consents = append(consents, buckets[0]+":"+string(loss))
		fixedIn = max(fixedIn, loss.FixedIn())
	}
	message := fmt.Sprintf("a drain by MinIO of %s would %s. ", cmp.Or(e.Build.Day, "an unknown release"), strings.Join(causes, "; and "))
	if fixedIn != "" {
		message += "The release RELEASE." + fixedIn + " of pgsty/silo, or a later one, has the fix"
		if unfixed != nil {
			message += " for all but " + strings.Join(unfixed, ", ")
		}
		message += ". "
	}
	return message + fmt.Sprintf("To accept a loss, name it with each bucket, as in %s: %q", v2.DrainMayLoseAnnotation, strings.Join(consents, ","))
}
