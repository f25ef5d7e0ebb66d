package sts

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"lockstep.local/lockstep/operator/api/sts/v1beta1"
)

func TestANoisyClientSlowsOnlyItself(t *testing.T) {
	const here, elsewhere, requests = "127.0.0.1:1", "[::1]:1", 5000
	for name, c := range map[string]struct {
		token func(i int) string
		// spoilsAddress says that a token that is new from there is refused too.
		spoilsAddress bool
	}{
		"one bad token":   {token: func(int) string { return "bad" }},
		"one good token":  {token: func(int) string { return "noisy" }},
		"many of its own": {token: func(i int) string { return fmt.Sprint("noisy ", i) }},
		"many bad tokens": {token: func(i int) string { return fmt.Sprint("bad ", i) }, spoilsAddress: true},
	} {
		l, served := newLimits(), 0
		ask := func(from, token string) error {
			_, err := l.admit(from, token, func() (v1beta1.Application, error) {
				account, _, _ := strings.Cut(token, " ")
				if account == "bad" {
					return v1beta1.Application{}, errors.New("bad")
				}
				return v1beta1.Application{ServiceAccount: account}, nil
			})
			return err
		}
		must(t, ask(here, "known"))
		for i := range requests {
			if _, throttled := errors.AsType[*refusal](ask(here, c.token(i))); !throttled {
				served++
			}
		}
		if served > requests/2 {
			t.Errorf("%s: %d of %d requests got through", name, served, requests)
		}
		others := errors.Join(ask(elsewhere, "quiet"), ask(here, "known"))
		if !c.spoilsAddress {
			others = errors.Join(others, ask(here, "new"))
		}
		if others != nil {
			t.Errorf("%s: %v", name, others)
		}
	}
}

func TestTheEndpointThrottles(t *testing.T) {
	f, refusal := newFixture(t), ""
	for i := 0; i < 5000 && !strings.HasPrefix(refusal, "Throttling"); i++ {
		refusal = f.ask("/sts/ns", "expired "+Audience, "", 0)
	}
	expect(t, "the noisy client", refusal, "Throttling: too many requests with this token")
	expect(t, "another", f.ask("/sts/ns", token("app"), "", 0), "")
}
