package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"lockstep.local/lockstep/agent/kube"
	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/protocol"
)

const (
	// A rejected generation is tried again, as an identity provider may have come up, but ever more rarely.
	minRetrial, maxRetrial = 10 * time.Second, 5 * time.Minute
	connectTimeout         = 5 * time.Second
	trialPoll              = 25 * time.Millisecond
)

var (
	errNoRoom = errors.New("the minio container has too little memory left")
	// errorType ends MinIO's messages, and says nothing to its users.
	errorType = regexp.MustCompile(` \(\*?[\w.]+\)$`)
	// halting matches the complaints at which MinIO stops applying its subsystems. It takes them in a random order, so each
	// start then leaves out other ones, such as the parity or the audit log, and the trial misses what is wrong with those.
	halting = regexp.MustCompile(`^Unable to (setup Compression|apply \w+ config):`)
)

// rejection says why a generation would not serve, or not as it is meant. It holds no secret value.
type rejection string

func (r rejection) Error() string { return string(r) }

// trials is what the loop knows of them.
type trials struct {
	// asked is the number of the last order.
	asked  uint64
	answer control.Tried
	// unknown warns of the last generation's variables that MinIO does not know.
	unknown []string
}

// onAnswer drops the answer of a trial that was called off, which may come after that of its successor.
func (t *trials) onAnswer(answer control.Tried) {
	if answer.Number == t.asked {
		t.answer = answer
	}
}

// trial proves one generation while the last verified one serves. One pod does that for all,
// as they have the same binary and settings. It belongs to the goroutine of one Apply.
type trial struct {
	*agent
	target protocol.Ref

	verdict error
	again   time.Time
	rest    time.Duration
}

// candidate is a generation with the command that would start it.
type candidate struct {
	protocol.Generation
	start *control.Start
}

// trialPlan is empty if the trial falls to another pod.
type trialPlan struct {
	next candidate
	// former is empty if nothing is at stake, or the owner wants no trial.
	former candidate
}

func (a *agent) planTrial(target protocol.Ref) (plan trialPlan) {
	rec, members := a.record, target.Pools.Members()
	if rec.Verified != nil {
		members = slices.DeleteFunc(members, func(pod string) bool { return !rec.Verified.Pools.Has(pod) })
	}
	if len(members) == 0 || members[0] != a.Pod || !a.launcherKnows(control.OpTry) {
		return plan
	}
	describe := func(ref protocol.Ref) candidate {
		gen, staged := a.disk.Generation(ref.ID)
		binary, found := binaries(a.server.state).For(ref)
		if !staged || !found {
			return candidate{}
		}
		return candidate{gen, a.describeStart(gen, binary)}
	}
	plan.next = describe(target)
	if rec.Verified != nil && rec.Round == nil && !rec.Stopped && !target.Is(rec.Verified) && !target.Is(rec.Committed) && rec.Untried != target.ID {
		plan.former = describe(*rec.Verified)
	}
	return plan
}

// check returns a rejection, or another error if the trial has no answer yet.
func (t *trial) check(ctx context.Context) error {
	plan, ok := ask(ctx, t.agent, func() trialPlan { return t.planTrial(t.target) })
	switch {
	case !ok || plan.next.start == nil:
		return ctx.Err()
	case plan.former.start == nil:
		_, err := t.try(ctx, plan.next, false)
		return err
	}
	if err := connectToOutside(ctx, plan.next.Content, plan.former.Content); err != nil {
		return err
	}
	if time.Now().Before(t.again) {
		return t.verdict
	}
	t.verdict = t.judge(ctx, plan.next, plan.former)
	if errors.Is(t.verdict, errNoRoom) {
		t.event(ctx, kube.Warning, "NotTried", fmt.Sprintf("Generation %d goes ahead without a trial, because %v", t.target.Number, errNoRoom))
		return nil
	}
	t.rest = min(max(2*t.rest, minRetrial), maxRetrial)
	t.again = time.Now().Add(t.rest)
	return t.verdict
}

// judge holds against next only what former does not show too, and what is halting. So neither
// a harmless fault that the tenant lives with nor one of the trial itself blocks an edit.
func (t *trial) judge(ctx context.Context, next, former candidate) error {
	identity := minio.IdentitySettings(next.Content)
	differs := next.Image != former.Image || !slices.Equal(next.Env, former.Env)
	tried, err := t.try(ctx, next, differs || len(identity) > 0)
	if err != nil {
		return err
	}
	if tried.IAMOffline {
		return rejection("MinIO would serve no user until its identity provider answers: " + quote(tried.Complaints, next.Env))
	}
	if slices.Equal(identity, minio.IdentitySettings(former.Content)) {
		// The words for a provider that is down differ from one attempt to the next.
		tried.Complaints = slices.DeleteFunc(tried.Complaints, func(c string) bool { return strings.Contains(c, "OpenID") || strings.Contains(c, "LDAP") })
	}
	if tried.Exit == nil && len(tried.Complaints) == 0 {
		return nil
	}
	before, err := t.try(ctx, former, true)
	if err != nil {
		return err
	}
	return compareTrials(tried, before, next.Env)
}

func compareTrials(tried, before control.Tried, env []protocol.Var) error {
	complaints := slices.DeleteFunc(tried.Complaints, func(c string) bool { return slices.Contains(before.Complaints, c) && !halting.MatchString(c) })
	switch {
	case before.Exit != nil:
		return nil
	case tried.Exit != nil:
		return rejection("MinIO ends with " + explainExit(*tried.Exit, env))
	case slices.ContainsFunc(complaints, halting.MatchString):
		return rejection("MinIO would leave out other settings at random, because it says: " + quote(complaints, env))
	case len(complaints) > 0:
		return rejection("MinIO says: " + quote(complaints, env))
	}
	return nil
}

func quote(complaints []string, env []protocol.Var) string {
	var words []string
	for _, c := range complaints {
		words = append(words, errorType.ReplaceAllString(c, ""))
	}
	return oneLine(redact(strings.Join(words, "; "), env))
}

// try has the launcher look up the generation's variables and, with run, start it.
func (t *trial) try(ctx context.Context, c candidate, run bool) (control.Tried, error) {
	order := control.Trial{Start: *c.start, Run: run}
	for _, ca := range c.CAs {
		order.CAs = append(order.CAs, ca.Data)
	}
	// ask drops the order of an Apply that has been replaced, which would call off the trial of its successor.
	conn, _ := ask(ctx, t.agent, func() *control.Conn {
		// An earlier agent's trial may still answer.
		t.trials.asked = max(t.trials.asked, uint64(t.began.UnixNano())) + 1
		order.Number = t.trials.asked
		t.tell(control.Command{Op: control.OpTry, Trial: &order})
		return t.server.conn
	})
	for conn != nil && sleep(ctx, trialPoll) {
		tried, _ := ask(ctx, t.agent, func() control.Tried {
			if t.server.conn != conn {
				return control.Tried{Number: order.Number, Problem: errNoLauncher.Error()}
			}
			return t.trials.answer
		})
		switch {
		case ctx.Err() != nil || tried.Number != order.Number:
		case tried.Problem != "":
			return tried, errors.New("its trial has no result: " + tried.Problem)
		default:
			if c.ID == t.target.ID {
				t.post(ctx, func() { t.warnOfUnknown(context.WithoutCancel(ctx), tried.Unknown) })
			}
			if tried.NoRoom {
				return tried, errNoRoom
			}
			return tried, nil
		}
	}
	return control.Tried{}, errNoLauncher
}

func (a *agent) warnOfUnknown(ctx context.Context, unknown []control.Unknown) {
	var warnings []string
	for _, u := range unknown {
		warning := "MinIO does not know the variable " + u.Name
		if u.Nearest != "" {
			warning += "; did you mean " + u.Nearest + "?"
		}
		warnings = append(warnings, warning)
		if !slices.Contains(a.trials.unknown, warning) {
			a.event(ctx, kube.Warning, "UnknownVariable", warning)
		}
	}
	a.trials.unknown = warnings
}

// connectToOutside opens and closes a connection to each service that next newly names, or cannot start without.
func connectToOutside(ctx context.Context, next, former protocol.Content) error {
	known := minio.OutsideServices(former)
	for _, service := range minio.OutsideServices(next) {
		isNew := !slices.ContainsFunc(known, func(k minio.Outside) bool { return slices.Equal(k.Addresses, service.Addresses) })
		if !isNew && !service.Vital {
			continue
		}
		if err := connectToAny(ctx, service.Addresses); err != nil {
			return rejection(fmt.Sprintf("nothing answers at the address in %s: %s", service.Variable, whyNoAnswer(err)))
		}
	}
	return nil
}

func connectToAny(ctx context.Context, addresses []string) (err error) {
	for _, address := range addresses {
		var conn net.Conn
		if conn, err = (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address); err == nil {
			_ = conn.Close()
			return nil
		}
	}
	return err
}

// whyNoAnswer leaves out the address, which is part of a value.
func whyNoAnswer(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its name does not resolve"
	}
	return "the connection times out"
}
