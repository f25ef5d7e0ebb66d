package status

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// nowhere takes a status and stores nothing.
type nowhere struct{ client.Client }

type nowhereStatus struct{ client.SubResourceWriter }

func (nowhere) Status() client.SubResourceWriter { return nowhereStatus{} }
func (nowhereStatus) Update(context.Context, client.Object, ...client.SubResourceUpdateOption) error {
	return nil
}

func TestFailuresThatLastStall(t *testing.T) {
	quota := fmt.Errorf("apply Service minio: %w", apierrors.NewForbidden(schema.GroupResource{Resource: "services"}, "minio", errors.New("exceeded quota")))
	webhook := apierrors.NewInternalError(errors.New("failed calling webhook"))
	tenant, memory := &v2.Tenant{}, &Memory{}
	for _, pass := range []struct {
		second  int64
		err     error
		restart bool
		want    string
	}{
		{0, quota, false, Retrying},
		{14, quota, false, Retrying},
		{15, nil, false, InEffect},
		{16, quota, false, Retrying},
		{31, quota, false, KeepsFailing},
		{32, quota, true, KeepsFailing},
		{33, nil, false, InEffect},
		{100, webhook, false, Retrying},
		{200, quota, false, Retrying},
		{399, webhook, false, Retrying},
		{400, webhook, false, KeepsFailing},
	} {
		if pass.restart {
			memory = &Memory{}
		}
		report := NewReport(tenant, &events.FakeRecorder{}, memory, time.Unix(pass.second, 0))
		report.Note(logr.NewContext(t.Context(), logr.Discard()), pass.err)
		err := report.Write(t.Context(), nowhere{})
		ready, stalled := meta.FindStatusCondition(tenant.Status.Conditions, v2.ConditionReady), meta.IsStatusConditionTrue(tenant.Status.Conditions, v2.ConditionStalled)
		if err != nil || ready.Reason != pass.want || stalled != (pass.want == KeepsFailing) {
			t.Errorf("at %d s: got %s (%v), want %s", pass.second, ready.Reason, err, pass.want)
		}
		if pass.err != nil && (ready.Message != pass.err.Error() || report.RequeueAfter != ErrorRetry) {
			t.Errorf("at %d s: it says %q, and tries again after %v", pass.second, ready.Message, report.RequeueAfter)
		}
	}
}

// sink counts what the API server would get, by text.
type sink struct {
	events.EventSink
	mu      sync.Mutex
	created map[string]int
}

func (s *sink) Create(_ context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.created[event.Note]++
	return event, nil
}

func (s *sink) Patch(_ context.Context, event *eventsv1.Event, _ []byte) (*eventsv1.Event, error) {
	return event, nil
}

func TestEventsOfOnePassKeepTheirTexts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, scheme := &sink{created: map[string]int{}}, runtime.NewScheme()
		broadcaster := events.NewBroadcaster(got)
		defer broadcaster.Shutdown()
		if err := errors.Join(v2.AddToScheme(scheme), broadcaster.StartRecordingToSinkWithContext(t.Context())); err != nil {
			t.Fatal(err)
		}
		report := NewReport(&v2.Tenant{}, broadcaster.NewRecorder(scheme, "lockstep"), &Memory{}, time.Now())
		for _, bucket := range []string{"a", "b", "c", "a"} {
			report.Events.Normal("BucketCreated", bucket)
		}
		synctest.Wait()
		if fmt.Sprint(got.created) != "map[a:1 b:1 c:1]" {
			t.Error("got", got.created)
		}
	})
}
