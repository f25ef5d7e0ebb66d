package sim

import (
	"time"

	"lockstep.local/lockstep/protocol"
)

const (
	maxMessageDelay = 12 * sec
	// tapeSize is how many old messages are kept for replay.
	tapeSize = 32
)

// network carries gossip.
type network struct {
	w *world
	// lossy loses, delays, doubles and so reorders messages.
	lossy window
	// cutToFar and cutFromFar are the two directions of a partition.
	cutToFar, cutFromFar window

	sent int
	// tape is an even sample of all messages so far, or in a script all of them.
	tape []protocol.Event
	// votes is the first votes, which are the most dangerous to replay.
	votes []protocol.Event
}

func (n *network) send(from *pod, send protocol.Send) {
	w := n.w
	var e protocol.Event = protocol.Received{Message: w.recodeMessage(send.Message)}
	n.sent++
	if len(n.tape) < tapeSize || w.scripted {
		n.tape = append(n.tape, e)
	} else if i := w.rand.IntN(n.sent); i < tapeSize {
		n.tape[i] = e
	}
	if send.Message.Report.Vote.Number != 0 && len(n.votes) < tapeSize {
		n.votes = append(n.votes, e)
	}
	for _, name := range send.To {
		to := w.byName[name]
		if to.agent == nil || n.cut(from, to) {
			continue
		}
		delay := w.between(ms, 5*ms)
		if w.during(n.lossy) {
			switch w.rand.IntN(6) {
			case 0, 1:
				continue
			case 2:
				delay = w.between(0, maxMessageDelay)
			case 3:
				n.carry(to, w.between(0, maxMessageDelay), e)
			}
		}
		n.carry(to, delay, e)
	}
}

func (n *network) cut(from, to *pod) bool {
	return from.farSide != to.farSide &&
		(to.farSide && n.w.during(n.cutToFar) || from.farSide && n.w.during(n.cutFromFar))
}

// carry delivers to whichever agent has the pod's name by then.
func (n *network) carry(to *pod, delay time.Duration, e protocol.Event) {
	n.w.after(delay, func() {
		if to.agent != nil {
			to.agent.deliver(e)
		}
	})
}

// replay sends old messages to a pod, whoever they were meant for.
func (n *network) replay(to *pod, messages []protocol.Event) {
	for _, e := range messages {
		n.carry(to, n.w.between(5*ms, 100*ms), e)
	}
}

func (w *world) recodeMessage(m protocol.Message) protocol.Message {
	if !w.scripted {
		return m
	}
	return throughCodec(w, m.Encode, protocol.DecodeMessage)
}

func (w *world) recode(r protocol.Record) protocol.Record {
	if !w.scripted {
		return r
	}
	return throughCodec(w, r.Encode, protocol.DecodeRecord)
}

func throughCodec[T any](w *world, encode func() ([]byte, error), decode func([]byte) (T, error)) (decoded T) {
	data, err := encode()
	if err == nil {
		decoded, err = decode(data)
	}
	if err != nil {
		w.fail(WellFormed, "%v", err)
	}
	return decoded
}
