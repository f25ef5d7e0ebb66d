package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/protocol"
)

// Outcome is how a check ended.
type Outcome string

// The outcomes of a check.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// Result is the outcome of one check. It quotes no value of a variable.
type Result struct {
	Check   string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message,omitempty"`
}

// Report is what the checks found.
type Report struct {
	Results []Result `json:"checks"`
	// Notes say what adoption will do, and what its owner should know.
	Notes []string `json:"notes,omitempty"`
}

// Passed reports whether no check failed.
func (r Report) Passed() bool {
	return !slices.ContainsFunc(r.Results, func(result Result) bool { return result.Outcome == Failed })
}

// summary gives the failures or, without any, the notes.
func (r Report) summary() string {
	var failures []string
	for _, result := range r.Results {
		if result.Outcome == Failed {
			failures = append(failures, "check "+result.Check+": "+result.Message)
		}
	}
	if failures == nil {
		return strings.Join(r.Notes, "; ")
	}
	return strings.Join(failures, "; ")
}

// objection fails a check, and skip says why one cannot be made. Any other error is the API server's.
type (
	objection string
	skip      string
)

func (o objection) Error() string { return string(o) }
func (s skip) Error() string      { return string(s) }

func objectionf(format string, args ...any) error { return objection(fmt.Sprintf(format, args...)) }

// inspection is one run of the checks, each of which fills in some of it.
type inspection struct {
	Options
	objects
	reader client.Reader
	// tenant is a copy, with what its pods inherit.
	tenant *v2.Tenant
	now    time.Time
	report Report

	image string
	// wanted is what the spec asks for, and found what the servers run.
	wanted, found protocol.Content
	// values are the user's variables, as the old pods would read them now.
	values  map[string]string
	servers []minio.Instance
	// user and password are the root credentials that the servers took.
	user, password string
	// skipsAhead says that the pods start with wanted, and keep found to go back to.
	skipsAhead bool
	state      State
}

type check struct {
	name string
	run  func(*inspection, context.Context) error
	// asksMinIO marks a check that must reach the pods.
	asksMinIO bool
}

func local(run func(*inspection) error) func(*inspection, context.Context) error {
	return func(in *inspection, _ context.Context) error { return run(in) }
}

// stages lists the checks. Each relies on those of the stages before its own.
var stages = [][]check{
	{
		{name: "OldOperatorStopped", run: (*inspection).checkOldOperator},
		{name: "Spec", run: local((*inspection).checkSpec)},
		{name: "Services", run: (*inspection).checkServices},
		{name: "StatefulSets", run: local((*inspection).checkStatefulSets)},
	},
	{
		{name: "Volumes", run: (*inspection).checkVolumes},
		{name: "Pods", run: local((*inspection).checkPods)},
		{name: "PodIdentity", run: local((*inspection).checkPodIdentity)},
		{name: "Certificates", run: local((*inspection).checkCertificates)},
		{name: "Configuration", run: (*inspection).checkConfiguration},
	},
	{{name: "Credentials", run: (*inspection).checkCredentials, asksMinIO: true}},
	{{name: "ServersAgree", run: local((*inspection).checkServers), asksMinIO: true}},
	{{name: "Environment", run: local((*inspection).checkEnvironment), asksMinIO: true}},
	{{name: "Health", run: (*inspection).checkHealth, asksMinIO: true}},
}

// Check runs the checks that adoption begins with. It writes nothing.
func Check(ctx context.Context, reader client.Reader, t *v2.Tenant, opts Options) (Report, error) {
	live, err := readObjects(ctx, reader, t)
	if err != nil {
		return Report{}, err
	}
	if len(live.oldObjects()) == 0 {
		return Report{Results: []Result{}, Notes: []string{"nothing of this tenant is minio/operator's, so there is nothing to adopt"}}, nil
	}
	in, err := inspect(ctx, reader, t, live, opts, time.Now())
	if err != nil {
		return Report{}, err
	}
	return in.report, nil
}

func inspect(ctx context.Context, reader client.Reader, t *v2.Tenant, live objects, opts Options, now time.Time) (*inspection, error) {
	in := &inspection{Options: opts, objects: live, reader: reader, tenant: t.DeepCopy(), now: now}
	in.state = State{Phase: Checked, MountPath: t.MountPath(), SubPath: t.Spec.SubPath}
	for _, stage := range stages {
		sound := in.report.Passed()
		for _, c := range stage {
			var err error
			switch {
			case !sound:
				err = skip("an earlier check failed")
			case c.asksMinIO && in.Dial == nil:
				err = skip("only the operator can ask MinIO: set the annotation " + v2.AdoptAnnotation + " to " + CheckOnly)
			default:
				err = c.run(in, ctx)
			}
			result := Result{Check: c.name, Outcome: Passed}
			switch {
			case is[skip](err):
				result.Outcome, result.Message = Skipped, err.Error()
			case is[objection](err), is[*config.Invalid](err), is[*certs.Invalid](err):
				result.Outcome, result.Message = Failed, err.Error()
			case err != nil:
				return nil, fmt.Errorf("check %s: %w", c.name, err)
			}
			in.report.Results = append(in.report.Results, result)
		}
	}
	return in, nil
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func (in *inspection) note(format string, args ...any) {
	in.report.Notes = append(in.report.Notes, fmt.Sprintf(format, args...))
}

func (in *inspection) setOf(pool v2.Pool) *appsv1.StatefulSet {
	return in.sets[in.tenant.StatefulSetName(pool.Name)]
}
