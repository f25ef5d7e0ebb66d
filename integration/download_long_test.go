//go:build integration && long

package integration

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"testing"

	"github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

// It has the machine to itself, since an agent takes a MinIO that is too starved to answer for an idle one.
func TestLongADownloadMeetsARestart(t *testing.T) {
	const bucket, key = "downloads", "large"
	tn := lab.NewTenant(t, fourServers()).Start()
	tn.WaitAllDrivesSeen()
	// The sockets hold far less than this, so MinIO is still sending while the client does not read.
	content := make([]byte, 64<<20)
	_, _ = rand.Read(content)
	s3 := tn.S3(leaderPod)
	lab.Must(t, s3.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}))
	_, err := s3.PutObject(t.Context(), bucket, key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
	lab.Must(t, err)

	begin := func(tn *lab.Tenant, waitSeconds int32) (finish func() ([]byte, error)) {
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Restart = &v2.Restart{WaitForRequestsSeconds: &waitSeconds} })
		object, err := s3.GetObject(tn.T.Context(), bucket, key, minio.GetObjectOptions{})
		lab.Must(tn.T, err)
		var got bytes.Buffer
		_, err = io.CopyN(&got, object, 1<<10)
		lab.Must(tn.T, err)
		return func() ([]byte, error) {
			_, err := got.ReadFrom(object)
			return got.Bytes(), errors.Join(err, object.Close())
		}
	}

	t.Run("the restart waits for it as long as the owner allows", func(t *testing.T) {
		tn := tn.In(t)
		finish, before, c := begin(tn, 600), tn.Snapshot(), configChange(tn)
		c.edit()
		lab.Eventually(t, "all have loaded the next MinIO", func() error { return lab.Equal("waiting", len(tn.WaitingAhead()), 4) })
		lab.Consistently(t, 2*protocol.DefaultCalmWait, "nothing restarts", func() error { return before.Restarted(0) })
		got, err := finish()
		lab.Must(t, errors.Join(err, lab.Equal("the download is whole", bytes.Equal(got, content), true)))
		c.await(tn)
	})

	t.Run("one that outlasts the wait ends in an error, and never looks whole", func(t *testing.T) {
		tn := tn.In(t)
		finish := begin(tn, 0)
		configChange(tn).complete(tn)
		got, err := finish()
		t.Logf("the download ended after %d bytes with: %v", len(got), err)
		lab.Must(t, errors.Join(lab.Equal("the download failed", err != nil, true), lab.Equal("what arrived is right", bytes.HasPrefix(content, got), true)))
	})
}
