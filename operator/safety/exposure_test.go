package safety

import (
	"reflect"
	"strings"
	"testing"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/protocol"
)

func TestWhatADrainPutsAtRisk(t *testing.T) {
	type risks = map[minio.Loss][]string
	upstream, silo := minio.Build{Day: "2025-01-20"}, minio.Build{Day: "2026-10-18", Silo: true}
	exposed := Exposure{
		Buckets: []servers.Bucket{{Name: "empty", Unversioned: true}, {Name: "logs-1", Unversioned: true}, {Name: "photos", ExpiresVersions: true}},
		Holdings: map[string]minio.Holding{
			"logs-1":           {Any: true, Null: true},
			"photos":           {Any: true, Losses: []minio.Loss{minio.LostExpires, minio.LostTags}},
			minio.SystemBucket: {Any: true, Null: true, Losses: []minio.Loss{minio.StaleCopies}},
		},
		Changes:     map[string][]minio.Loss{"empty": {minio.LostDeletes}, "logs-1": {minio.LostDeletes}},
		OpenUploads: true,
	}
	for name, c := range map[string]struct {
		build              minio.Build
		closed             bool
		writeOnce, mayLose string
		want               risks
	}{
		"an open pool": {build: upstream, want: risks{
			"overwrites": {"empty", "logs-1"}, "deletes": {"logs-1"}, "lifecycle": {"photos"}, "tags": {"photos"}, "expires": {"photos"}, "stale-copies": {".minio.sys"}, "uploads": {"*"},
		}},
		"a closed pool gets no key of an empty bucket": {build: upstream, closed: true, mayLose: "*:deletes *:lifecycle, photos:tags,photos:expires,.minio.sys:stale-copies",
			want: risks{"overwrites": {"logs-1"}}},
		"write-once covers only overwrites and deletes": {build: upstream, writeOnce: "empty, logs-*,photos", mayLose: "photos:lifecycle,photos:expires,.minio.sys:stale-copies,*:uploads",
			want: risks{"tags": {"photos"}}},
		"consent that names something else": {build: upstream, closed: true, writeOnce: "logs,[", mayLose: "photos,photos:*,logs-1:tags,*:stale-copies,*:lifecycle,*:expires,*:deletes",
			want: risks{"overwrites": {"logs-1"}, "tags": {"photos"}, "stale-copies": {".minio.sys"}}},
		"a release with most fixes":      {build: silo, want: risks{"lifecycle": {"photos"}, "expires": {"photos"}, "uploads": {"*"}}},
		"an upload may be of any bucket": {build: silo, mayLose: "*:lifecycle,*:expires,photos:uploads,logs-*:uploads", want: risks{"uploads": {"*"}}},
	} {
		e := exposed
		e.Build, e.Consent = &c.build, ConsentOf(map[string]string{v2.WriteOnceAnnotation: c.writeOnce, v2.DrainMayLoseAnnotation: c.mayLose})
		got := e.Risks(c.closed)
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestTheConsentThatARefusalOffersCoversIt(t *testing.T) {
	e := Exposure{Build: &minio.Build{}, Buckets: []servers.Bucket{{Name: "b", Unversioned: true, ExpiresVersions: true}}, Holdings: map[string]minio.Holding{"b": {Any: true, Losses: minio.Losses}}, OpenUploads: true, RacingTarget: true}
	risks := e.Risks(false)
	message := e.explain(risks)
	if len(risks) != len(minio.Losses) || strings.Contains(message, "()") {
		t.Fatalf("a loss has no way on: %s", message)
	}
	_, offered, _ := strings.Cut(message, v2.DrainMayLoseAnnotation+": ")
	e.Consent = ConsentOf(map[string]string{v2.DrainMayLoseAnnotation: strings.Trim(offered, `"`)})
	left := e.Risks(false)
	if len(left) > 0 {
		t.Errorf("%s leaves %v", offered, left)
	}
}

func TestNoDrainMovesObjectsToWhereAReadDestroysThem(t *testing.T) {
	a, b := protocol.Pool{Name: "a", Servers: 4, SetSize: 16, Parity: 4}, protocol.Pool{Name: "b", Servers: 4, SetSize: 16, Parity: 4}
	upstream, silo := minio.Build{Day: "2025-01-20"}, minio.Build{Day: "2026-10-18", Silo: true}
	for name, c := range map[string]struct {
		drained protocol.Pool
		build   minio.Build
		mayLose string
		want    Verdict
	}{
		"into the second pool": {a, upstream, "*:uploads", Refused},
		"into the first pool":  {b, upstream, "", Yes},
		"with consent":         {a, upstream, "*:reads", Yes},
		"with the fix":         {a, silo, "", Yes},
	} {
		f := Facts{Pool: c.drained, Drain: DrainFacts{Exposure: Exposure{
			Build: &c.build, Buckets: []servers.Bucket{{Name: "photos"}}, Consent: ConsentOf(map[string]string{v2.DrainMayLoseAnnotation: c.mayLose}),
		}}}
		f.RacingPools = minio.RacingPools(protocol.Pools{a, b})
		if got := nothingAtRisk.Ask(f); got.Verdict != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestADrainWaitsForWhatIsUnknown(t *testing.T) {
	for want, drain := range map[Verdict]DrainFacts{
		Unknown: {Settled: true, Exposure: Exposure{Build: &minio.Build{Day: "2025-01-20"}}},
		Refused: {Settled: true, Exposure: Exposure{Build: &minio.Build{Day: "2024-02-06"}, Buckets: []servers.Bucket{}}},
	} {
		got := Drain.Objection(Facts{Drain: drain})
		if got == nil || got.Verdict != want {
			t.Errorf("got %+v, want verdict %d", got, want)
		}
	}
}
