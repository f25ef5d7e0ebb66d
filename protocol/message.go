package protocol

import "errors"

// RoundID names a round for ever: numbers start again with each new record (rule 4).
type RoundID struct {
	UID    string `json:"uid"`
	Number uint64 `json:"number"`
}

// Message is all that agents say to each other. Each part either stays true or
// names the poll or round that it is for, so a message may be lost, late,
// doubled or replayed.
type Message struct {
	From string `json:"from"`
	// Record is the sender's saved copy.
	Record Record `json:"record"`
	Report Report `json:"report"`
	// Poll asks for a message whose Answers repeats it.
	Poll    uint64 `json:"poll,omitempty"`
	Answers uint64 `json:"answers,omitempty"`
	// Missing is who has not voted, from the coordinator of an open round.
	Missing []string `json:"missing,omitempty"`
	// AllQuiesced is the open round, once its coordinator knows that no member has clients.
	AllQuiesced RoundID `json:"allDrained,omitzero"`
	// Release ends the freeze of the start that follows this round.
	Release RoundID `json:"release,omitzero"`
	// AtOnce, with Release, says that every member listens on a port that it has kept open.
	AtOnce bool `json:"atOnce,omitempty"`
}

// Report is what a member says of itself.
type Report struct {
	// Applied is left out while the member prepares that generation's start.
	Applied ID `json:"applied,omitempty"`
	// Quiesced is the round in which this member has no clients left, and waits to stop.
	Quiesced RoundID `json:"drained,omitzero"`
	// Vote promises that no MinIO runs or starts here while that round is open.
	Vote RoundID `json:"vote,omitzero"`
	// Proves says that the member's pool is to leave, and that it votes for that
	// only with empty drives. Agents of the first release vote without looking.
	Proves bool `json:"proves,omitempty"`
	// Listening is the round after which this member's MinIO came to listen.
	Listening RoundID `json:"listening,omitzero"`
	// KeptPort, with Listening, says that this member has refused no peer's dial.
	KeptPort bool `json:"keptPort,omitempty"`
	// Busy, with Applied, says that it has requests in flight.
	Busy    bool `json:"busy,omitempty"`
	Healthy ID   `json:"healthy,omitempty"`
	// Idle says that this member neither serves nor is about to.
	Idle       bool   `json:"idle,omitempty"`
	Binary     string `json:"binary,omitempty"`
	Deployment string `json:"deployment,omitempty"`
}

// Validate refuses a message that no correct agent could have sent.
func (m Message) Validate() error {
	if m.From == "" {
		return errors.New("the message has no sender")
	}
	return m.Record.Validate()
}

// Encode returns the message as gossip carries it.
func (m Message) Encode() ([]byte, error) { return encode("message", m, MaxMessageSize) }

// DecodeMessage reads and validates a message.
func DecodeMessage(data []byte) (Message, error) {
	return decode[Message]("message", data, MaxMessageSize)
}
