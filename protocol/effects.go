package protocol

// Effect is something that an agent must do. Effects are begun in order.
type Effect interface{ effect() }

// Save puts the record on the pod's disk. No later effect may begin until it
// is durable; an agent that cannot save must exit (rule 1).
type Save struct{ Record Record }

// Apply asks for the checks on a staged generation and for the pod's
// annotation, again until both succeed or another Apply follows.
type Apply struct {
	Target Ref
	// Joining says that the pod belongs to a pool that Target adds.
	Joining bool
	// Leaving says that it belongs to one that Target drops, so its drives must hold no object.
	Leaving bool
}

// Search looks for objects on the pod's drives, now that its MinIO has stopped.
// Exactly one Searched must answer.
type Search struct{ Round RoundID }

// Start starts MinIO. With Freeze, it is frozen as soon as it listens.
type Start struct {
	ID     ID
	Binary Binary
	Freeze bool
}

// Prepare loads MinIO ahead of its Start, so far that it touches no drive and
// serves nothing. Only speed depends on it.
type Prepare struct {
	ID     ID
	Binary Binary
}

// Leave takes a pod that the generation drops out of its Service, while its MinIO serves on. A client
// that it held would wait in vain. Like a Prepare it counts as Process.Preparing, for PrepareWait.
type Leave struct{ ID ID }

// Quiesce holds clients' new connections and ends the open ones, within FinishWait. The launcher lets
// clients in again when the next process takes writes, or if no Stop follows.
type Quiesce struct{}

// Freeze halts MinIO where it is, for the Stop that follows within QuiesceWait.
type Freeze struct{}

// Thaw undoes a Freeze.
type Thaw struct{}

// Stop ends MinIO. With Retire, the pod also leaves its Service.
type Stop struct{ Retire bool }

// Release lets a MinIO that is frozen at its start go on. AtOnce says that no peer has to dial again.
type Release struct{ AtOnce bool }

// Fetch reads the record, uncached. Exactly one Fetched must answer.
type Fetch struct{}

// Write stores Record if the store is still at Record.Stamp. Exactly one
// Written must answer.
type Write struct{ Record Record }

// Void makes the record count as missing, if the store is still at Stamp.
// Exactly one Written must answer.
type Void struct{ Stamp string }

// CheckAbsent reads pods, uncached. Round is zero before a round opens.
// Exactly one Absent must answer.
type CheckAbsent struct {
	Round RoundID
	Pods  []string
}

// Send tries once to deliver a message to each pod.
type Send struct {
	To      []string
	Message Message
}

func (Save) effect()        {}
func (Apply) effect()       {}
func (Search) effect()      {}
func (Start) effect()       {}
func (Prepare) effect()     {}
func (Leave) effect()       {}
func (Quiesce) effect()     {}
func (Freeze) effect()      {}
func (Thaw) effect()        {}
func (Stop) effect()        {}
func (Release) effect()     {}
func (Fetch) effect()       {}
func (Write) effect()       {}
func (Void) effect()        {}
func (CheckAbsent) effect() {}
func (Send) effect()        {}
