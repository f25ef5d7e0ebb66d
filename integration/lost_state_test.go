//go:build integration

package integration

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

func TestLostState(t *testing.T) {
	t.Parallel()
	underLoad(t, func(tn *lab.Tenant) {
		runTrials(t, tn, trial{fault: deleteRecord, pod: leaderPod, phase: voting}, trial{fault: deleteSecret, pod: leaderPod, phase: applying})
		step(t, tn, "old content under the same UID", testWriteBack)
	})
}

// While the tenant is paused no round can open, so any stop would be the loss's own doing.
func testWriteBack(t *testing.T, tn *lab.Tenant) {
	old, c := takeBackup(tn), configChange(tn)
	c.complete(tn)
	tn.Annotate(v2.PausedAnnotation, "true")
	uid := awaitRecord(tn, "the pause is recorded", func(r protocol.Record) bool { return r.Paused }).UID
	before := tn.Snapshot()

	var live corev1.ConfigMap
	tn.Read(names.Record(tn.Name), &live)
	live.Data = old.record.Data
	lab.Must(t, lab.Client.Update(context.Background(), &live))
	awaitRecord(tn, "a new record takes its place", func(r protocol.Record) bool { return r.UID != uid })
	lab.Consistently(t, 2*time.Second, "the servers keep running", func() error {
		return errors.Join(before.Restarted(0), lab.Equal("servers", len(tn.Servers()), 4))
	})
	tn.Annotate(v2.PausedAnnotation, "")
	c.await(tn)
}
