package protocol

import "fmt"

// Phase is where a pod stands in the barrier.
type Phase string

// The phases, in the order of a change.
const (
	// PhaseWaiting means that no MinIO runs here, and no round is open.
	PhaseWaiting  Phase = "waiting"
	PhaseServing  Phase = "serving"
	PhaseApplying Phase = "applying"
	PhaseApplied  Phase = "applied"
	PhaseStopping Phase = "stopping"
	PhaseVoted    Phase = "voted"
	PhaseStarting Phase = "starting"
)

// Phases lists every Phase.
func Phases() []Phase {
	return []Phase{PhaseWaiting, PhaseServing, PhaseApplying, PhaseApplied, PhaseStopping, PhaseVoted, PhaseStarting}
}

// Status is what a node has to show. It holds no secret value.
type Status struct {
	Phase Phase
	// Silent lists the members that do not answer this node's polls.
	Silent []string
	// Problem says why this pod runs no MinIO, or why this node opens no round.
	Problem string
	// LacksBinary says that the pod cannot start for want of the committed binary.
	LacksBinary bool
	// AwaitsData says that it does not start because of Process.Blank.
	AwaitsData bool
	// AwaitsRejoin says that only Process.Behind keeps it from starting.
	AwaitsRejoin bool
}

// Status returns the node's status as of the last Step.
func (n *Node) Status() Status {
	if n.rec == nil {
		return Status{Phase: PhaseWaiting}
	}
	status := Status{Phase: n.phase(), Problem: n.lead.problem}
	if n.lead.leading {
		status.Silent = n.silent()
	}
	switch s := &n.server; {
	case s.Running != "" || !n.listed || n.rec.Stopped || !n.isStaged(n.rec.Committed):
	case n.canRun():
		status.AwaitsRejoin = s.settled && n.rec.Round == nil && n.awaitsRejoin()
	case n.awaitsData():
		status.Problem = "every drive is blank although the pool has held data, so MinIO starts here only once the pool's other servers can read without them"
		status.AwaitsData = true
	case len(s.Binaries) > 0:
		status.Problem = fmt.Sprintf("the pod lacks the MinIO binary of generation %d, as when an image's tag has moved", n.rec.Committed.Number)
		status.LacksBinary = true
	}
	return status
}

func (n *Node) phase() Phase {
	pending := n.rec.Pending()
	switch {
	case n.mayVote():
		return PhaseVoted
	case n.rec.Round != nil:
		return PhaseStopping
	case n.server.Running != "" && n.server.healthy == "":
		return PhaseStarting
	case pending != nil && n.applied == pending.ID:
		return PhaseApplied
	case pending != nil:
		return PhaseApplying
	case n.server.healthy != "":
		return PhaseServing
	}
	return PhaseWaiting
}
