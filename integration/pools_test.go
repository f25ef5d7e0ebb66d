//go:build integration

package integration

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/minio/madmin-go/v3"
	"github.com/minio/minio-go/v7"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

// This file holds what the tests of adding and removing pools share.

func appendPools(tn *lab.Tenant, pools ...v2.Pool) {
	tn.T.Helper()
	tn.Edit(func(t *v2.Tenant) { t.Spec.Pools = append(t.Spec.Pools, pools...) })
}

func deletePoolEntry(tn *lab.Tenant, name string) {
	tn.T.Helper()
	tn.Edit(func(t *v2.Tenant) {
		t.Spec.Pools = slices.DeleteFunc(t.Spec.Pools, func(p v2.Pool) bool { return p.Name == name })
	})
}

func setDecommission(tn *lab.Tenant, name string, on bool) {
	tn.T.Helper()
	tn.Edit(func(t *v2.Tenant) {
		t.Spec.Pools[slices.IndexFunc(t.Spec.Pools, func(p v2.Pool) bool { return p.Name == name })].Decommission = on
	})
}

// serversList checks that every pod of the named pools, and no other, runs MinIO with just those pools in that order.
func serversList(tn *lab.Tenant, pools ...string) error {
	servers := tn.Servers()
	members := tn.Record().Committed.Pools.Members()
	if len(servers) != len(members) {
		return fmt.Errorf("%d servers run, want %v", len(servers), members)
	}
	for _, pod := range members {
		args := strings.Fields(servers[pod].Env["MINIO_ARGS"])
		// A lone server's argument is a bare path.
		names := func(arg, pool string) bool {
			return len(members) == 1 || strings.Contains(arg, "//"+tn.Name+"-"+pool+"-")
		}
		if !slices.EqualFunc(args, pools, names) || !slices.ContainsFunc(pools, func(pool string) bool { return strings.HasPrefix(pod, tn.Name+"-"+pool+"-") }) {
			return fmt.Errorf("%s runs %v, want the pools %v", pod, args, pools)
		}
	}
	return nil
}

// startedOnceSince checks how often the pods that are still members have started MinIO.
func startedOnceSince(tn *lab.Tenant, before map[string]int) (err error) {
	now := tn.Starts()
	for _, pod := range tn.Record().Committed.Pools.Members() {
		err = errors.Join(err, lab.Equal(pod+" started MinIO", now[pod]-before[pod], 1))
	}
	return err
}

func statefulSetGone(tn *lab.Tenant, pool string) error {
	if err := lab.Client.Get(context.Background(), tn.Key(tn.Name+"-"+pool), &appsv1.StatefulSet{}); !apierrors.IsNotFound(err) {
		return errors.Join(fmt.Errorf("pool %s has a StatefulSet", pool), err)
	}
	return nil
}

// waitPoolGone waits until the pool's StatefulSet and pods are gone, and checks that its first PVC is not.
func waitPoolGone(tn *lab.Tenant, pool string) {
	tn.T.Helper()
	lab.Eventually(tn.T, "pool "+pool+" is gone", func() error {
		left := slices.ContainsFunc(tn.PodNames(), func(pod string) bool { return strings.HasPrefix(pod, tn.Name+"-"+pool+"-") })
		return errors.Join(statefulSetGone(tn, pool), lab.Equal("pods are left", left, false))
	})
	var claim corev1.PersistentVolumeClaim
	tn.Read("data0-"+tn.Name+"-"+pool+"-0", &claim)
	lab.Must(tn.T, lab.Equal("the PVC is being deleted", claim.DeletionTimestamp != nil, false))
	tn.WaitReady()
}

func waitDrain(tn *lab.Tenant, pool string, want v2.DrainState) (drain v2.DrainStatus) {
	tn.T.Helper()
	lab.Eventually(tn.T, fmt.Sprintf("the drain of pool %s is %s", pool, want), func() error {
		drain = v2.DrainStatus{}
		for _, s := range tn.Get().Status.Pools {
			if s.Name == pool && s.Drain != nil {
				drain = *s.Drain
			}
		}
		return lab.Equal("its state", drain.State, want)
	})
	return drain
}

// drainable is a load that a drain can carry, once allowDrain has been called.
var drainable = load.Drainable

// anyUpload gives up the multipart uploads of a load, which always has some open.
const anyUpload = "*:uploads"

func allowDrain(tn *lab.Tenant) {
	tn.T.Helper()
	tn.Annotate(v2.DrainMayLoseAnnotation, anyUpload)
	tn.Annotate(v2.WriteOnceAnnotation, string(load.WriteOnce)+","+blobBucket)
}

func waitRefused(tn *lab.Tenant, texts ...string) {
	tn.T.Helper()
	tn.WaitCondition(v2.ConditionStalled, append(texts, status.DrainUnsafe)...)
}

// waitForUploads waits until a pool is closed, and its drain waits for nothing but the uploads of that pod.
func waitForUploads(tn *lab.Tenant, pod string) {
	tn.T.Helper()
	tn.WaitCondition(v2.ConditionReconciling, "UploadsHaveLanded", pod)
}

// minioDrain returns what the pool's first server says of its drain.
func minioDrain(tn *lab.Tenant, pool string) (argument string, drain madmin.PoolDecommissionInfo) {
	tn.T.Helper()
	listed, err := tn.Admin(tn.Name + "-" + pool + "-0").ListPoolsStatus(context.Background())
	lab.Must(tn.T, err)
	state := listed[slices.IndexFunc(listed, func(s madmin.PoolStatus) bool { return strings.Contains(s.CmdLine, "//"+tn.Name+"-"+pool+"-") })]
	return state.CmdLine, *state.Decommission
}

func poolIsOpen(tn *lab.Tenant, pool string) error {
	_, drain := minioDrain(tn, pool)
	return lab.Equal("a drain of pool "+pool+" was started", !drain.StartTime.IsZero() || drain.Canceled || drain.Failed, false)
}

func standardParity(tn *lab.Tenant) int {
	tn.T.Helper()
	info, err := tn.Admin(tn.Record().Committed.Pools.Members()[0]).StorageInfo(context.Background())
	lab.Must(tn.T, err)
	return info.Backend.StandardSCParity
}

// blobs are objects of a bucket of their own, with what they should hold.
type blobs struct {
	tn   *lab.Tenant
	data map[string][]byte
}

const blobBucket = "blobs"

func newBlobs(tn *lab.Tenant) blobs {
	tn.T.Helper()
	lab.Must(tn.T, tn.S3(lab.Service).MakeBucket(context.Background(), blobBucket, minio.MakeBucketOptions{}))
	return blobs{tn, map[string][]byte{}}
}

func (b blobs) make(name string, size int) []byte {
	b.data[name] = bytes.Repeat([]byte(rand.Text()), size/26)
	return b.data[name]
}

var inOnePart = minio.PutObjectOptions{DisableMultipart: true, DisableContentSha256: true}

func (b blobs) put(name string, size int) {
	b.tn.T.Helper()
	data := b.make(name, size)
	_, err := b.tn.S3(lab.Service).PutObject(context.Background(), blobBucket, name, bytes.NewReader(data), int64(len(data)), inOnePart)
	lab.Must(b.tn.T, err)
}

// beginUploads sends half of each of n objects to a pod. finish sends the rest.
func (b blobs) beginUploads(pod string, n int) (finish func()) {
	b.tn.T.Helper()
	s3, resume, results := b.tn.S3(pod), make(chan struct{}), make(chan error, n)
	var begun sync.WaitGroup
	for range n {
		name := fmt.Sprint("slow-", len(b.data))
		data := b.make(name, 1<<20)
		body, sender := io.Pipe()
		begun.Add(1)
		go func() {
			_, err := sender.Write(data[:len(data)/2])
			begun.Done()
			if <-resume; err == nil {
				_, err = sender.Write(data[len(data)/2:])
			}
			sender.CloseWithError(err)
		}()
		go func() {
			_, err := s3.PutObject(context.Background(), blobBucket, name, body, int64(len(data)), inOnePart)
			body.CloseWithError(err)
			results <- err
		}()
	}
	begun.Wait()
	return func() {
		close(resume)
		for range n {
			lab.Must(b.tn.T, <-results)
		}
	}
}

func (b blobs) verify() {
	b.tn.T.Helper()
	for name, want := range b.data {
		object, err := b.tn.S3(lab.Service).GetObject(context.Background(), blobBucket, name, minio.GetObjectOptions{})
		lab.Must(b.tn.T, err)
		if got, err := io.ReadAll(object); err != nil || !bytes.Equal(got, want) {
			b.tn.T.Errorf("object %s reads back as %d bytes of %d: %v", name, len(got), len(want), err)
		}
	}
}
