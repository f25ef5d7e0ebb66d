package minio

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/minio/madmin-go/v3"

	"lockstep.local/lockstep/protocol"
)

func result(index int64, detail string, states ...string) madmin.HealResultItem {
	item := madmin.HealResultItem{ResultIndex: index, Type: madmin.HealItemObject, Detail: detail, DataBlocks: 2}
	for _, state := range states {
		item.After.Drives = append(item.After.Drives, madmin.HealDriveInfo{State: state})
	}
	return item
}

func TestWhatAHealResultProves(t *testing.T) {
	for name, c := range map[string]struct {
		item madmin.HealResultItem
		// Of the first drive.
		lost, lacking int64
	}{
		"whole":                   {result(1, "", "ok", "ok", "ok"), 0, 0},
		"another shard is absent": {result(1, "", "ok", "offline", "ok"), 1, 0},
		"its own is absent":       {result(1, "all drives had write errors", "missing", "ok", "ok"), 0, 1},
		"deleted meanwhile":       {result(1, "Version not found: b/o(null)", "missing", "missing", "missing"), 0, 0},
		"ok without a quorum":     {result(1, "Storage resources are insufficient", "ok", "ok", "ok"), 1, 1},
	} {
		run := HealRun{Found: Audit{Spreads: map[Spread]int64{}}}
		run.add(c.item)
		if a := run.Found; a.Lost(1) != c.lost || a.Lacking(0) != c.lacking {
			t.Errorf("%s: %d lost and %d lacking", name, a.Lost(1), a.Lacking(0))
		}
	}
}

func TestOnlyAHealThatRanToItsEndCounts(t *testing.T) {
	first, third := []madmin.HealResultItem{result(1, "", "ok", "ok")}, []madmin.HealResultItem{result(3, "", "ok", "ok")}
	now := time.Now()
	running, forgotten := madmin.HealTaskStatus{Summary: "running", StartTime: now, Items: first}, madmin.HealTaskStatus{Summary: "finished"}
	finished := madmin.HealTaskStatus{Summary: "finished", StartTime: now}
	for name, answers := range map[string][]madmin.HealTaskStatus{
		"":                     {running, finished, finished},
		"the server restarted": {running, forgotten},
		"someone stopped it":   {running, finished, forgotten},
		"it gave up":           {running, {Summary: "stopped", StartTime: now}},
		"a result is missing":  {running, {Summary: "finished", StartTime: now, Items: third}, finished},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !r.URL.Query().Has("clientToken") {
					_ = json.NewEncoder(w).Encode(madmin.HealStartSuccess{ClientToken: "token"})
					return
				}
				_ = json.NewEncoder(w).Encode(answers[0])
				answers = answers[1:]
			}))
			defer server.Close()
			client, err := NewClient(server.Listener.Addr().String(), "", protocol.Content{Pools: make(protocol.Pools, 1)})
			if err != nil {
				t.Fatal(err)
			}
			run, err := client.StartHeal(t.Context(), HealTarget{Bucket: "bucket"})
			for polls := len(answers); polls > 0 && err == nil; polls-- {
				run, err = client.PollHeal(t.Context(), run)
			}
			if errors.Is(err, ErrHealLost) == (name == "") || (name == "" && (!run.Finished || run.Found.Lost(1) != 1)) {
				t.Errorf("got %+v, %v", run, err)
			}
		})
	}
}

func TestWhichHealsConcernAPod(t *testing.T) {
	healed := func(version string, before ...string) madmin.TraceInfo {
		item := result(1, "", "ok", "ok", "offline")
		item.Bucket, item.Object, item.VersionID = "b", "k", version
		for i, state := range before {
			item.Before.Drives = append(item.Before.Drives, madmin.HealDriveInfo{State: state, Endpoint: []string{"http://a-10.hl:9000/d", "http://a-1.hl:9000/d"}[i]})
		}
		return madmin.TraceInfo{HealResult: &item}
	}
	if got, concerns := healedOn("a-1", healed("null", "ok", "missing")); !concerns || got != (Healed{"b", "k", 0b011}) {
		t.Errorf("its own copy: %+v, %t", got, concerns)
	}
	for name, trace := range map[string]madmin.TraceInfo{"a peer's copy": healed("", "missing", "ok"), "a version": healed("7", "ok", "missing"), "no object": {}} {
		if _, concerns := healedOn("a-1", trace); concerns {
			t.Errorf("%s concerns the pod", name)
		}
	}
}
