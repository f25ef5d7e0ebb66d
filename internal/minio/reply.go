package minio

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"lockstep.local/lockstep/internal/turns"
)

// A reply's weight estimates the memory that it takes once it is decoded. Its
// length alone says little: "{}," in a list of drives becomes some hundred bytes.
const (
	// maxReply holds what MinIO says of some thousands of drives or buckets.
	maxReply = 64 << 20
	// largeReply is the weight from which a reply needs a turn, and the most that one message of a stream may have.
	largeReply = 2 << 20
	// largeAtOnce is for all tenants together. Each has one at most.
	largeAtOnce = 2

	// elementWeight is for each element of a JSON array, and memberWeight for each member of an object or tag of XML.
	elementWeight = 512
	memberWeight  = 128
	// encryptedWeight is for each byte of JSON that cannot be looked into.
	encryptedWeight = 16
)

var errTooLarge = errors.New("the server's reply is too large")

var (
	largeOfTenant turns.ByKey
	largeOfAll    = make(chan struct{}, largeAtOnce)
)

// reply is a body that fails once it weighs too much.
type reply struct {
	io.ReadCloser
	ctx    context.Context
	tenant string
	// weigh returns the weight so far, given the next bytes.
	weigh func([]byte) int
	limit int
	err   error
	// endTurn is set once the reply has a turn. It may be called again.
	endTurn func()
}

// newReply goes by the request alone, since the server could name any content type.
func newReply(request *http.Request, body io.ReadCloser, tenant string) *reply {
	r := &reply{ReadCloser: body, ctx: request.Context(), tenant: tenant, limit: maxReply}
	call, admin := strings.CutPrefix(request.URL.Path, adminPrefix+"v3/")
	switch {
	case admin && call == "trace", !admin && request.URL.Query().Has("events"):
		r.weigh, r.limit = (&jsonScale{stream: true}).weigh, largeReply
	case admin && call == "inspect-data":
		r.weigh = sumOf(func(data []byte) int { return len(data) })
	case admin && strings.HasPrefix(call, "idp/"):
		r.weigh = sumOf(func(data []byte) int { return encryptedWeight * len(data) })
	case admin:
		r.weigh = new(jsonScale).weigh
	default:
		r.weigh = sumOf(func(data []byte) int { return len(data) + memberWeight*bytes.Count(data, []byte("<")) })
	}
	return r
}

func sumOf(weight func([]byte) int) func([]byte) int {
	sum := 0
	return func(data []byte) int {
		sum += weight(data)
		return sum
	}
}

func (r *reply) Read(into []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.ReadCloser.Read(into)
	switch weight := r.weigh(into[:n]); {
	case weight > r.limit:
		r.err = errTooLarge
	case weight > largeReply && r.endTurn == nil:
		r.err = r.takeTurn()
	}
	if r.err != nil {
		return 0, r.err
	}
	return n, err
}

func (r *reply) takeTurn() error {
	done, err := largeOfTenant.Take(r.ctx, r.tenant)
	if err != nil {
		return err
	}
	select {
	case largeOfAll <- struct{}{}:
	case <-r.ctx.Done():
		done()
		return r.ctx.Err()
	}
	end := sync.OnceFunc(func() { <-largeOfAll; done() })
	// A body that nobody closes must not keep its turn.
	stop := context.AfterFunc(r.ctx, end)
	r.endTurn = func() { stop(); end() }
	return nil
}

func (r *reply) Close() error {
	if r.endTurn != nil {
		r.endTurn()
	}
	return r.ReadCloser.Close()
}

// jsonScale weighs JSON in pieces. What is no JSON gets some weight, and is refused by its decoder.
type jsonScale struct {
	// stream starts anew after each whole value.
	stream bool

	weight int
	// open holds the brackets that are not yet closed.
	open              []byte
	inString, escaped bool
}

// weigh returns the most that a value has weighed within data.
func (s *jsonScale) weigh(data []byte) (most int) {
	for _, c := range data {
		s.weight++
		switch {
		case s.escaped:
			s.escaped = false
		case c == '"':
			s.inString = !s.inString
		case s.inString:
			s.escaped = c == '\\'
		case c == '[', c == '{':
			s.open = append(s.open, c)
			s.weight += s.itemWeight()
		case c == ',':
			s.weight += s.itemWeight()
		case (c == ']' || c == '}') && len(s.open) > 0:
			s.open = s.open[:len(s.open)-1]
		}
		most = max(most, s.weight)
		if s.stream && len(s.open) == 0 && !s.inString && (c == '\n' || c == ' ') {
			s.weight = 0
		}
	}
	return most
}

func (s *jsonScale) itemWeight() int {
	if len(s.open) > 0 && s.open[len(s.open)-1] == '[' {
		return elementWeight
	}
	return memberWeight
}
