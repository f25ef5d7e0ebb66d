package safety

import (
	"testing"
	"time"

	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

// steady is a tenant of four servers with nothing to do, of which nobody has asked MinIO anything yet.
func steady() Facts {
	pool := protocol.Pool{Name: "a", StatefulSet: "a", Servers: 4, Drives: 1, SetSize: 4, Parity: 2}
	ref := &protocol.Ref{Number: 1, ID: "one", Pools: protocol.Pools{pool}}
	f := Facts{Record: protocol.Record{Committed: ref, Proposed: ref, Verified: ref}, Pool: pool, Healed: map[string]Answer{"a": Passed}}
	for _, name := range ref.Pools.Members() {
		f.Pods = append(f.Pods, Pod{Name: name, UID: name, Serving: true, Ready: true, ReadyFor: time.Hour})
	}
	f.Pod, f.Going = f.Pods[0], []volumes.Volume{{Pod: f.Pods[0].Name}}
	return f
}

func TestNothingThatStopsAServerGoesOnWithoutAnAnswerFromMinIO(t *testing.T) {
	for _, d := range []Disruption{Roll, Eviction, Adoption, WholeVolume, FailedVolume} {
		f := steady()
		if objection := d.Objection(f); objection == nil || objection.Verdict != Unsurveyed {
			t.Errorf("%s: before the survey, got %+v", d.Title, objection)
		}
		f.Survey = &servers.Survey{Silent: "no answer"}
		if objection := d.Objection(f); objection == nil || objection.Verdict != Unknown {
			t.Errorf("%s: without an answer, got %+v", d.Title, objection)
		}
	}
}

func TestAPauseStopsEveryDeletionOfLockstepsOwn(t *testing.T) {
	f := steady()
	f.Paused = true
	for _, d := range []Disruption{Roll, UnreadyPod, Repair, Adoption, AdoptionAtOnce, WholeVolume, FailedVolume, LostVolume, Growth, ClaimTemplate} {
		if objection := d.Objection(f); objection == nil || objection.Check != notPaused.Name {
			t.Errorf("%s: got %+v", d.Title, objection)
		}
	}
}

func TestARepairWaitsForNoHealth(t *testing.T) {
	f := steady()
	f.Pods, f.Healed, f.Survey, f.KeysMissing, f.Draining = nil, nil, &servers.Survey{Silent: "no answer"}, "no KES", true
	if objection := Repair.Objection(f); objection != nil {
		t.Errorf("got %+v", objection)
	}
}

func TestAPoolOfWhichNothingIsKnownIsNotHealed(t *testing.T) {
	f := steady()
	f.Healed = nil
	for _, check := range []Check{poolHealed, objectsStayReadable} {
		if check.Ask(f).Verdict == Yes {
			t.Errorf("%s passes", check.Name)
		}
	}
}
