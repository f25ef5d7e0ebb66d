package heal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"lockstep.local/lockstep/agent/drives"
	"lockstep.local/lockstep/internal/names"
)

const (
	// driveTimeout allows a slow disk 100 ms for each object of a batch.
	driveTimeout = 10 * time.Second
	// maxAnswering is twice the servers of the largest erasure set. The sender of a question that is dropped asks again.
	maxAnswering = 32
)

// question asks a pod about one of its drives: to read its copies of the Objects, to set the Outdated aside, or for a page of a Walk.
type question struct {
	Drive   int             `json:"drive"`
	Objects []drives.Object `json:"objects,omitempty"`
	// Before is the time from which versions are left out of a digest's Versions.
	Before   time.Time         `json:"before,omitzero"`
	Outdated []drives.Outdated `json:"outdated,omitempty"`
	Walk     *walkQuestion     `json:"walk,omitempty"`
}

type answer struct {
	Digests []digest `json:"digests,omitempty"`
	Page    *page    `json:"page,omitempty"`
	Problem string   `json:"problem,omitempty"`
}

// message holds a question or its answer. Gossip encrypts it.
type message struct {
	ID       string    `json:"id"`
	From     string    `json:"from"`
	Question *question `json:"question,omitempty"`
	Answer   *answer   `json:"answer,omitempty"`
}

// peers asks the pods of an erasure set about their drives, and answers them.
type peers struct {
	Config
	claims claims

	mu sync.Mutex
	// waiting has this pod's open questions by their IDs, and answering those of its peers.
	waiting   map[string]chan answer
	answering map[string]bool
	walks     map[string]*walk
}

func newPeers(cfg Config) *peers {
	return &peers{Config: cfg, waiting: map[string]chan answer{}, answering: map[string]bool{}, walks: map[string]*walk{}}
}

func (p *peers) ask(ctx context.Context, pod string, q question) ([]digest, error) {
	var got answer
	if pod == p.Pod {
		got = p.answer(ctx, q)
	} else {
		got = p.askPeer(ctx, pod, q)
	}
	switch {
	case got.Problem != "":
		return nil, fmt.Errorf("pod %s: %s", pod, got.Problem)
	case len(got.Digests) != len(q.Objects):
		return nil, fmt.Errorf("pod %s tells of %d of %d objects", pod, len(got.Digests), len(q.Objects))
	}
	return got.Digests, nil
}

// askPeer repeats the question, which changes nothing when it is answered twice.
func (p *peers) askPeer(ctx context.Context, pod string, q question) answer {
	id, answered := rand.Text(), make(chan answer, 1)
	p.mu.Lock()
	p.waiting[id] = answered
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiting, id)
	}()
	ctx, cancel := context.WithTimeout(ctx, 2*driveTimeout)
	defer cancel()
	for patience := time.Second; ; {
		wait := firstRetry
		if p.send(pod, message{ID: id, Question: &q}) {
			wait, patience = patience, 2*patience
		}
		select {
		case got := <-answered:
			return got
		case <-time.After(wait):
		case <-ctx.Done():
			return answer{Problem: fmt.Sprintf("its agent does not answer on port %d", names.GossipPort)}
		}
	}
}

func (p *peers) send(pod string, m message) bool {
	m.From = p.Pod
	data, _ := json.Marshal(m) // It holds only what always encodes.
	return p.Send(pod, data)
}

func (p *peers) receive(ctx context.Context, data []byte) {
	var m message
	if json.Unmarshal(data, &m) != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case m.Answer != nil:
		select {
		case p.waiting[m.ID] <- *m.Answer:
		default:
		}
	// A question is repeated when its drive is slow, so answering the repeat too would make the drive slower still.
	case m.Question != nil && !p.answering[m.ID] && len(p.answering) < maxAnswering:
		p.answering[m.ID] = true
		go func() {
			p.send(m.From, message{ID: m.ID, Answer: new(p.answer(ctx, *m.Question))})
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.answering, m.ID)
		}()
	}
}

func (p *peers) answer(ctx context.Context, q question) (a answer) {
	if q.Walk != nil {
		return p.answerWalk(ctx, q.Drive, *q.Walk)
	}
	ctx, cancel := context.WithTimeout(ctx, driveTimeout)
	defer cancel()
	var err error
	if q.Outdated != nil {
		err = p.Drives.SetAside(ctx, q.Drive, q.Outdated)
	} else {
		// The claims are read first, since one that has ended must not come with a copy from before its heal.
		claimed := p.claims.of(q.Objects)
		err = p.Drives.Read(ctx, q.Drive, q.Objects, func(c drives.Copy) {
			d := digest{}
			if c.File != "" {
				d = digestOf(c, q.Before)
			}
			d.Claim = claimed[len(a.Digests)]
			a.Digests = append(a.Digests, d)
		})
	}
	if err != nil {
		return answer{Problem: err.Error()}
	}
	return a
}
