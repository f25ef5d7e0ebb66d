package protocol

import "time"

// The barrier's safety uses none of these; they only decide how soon things happen.
const (
	// PollInterval is how often the leader asks for reports while there is work.
	PollInterval = time.Second
	// Silence is how long a member may not answer before it is looked into,
	// and how long a leader may be quiet before the next one steps in.
	Silence = 3 * time.Second
	// Stagger, times a member's rank, keeps members from stepping in at once.
	Stagger = 200 * time.Millisecond
	// Quiet is the longest gap within a burst of edits. A proposal that follows
	// another this closely must stand this long.
	Quiet = 3 * time.Second
	// Settle is how long the next round waits for the last to be verified.
	Settle = 10 * time.Second
	// Grace is how long a pod must provably run nothing before it is left out.
	Grace = 30 * time.Second
	// AbsenceInterval is how often the leader reads the pods of silent members.
	AbsenceInterval = 5 * time.Second

	// PrepareWait is how long a MinIO that is loading ahead may put off its round, and how long a pod gets to leave its Service.
	PrepareWait = 5 * time.Second
	// DefaultCalmWait is how long a round waits for a moment without requests, unless the record says otherwise.
	DefaultCalmWait = 5 * time.Second
	// FinishWait is how long requests in flight may put off the stop, while new clients wait.
	FinishWait = time.Second
	// QuiesceWait is how long a member that says nothing may put it off.
	QuiesceWait = 3 * time.Second
	// FreezeLag is one step of the relay of freezes, in which writes that hold their lock can finish.
	FreezeLag = 150 * time.Millisecond
	// RoundTimeout is longer than QuiesceWait, and than the 7 s in which a pod of the first release stops.
	RoundTimeout = 8 * time.Second
	// RoundPollInterval is how often the coordinator asks for votes.
	RoundPollInterval = 500 * time.Millisecond
	// MinBackoff grows fourfold with each abandoned round, up to MaxBackoff.
	MinBackoff = 15 * time.Second
	MaxBackoff = 15 * time.Minute

	// StartWait is how long a held MinIO waits for its peers to listen.
	StartWait = 4 * time.Second
	// Stuck is how long a started MinIO may refuse writes and still count as about to serve.
	Stuck = 30 * time.Second
	// MinRestartDelay doubles with each exit, up to MaxRestartDelay. A process
	// that lived for StableRun starts the count again.
	MinRestartDelay = 200 * time.Millisecond
	MaxRestartDelay = 30 * time.Second
	StableRun       = time.Minute
	// FatalExits is how many exits in a row fail a generation that was never verified.
	FatalExits = 3

	// ReadInterval is how often the record is read although nothing hints at a change.
	ReadInterval = time.Minute
	// RetryInterval paces API calls that fail, and reads while a round drags on.
	RetryInterval = time.Second
	// ReadSpacing is the least time between two reads, whatever gossip claims.
	ReadSpacing = 100 * time.Millisecond
)
