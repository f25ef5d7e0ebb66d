package sim

import "lockstep.local/lockstep/protocol"

// Milestone is a state that schedules must reach for their checks to mean anything.
type Milestone int

// The milestones.
const (
	Changed Milestone = iota
	Abandoned
	BackoffSkipped
	MarkedFailed
	Reverted
	StalledOnFailure
	LeftOut
	FormerLeftOut
	PoolAdded
	PoolRemoved
	ObjectFoundAhead
	ObjectFoundInRound
	BinaryChanged
	RecordReplaced
	RecordVoided
	PodRolled
	WriteConflicted
	WriteLandedUnknown
	CrashedBetweenEffects
	OperatorDiedAfterWrite
	CommandFenced
	SelfThawed
	StartedAhead
	ClientOutlastedQuiesce
	ReleasedAtOnce
	OneMember
	MostMembers
	milestones
)

func (m Milestone) String() string {
	return [milestones]string{
		"change committed", "round abandoned", "back-off skipped", "generation marked as failed", "revert committed",
		"failure with no way back", "member left out", "former pod left out", "pool added", "pool removed",
		"object found before a round", "object found in a round",
		"binary changed", "record replaced", "record voided", "pod replaced under a hold", "write conflicted",
		"write landed but reported failure", "agent crashed between effects", "operator died after a write",
		"dead agent's command fenced", "launcher thawed MinIO itself", "MinIO started ahead", "slow client before a stop", "start with no wait for redials",
		"commit with 1 member", "commit with 64 members",
	}[m]
}

// Counts says how often each Milestone was reached.
type Counts [milestones]int

// countCommit takes the commit before this one, which a lost record no longer shows.
func (c *Counts) countCommit(before *protocol.Ref, prev, next protocol.Record) {
	count := func(m Milestone, reached bool) {
		if reached {
			c[m]++
		}
	}
	pools, leftOut := next.Committed.Pools, len(next.Last.LeftOut) > 0
	count(Reverted, next.Last.Outcome == protocol.Reverted)
	count(LeftOut, leftOut && prev.Committed != nil)
	count(FormerLeftOut, leftOut && prev.Committed == nil)
	count(OneMember, servers(pools) == 1)
	count(MostMembers, servers(pools) == maxMembers)
	if before != nil {
		c[Changed]++
		count(PoolAdded, len(pools) > len(before.Pools))
		count(PoolRemoved, len(pools) < len(before.Pools))
		count(BinaryChanged, next.Committed.Binary != before.Binary)
	}
}

func servers(pools protocol.Pools) (n int) {
	for _, p := range pools {
		n += p.Servers
	}
	return n
}
