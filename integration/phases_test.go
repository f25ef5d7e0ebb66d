//go:build integration

package integration

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

// The pods of fourServers. The first leads, and the last is the one that holds
// a change in a phase.
const (
	leaderPod   = "store-a-0"
	followerPod = "store-a-1"
	anchorPod   = "store-a-3"
)

func fourServers() v2.Pool { return lab.Pool("a", 4, 1) }

// markVariable is of no use to MinIO, but servers compare it like any MINIO_ variable.
const markVariable = "MINIO_LAB_MARK"

// fatalSetting makes MinIO exit before it listens. It gets past the trial, which writes to no log of the owner's.
const fatalSetting = "MINIO_LOG_DIR=/proc/not-a-folder"

// change is an edit, and the way to tell from outside that it is in effect.
type change struct {
	edit     func()
	inEffect func() error
	// drains says that a drain comes before the proposal. Its heals wait for every agent, so none may be frozen until then.
	drains bool
}

func configChange(tn *lab.Tenant) change {
	mark := rand.Text()
	return change{
		edit: func() { tn.SetConfig(markVariable + "=" + mark) },
		inEffect: func() error {
			return errors.Join(isReady(tn), everyServer(tn, func(s lab.Server) error { return lab.Equal(s.Pod+" has mark", s.Env[markVariable], mark) }))
		},
	}
}

// fatalChange is in effect once it has been undone.
func fatalChange(tn *lab.Tenant) change {
	good := tn.Record().Committed
	return change{
		edit: func() { tn.SetConfig(fatalSetting, markVariable+"="+rand.Text()) },
		inEffect: func() error {
			err := errors.Join(lab.HasCondition(tn.Get(), v2.ConditionStalled, "GenerationFailed", "back on"), servesGeneration(tn, good))
			// The exits took the pods out of their Service.
			for _, pod := range good.Pools.Members() {
				err = errors.Join(err, lab.Equal(pod+" is ready", lab.IsReady(tn.Pod(pod)), true))
			}
			return err
		},
	}
}

func isReady(tn *lab.Tenant) error { return lab.HasCondition(tn.Get(), v2.ConditionReady) }

// everyServer checks that the committed pods, and no others, run a MinIO that passes check.
func everyServer(tn *lab.Tenant, check func(lab.Server) error) error {
	rec, err := tn.ReadRecord()
	if err != nil {
		return err
	}
	if rec.Committed == nil || rec.Round != nil {
		return fmt.Errorf("the record commits %+v, in round %+v", rec.Committed, rec.Round)
	}
	servers := tn.Servers()
	err = lab.Equal("pods that run MinIO", fmt.Sprint(slices.Sorted(maps.Keys(servers))), fmt.Sprint(slices.Sorted(slices.Values(rec.Committed.Pools.Members()))))
	for _, s := range servers {
		err = errors.Join(err, lab.Equal(s.Pod+" runs", s.Generation, rec.Committed.ID), check(s))
	}
	return err
}

// servesGeneration checks that the given pods, or else all of the generation's,
// run it and can write. It asks nothing of the operator or the agents.
func servesGeneration(tn *lab.Tenant, want *protocol.Ref, pods ...string) error {
	if len(pods) == 0 {
		pods = want.Pools.Members()
	}
	servers := tn.Servers()
	for _, pod := range pods {
		if err := lab.Equal(pod+" runs", servers[pod].Generation, want.ID); err != nil {
			return err
		}
		status, _, err := tn.Fetch(pod, "/minio/health/cluster")
		if err = errors.Join(err, lab.Equal(pod+"'s health", status, 200)); err != nil {
			return err
		}
	}
	return nil
}

func (c change) await(tn *lab.Tenant) {
	tn.T.Helper()
	lab.Within(tn.T, 2*lab.Patience, "the change is in effect", c.inEffect)
}

func (c change) complete(tn *lab.Tenant) {
	tn.T.Helper()
	c.edit()
	c.await(tn)
}

// phase makes an edit, and returns once the change has come to that phase. The
// change stays there, if it can be held, until resume is called.
type phase struct {
	name  string
	reach func(tn *lab.Tenant, anchor string, c change) (resume func())
}

var (
	applying = phase{"applying", reachApplying}
	voting   = phase{"voting", reachVoting}
	starting = phase{"starting", reachStarting}
	phases   = []phase{applying, voting, starting}
)

func awaitRecord(tn *lab.Tenant, what string, holds func(protocol.Record) bool) (rec protocol.Record) {
	tn.T.Helper()
	lab.Within(tn.T, 2*lab.Patience, what, func() (err error) {
		if rec, err = tn.ReadRecord(); err == nil && !holds(rec) {
			err = fmt.Errorf("the record proposes %+v, in round %+v, after %+v", rec.Proposed, rec.Round, rec.Last)
		}
		return err
	})
	return rec
}

// reachApplying ends with the proposal applied by all but the anchor.
func reachApplying(tn *lab.Tenant, anchor string, c change) (resume func()) {
	tn.T.Helper()
	before := tn.Record().Proposed
	if !c.drains {
		resume = tn.FreezeAgent(anchor)
	}
	c.edit()
	rec := awaitRecord(tn, "a generation is proposed", func(r protocol.Record) bool { return !r.Proposed.Is(before) })
	if c.drains {
		resume = tn.FreezeAgent(anchor)
	}
	tn.WaitApplied(int64(rec.Proposed.Number), slices.DeleteFunc(rec.Members(), func(pod string) bool { return pod == anchor })...)
	return resume
}

// reachVoting ends in an open round, with every MinIO stopped but the anchor's.
// The round is abandoned unless resume comes within protocol.RoundTimeout.
func reachVoting(tn *lab.Tenant, anchor string, c change) (resume func()) {
	tn.T.Helper()
	applyAtLast := reachApplying(tn, anchor, c)
	resume = tn.Freeze(anchor, names.InstalledLauncher)
	applyAtLast()
	lab.Eventually(tn.T, "all but "+anchor+" have stopped", func() error {
		return lab.Equal("pods that run MinIO", fmt.Sprint(slices.Sorted(maps.Keys(tn.Servers()))), "["+anchor+"]")
	})
	return resume
}

// reachStarting ends as the first server of the new generation starts, about half a second before it serves.
func reachStarting(tn *lab.Tenant, _ string, c change) (resume func()) {
	tn.T.Helper()
	old, seen := tn.Record().Committed.ID, len(tn.History())
	c.edit()
	lab.Within(tn.T, 2*lab.Patience, "a new generation starts", func() error {
		return lab.Equal("started", slices.ContainsFunc(tn.History()[seen:], func(s lab.Server) bool { return s.Generation != old }), true)
	})
	return func() {}
}

// agentMetric checks one line of an agent's metrics.
func agentMetric(tn *lab.Tenant, pod, series string, want int) error {
	text, err := tn.AgentMetrics(pod)
	_, after, _ := strings.Cut(text, "\n"+series+" ")
	value, _, _ := strings.Cut(after, "\n")
	return errors.Join(err, lab.Equal(pod+": "+series, value, strconv.Itoa(want)))
}

func awaitMembersSeen(tn *lab.Tenant, want int, pods ...string) {
	tn.T.Helper()
	lab.Eventually(tn.T, fmt.Sprintf("%v see %d members", pods, want), func() (err error) {
		for _, pod := range pods {
			err = errors.Join(err, agentMetric(tn, pod, "lockstep_gossip_members_seen", want))
		}
		return err
	})
}
