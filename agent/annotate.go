package agent

import (
	"context"
	"strconv"
	"time"

	"lockstep.local/lockstep/agent/kube"
	"lockstep.local/lockstep/protocol"
)

// recheckInterval is how soon an annotation that someone else changed is put right.
const recheckInterval = 5 * time.Minute

// shown is what the pod's annotations should say. A nil field has not been
// worked out since this agent began, and stays as its predecessor left it.
type shown struct {
	applied, running, status *string
	// awaited is the generation to report as Applied once its annotation is there.
	awaited protocol.ID
	changed chan struct{}
	phase   protocol.Phase
}

func (s *shown) set(field **string, value string) {
	if *field == nil || **field != value {
		*field = &value
		s.touch()
	}
}

func (s *shown) touch() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *shown) over(have kube.Annotations) kube.Annotations {
	or := func(want *string, have string) string {
		if want == nil {
			return have
		}
		return *want
	}
	return kube.Annotations{Applied: or(s.applied, have.Applied), Running: or(s.running, have.Running), Status: or(s.status, have.Status)}
}

func (a *agent) showApplied(target protocol.Ref) {
	a.shown.awaited = target.ID
	a.shown.set(&a.shown.applied, strconv.FormatUint(target.Number, 10))
	a.shown.touch()
	a.Metrics.Generation.WithLabelValues("applied").Set(float64(target.Number))
}

// showRunning takes 0 for none. The number stays through a normal round, so
// that a pause makes no API call per member.
func (a *agent) showRunning(number uint64) {
	value := ""
	if number != 0 {
		value = strconv.FormatUint(number, 10)
	}
	a.shown.set(&a.shown.running, value)
	a.Metrics.Generation.WithLabelValues("running").Set(float64(number))
}

// keepAnnotated writes only what differs, so an idle agent writes nothing.
func (a *agent) keepAnnotated(ctx context.Context) {
	for failing := false; ; {
		err := a.annotate(ctx, func() { failing = false })
		if ctx.Err() != nil {
			return
		}
		if err != nil && !failing {
			a.Log.Warn("cannot annotate the pod", "error", err)
		}
		failing = err != nil
		if failing {
			sleep(ctx, protocol.RetryInterval)
		}
	}
}

// annotate reads the pod, and follows what the loop wants shown until it is time to read it again.
func (a *agent) annotate(ctx context.Context, succeeded func()) error {
	have, err := a.API.Annotations(ctx)
	if err != nil {
		return err
	}
	for recheck := time.After(recheckInterval); ; {
		wanted, ok := ask(ctx, a, func() shown { return a.shown })
		if !ok {
			return ctx.Err()
		}
		if want := wanted.over(have); want != have {
			if err := a.API.Annotate(ctx, want); err != nil {
				return err
			}
			have = want
		}
		succeeded()
		a.post(ctx, func() {
			if wanted.awaited != "" && wanted.awaited == a.shown.awaited {
				a.shown.awaited = ""
				a.raise(protocol.Applied{ID: wanted.awaited})
			}
		})
		select {
		case <-wanted.changed:
		case <-recheck:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
