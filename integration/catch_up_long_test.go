//go:build integration && long

package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	corev1 "k8s.io/api/core/v1"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/tags"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/catchup"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

const minioUser = 1000

// storeMany adds objects of a day ago to a bucket, a thousand to a folder. To upload
// them would take an hour, so it copies the files of one, which do not hold its name.
func storeMany(tn *lab.Tenant, drives []string, bucket string, from, to int) {
	t := tn.T
	t.Helper()
	if from == 0 {
		lab.Must(t, tn.S3(lab.Service).MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}))
		_, err := tn.S3(lab.Service).PutObject(t.Context(), bucket, "model", strings.NewReader("content"), 7, minio.PutObjectOptions{})
		lab.Must(t, err)
	}
	var copies errgroup.Group
	for _, drive := range drives {
		copies.Go(func() error {
			model, err := os.ReadFile(filepath.Join(drive, bucket, "model", "xl.meta"))
			for i := from; i < to && err == nil; i++ {
				file := filepath.Join(drive, bucket, fmt.Sprint(i/1000, "/", i), "xl.meta")
				err = errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, model, 0o644), os.Chtimes(file, time.Time{}, time.Now().AddDate(0, 0, -1)))
				for _, name := range []string{file, filepath.Dir(file), filepath.Dir(filepath.Dir(file))} {
					err = errors.Join(err, os.Chown(name, minioUser, minioUser))
				}
			}
			return err
		})
	}
	lab.Must(t, copies.Wait())
	_, err := tn.S3(lab.Service).StatObject(t.Context(), bucket, fmt.Sprint((to-1)/1000, "/", to-1), minio.StatObjectOptions{})
	lab.Must(t, err)
}

func tenantOnDisk(b *testing.B) (tn *lab.Tenant, drives []string) {
	tn = lab.NewTenant(b, lab.Pool("a", 4, 1))
	for server := range 4 {
		drives = append(drives, tn.VolumeOnDisk(fmt.Sprint("data0-store-a-", server)))
	}
	return tn.Start(), drives
}

// BenchmarkRollBySize rolls one tenant under load with ever more objects on disk. docs/performance.md describes the method.
func BenchmarkRollBySize(b *testing.B) {
	tn, drives := tenantOnDisk(b)
	stored, took := 0, map[int]time.Duration{}
	for _, objects := range []int{10_000, 100_000} {
		storeMany(tn, drives, "many", stored, objects)
		stored = objects
		load, before, began := tn.StartLoad(), podsNow(tn), time.Now()
		tn.Edit(func(t *v2.Tenant) { t.Spec.Pools[0].Annotations = map[string]string{"objects": strconv.Itoa(objects)} })
		awaitRoll(tn, before)
		took[objects] = time.Since(began)
		load.Finish()
		said, _ := catchup.StatusOf(tn.Pod("store-a-1").Annotations)
		b.Logf("%d objects: the roll took %.1f s; after its last pod, one agent checked %d objects and healed %d", objects, took[objects].Seconds(), said.Checked, said.Healed)
	}
	b.ReportMetric(took[100_000].Seconds()/took[10_000].Seconds(), "100k/10k")
}

func TestLongAnAuditOutlivesTheOperatorAndAFrozenServer(t *testing.T) {
	tn := lab.NewTenant(t, lab.Pool("a", 4, 1))
	tn.Config = append(tn.Config, "MINIO_STORAGE_CLASS_RRS=EC:0")
	tn.Start()
	var drives []string
	for server := range 4 {
		drives = append(drives, tn.VolumeDir(fmt.Sprint("data0-store-a-", server)))
	}
	storeMany(tn, drives, "first", 0, 3000)
	storeMany(tn, drives, "second", 0, 12_000)
	// Those copies were made behind MinIO's back, so the audit of the first boot must not speak for them.
	state := tn.Kubectl("get", "configmap", "store-lockstep-heal", "-o", `jsonpath={.data.heal\.json}`)
	patch, err := json.Marshal(corev1.ConfigMap{Data: map[string]string{"heal.json": strings.ReplaceAll(state, `"covered":true`, `"covered":true,"expired":true`)}})
	lab.Must(t, err)
	tn.Kubectl("patch", "configmap", "store-lockstep-heal", "--type=merge", "-p", string(patch))
	count, claim := regexp.MustCompile(`RestCanRebuild.*\((\d+) so far`), tn.Claims()["data0-store-a-3"]
	// reach fails the test if the count in status falls below least on its way to that number.
	reach := func(least, number int) (n int) {
		lab.Eventually(t, fmt.Sprint("the audit has come to ", number), func() error {
			found := count.FindStringSubmatch(meta.FindStatusCondition(tn.Get().Status.Conditions, v2.ConditionReady).Message)
			if found == nil {
				return errors.New("no audit is shown")
			}
			if n, _ = strconv.Atoi(found[1]); n < least {
				t.Fatalf("the audit is back at %d, from %d", n, least)
			}
			return lab.Equal("far enough", n >= number, true)
		})
		return n
	}
	tn.Kubectl("annotate", "pvc", claim.Name, "lockstep/replace=true")
	n := reach(0, 4000)
	start := lab.StopOperator(t)
	start()
	reach(3000, n+1500)
	thaw := tn.Freeze("store-a-1", lab.MinIOBinary)
	lab.Consistently(t, 11*time.Second, "the PVC stays", func() error { return lab.Equal("UID", tn.Claims()[claim.Name].UID, claim.UID) })
	thaw()

	// An object with no shard to spare, in a bucket that the audit has passed, must still keep the volume.
	_, err = tn.S3(lab.Service).PutObject(t.Context(), "first", "late", strings.NewReader("content"), 7, minio.PutObjectOptions{StorageClass: "REDUCED_REDUNDANCY"})
	lab.Must(t, err)
	reach(3000, 10_000)
	tn.WaitCondition(v2.ConditionStalled, "RestCanRebuild", "cannot be shown to rebuild")
	lab.Must(t, lab.Equal("UID", tn.Claims()[claim.Name].UID, claim.UID))
}

// MinIO can be asked to heal an object only by a name that a URL leaves as it is.
func TestLongOddKeysCatchUp(t *testing.T) {
	t.Parallel()
	const bucket = "odd"
	tn := lab.NewTenant(t, lab.Pool("a", 3, 1)).Start()
	keys := []string{"with space", "é/ü", "100%", "a?b#c", "glob[*]", "folder/", "plain", "plain/below", "deep/er/still", strings.Repeat("long/", 150) + "key"}
	put := func(ctx context.Context, pod, suffix, tag string) {
		for _, key := range keys {
			_, err := tn.S3(pod).PutObject(ctx, bucket+suffix, key, strings.NewReader(""), 0, minio.PutObjectOptions{UserTags: map[string]string{"tag": tag}})
			lab.Must(t, err)
		}
	}
	lab.Must(t, tn.S3(lab.Service).MakeBucket(t.Context(), bucket+"-tagged", minio.MakeBucketOptions{}))
	put(t.Context(), lab.Service, "-tagged", "old")

	admit := takeAway(tn, "store-a-0", byEviction)
	lab.Must(t, tn.S3("store-a-1").MakeBucket(t.Context(), bucket+"-new", minio.MakeBucketOptions{}))
	put(t.Context(), "store-a-1", "-new", "new")
	newTags, err := tags.MapToObjectTags(map[string]string{"tag": "new"})
	lab.Must(t, err)
	for _, key := range keys {
		lab.Must(t, tn.S3("store-a-1").PutObjectTagging(t.Context(), bucket+"-tagged", key, newTags, minio.PutObjectTaggingOptions{}))
	}
	admit()

	takeAway(tn, "store-a-1", byEviction)
	for _, suffix := range []string{"-new", "-tagged"} {
		for _, key := range keys {
			got, err := tn.S3("store-a-0").GetObjectTagging(t.Context(), bucket+suffix, key, minio.GetObjectTaggingOptions{})
			if err != nil || got.ToMap()["tag"] != "new" {
				t.Errorf("%.20s in %s: %v, %v", key, bucket+suffix, got, err)
			}
		}
	}
}

// MinIO fills a new drive from a listing, which never shows "a/b" beside an object "a".
func TestLongAnUnlistedObjectMovesToNewVolumes(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 3, 1)).Start()
	s3 := tn.S3(lab.Service)
	lab.Must(t, s3.MakeBucket(t.Context(), "nested", minio.MakeBucketOptions{}))
	for _, key := range []string{"a/b", "a"} {
		_, err := s3.PutObject(t.Context(), "nested", key, strings.NewReader(key), int64(len(key)), minio.PutObjectOptions{})
		lab.Must(t, err)
	}
	for server := range 3 {
		lab.Must(t, os.Chtimes(filepath.Join(tn.VolumeDir(fmt.Sprint("data0-store-a-", server)), "nested/a/b/xl.meta"), time.Time{}, time.Now().AddDate(0, 0, -1)))
	}
	for _, claim := range []string{"data0-store-a-2", "data0-store-a-1"} {
		healed := len(tn.Events("VolumeHealed"))
		tn.Kubectl("annotate", "pvc", claim, "lockstep/replace=true")
		lab.Eventually(t, claim+" is replaced", func() error { return lab.Equal("healed", len(tn.Events("VolumeHealed")), healed+1) })
	}
	tn.WaitReady()
	_, err := s3.StatObject(t.Context(), "nested", "a/b", minio.StatObjectOptions{})
	lab.Must(t, err)
}
