package sts

import (
	"crypto/sha256"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"golang.org/x/time/rate"

	"lockstep.local/lockstep/operator/api/sts/v1beta1"
)

// remembered bounds each table of the endpoint. A client that drops out of one only gets a full bucket.
const remembered = 10_000

// limits keeps one client from using up the endpoint, the API server or a tenant for others.
//
// Clients may share an address, behind NAT or a proxy. So an address pays only for bad tokens, its rate
// is above a token's, and a token that has passed a review does not depend on it.
type limits struct {
	tokens    *buckets[digest]
	addresses *buckets[string]
	accounts  *buckets[v1beta1.Application]
	passed    *expirable.LRU[digest, struct{}]
}

type digest = [sha256.Size]byte

func newLimits() *limits {
	return &limits{
		tokens:    newBuckets[digest](10, 100),
		addresses: newBuckets[string](20, 200),
		accounts:  newBuckets[v1beta1.Application](50, 500),
		passed:    expirable.NewLRU[digest, struct{}](remembered, nil, 0),
	}
}

func throttled(cause string) *refusal {
	return &refusal{http.StatusTooManyRequests, "Throttling", "too many requests " + cause}
}

// admit calls review unless the client is over its limits, and returns the account that may go on.
func (l *limits) admit(remote, token string, review func() (v1beta1.Application, error)) (v1beta1.Application, error) {
	host, _, _ := net.SplitHostPort(remote)
	address, key := l.addresses.of(host), sha256.Sum256([]byte(token))
	if address.Tokens() < 1 && !l.passed.Contains(key) {
		return v1beta1.Application{}, throttled("from this address have had a bad token")
	}
	if !l.tokens.of(key).Allow() {
		return v1beta1.Application{}, throttled("with this token")
	}
	account, err := review()
	if err != nil {
		// A reservation may run into debt, so reviews that ran at once are all paid for.
		address.Reserve()
		l.passed.Remove(key)
		return v1beta1.Application{}, err
	}
	l.passed.Add(key, struct{}{})
	if !l.accounts.of(account).Allow() {
		return v1beta1.Application{}, throttled("of this service account")
	}
	return account, nil
}

// buckets has a token bucket for each key.
type buckets[K comparable] struct {
	perSecond rate.Limit
	burst     int

	mu    sync.Mutex
	byKey *expirable.LRU[K, *rate.Limiter]
}

func newBuckets[K comparable](perSecond rate.Limit, burst int) *buckets[K] {
	return &buckets[K]{perSecond: perSecond, burst: burst, byKey: expirable.NewLRU[K, *rate.Limiter](remembered, nil, time.Hour)}
}

func (b *buckets[K]) of(key K) *rate.Limiter {
	b.mu.Lock()
	defer b.mu.Unlock()
	bucket, found := b.byKey.Get(key)
	if !found {
		bucket = rate.NewLimiter(b.perSecond, b.burst)
		b.byKey.Add(key, bucket)
	}
	return bucket
}
