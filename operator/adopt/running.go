package adopt

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// askTimeout outlasts the 10 s that MinIO gives a silent peer.
const askTimeout = 15 * time.Second

// checkConfiguration builds what the spec asks for, with the certificates as they are.
func (in *inspection) checkConfiguration(ctx context.Context) error {
	t := in.tenant
	env, err := config.Resolve(ctx, in.reader, t)
	if err != nil {
		return err
	}
	list, err := poolList(t, env.Get)
	if err != nil {
		return err
	}
	issuer := certs.Issuer{Reader: in.reader, ClusterDomain: in.ClusterDomain, ReadOnly: true}
	bundle, err := issuer.Bundle(ctx, t, list.Members())
	if err == nil {
		err = issuer.AddExistingKES(ctx, t, &bundle)
	}
	if err != nil {
		return err
	}
	in.wanted, err = config.Build(t, config.Inputs{
		Env: env, ClusterDomain: in.ClusterDomain, Image: cmp.Or(t.Spec.Image, in.image), Pools: list, TLS: bundle.TLS, CAs: bundle.CAs, Leaves: bundle.Leaves,
		PublicServerURL: true,
	})
	if err != nil {
		return err
	}
	in.values, err = readUserValues(ctx, in.reader, t, in.state.Sidecar)
	return err
}

// poolList is the spec's pools, with the erasure code that an environment gives them.
func poolList(t *v2.Tenant, getenv func(string) string) (protocol.Pools, error) {
	erasure, err := minio.ParseErasure(getenv)
	if err != nil {
		return nil, objection(err.Error())
	}
	plan := pools.NewPlan(t, protocol.Record{}, nil, &pools.Stamps{}, nil)
	layout, _ := plan.Layout(erasure) // Only a plan with members is refused whole.
	if len(plan.Findings) > 0 {
		return nil, objection(plan.Findings[0].Message)
	}
	return layout.Joining, nil
}

// checkCredentials finds the root credentials that run, and with them asks the servers what else does.
func (in *inspection) checkCredentials(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	first, wanted := in.wanted.Pools.Members()[0], toMap(in.wanted.Env)
	for _, candidate := range []map[string]string{in.values, wanted} {
		content := in.wanted
		content.Env = toVars(candidate)
		server, err := in.Options.servers(in.tenant, in.pods, content).Dial(first)
		if err == nil {
			in.servers, err = server.Instances(ctx)
		}
		switch {
		case err == nil:
			in.user, in.password = content.RootCredentials()
			for _, name := range rootVariables {
				if value, set := candidate[name]; set {
					in.values[name] = value
				}
			}
			return nil
		case !errors.Is(err, minio.ErrCredentials):
			return objection(servers.NoAnswer(ctx, first, err))
		}
	}
	return objection("MinIO refuses the root credentials of the configuration Secret. If they have changed since the servers started, put the former ones back " +
		"until adoption is done. Root must have access to the admin API")
}

var releaseTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\dZ`)

func release(text string) string { return strings.ReplaceAll(releaseTime.FindString(text), ":", "-") }

func (in *inspection) checkServers() error {
	if has, wants := len(in.servers), len(in.wanted.Pools.Members()); has != wants {
		return objectionf("MinIO runs with %d servers, but spec.pools has %d", has, wants)
	}
	slices.SortFunc(in.servers, func(a, b minio.Instance) int { return cmp.Compare(a.Endpoint, b.Endpoint) })
	first := in.servers[0]
	for _, s := range in.servers {
		switch differing := differingNames(first.Env, s.Env); {
		case !s.Online:
			return objectionf("server %s is not online", s.Endpoint)
		case len(s.Env) == 0:
			return objection("this release of MinIO does not show its variables; upgrade it first")
		case s.Version != first.Version:
			return objectionf("servers %s and %s run different releases of MinIO", first.Endpoint, s.Endpoint)
		case len(differing) > 0:
			return objectionf("servers %s and %s differ in %s, so no new pod could match both; delete all pods together first",
				first.Endpoint, s.Endpoint, status.List(differing))
		}
	}
	// minio/operator, and mc admin update, swap the binary inside running containers.
	switch runs, tagged := release(first.Version), release(in.image); {
	case tagged == "" && !strings.Contains(in.image, "@"):
		in.note("the tag of image %s names no release; if it has moved, a new pod gets another MinIO than its peers run", in.image)
	case tagged != "" && runs != "" && runs != tagged:
		return objectionf("the servers run MinIO %s, but a new pod would get %s from its image; finish that upgrade first", runs, tagged)
	}
	return nil
}

// checkEnvironment makes the generation that the servers run, and compares it with the spec's.
func (in *inspection) checkEnvironment() error {
	running, wanted := in.servers[0].Env, toMap(in.wanted.Env)
	if runs := strings.TrimSpace(running[envArgs]); runs != wanted[envArgs] {
		return objectionf("the servers run on %q, but the spec gives %q; set the order of the pools, subPath, TLS or the cluster's domain back", runs, wanted[envArgs])
	}
	if running[envConfigFile] != names.ConfigDir+"/"+config.FileKey {
		return objectionf("the servers have another %s than Lockstep's pods would", envConfigFile)
	}
	found, hidden, unknown := reconstruct(running, in.values, wanted)
	if len(unknown) > 0 {
		return objectionf("the servers run with %s, whose value MinIO does not show and the spec no longer has; put it back until adoption is done", status.List(unknown))
	}
	// The servers may have them under the other spelling. Without any, MinIO would take its default.
	if user, password := (protocol.Content{Env: toVars(found)}).RootCredentials(); user != in.user || password != in.password {
		found[rootVariables[0]], found[rootVariables[1]] = in.user, in.password
	}
	list, err := poolList(in.tenant, func(name string) string { return found[name] })
	if err != nil {
		return err
	}
	if !slices.EqualFunc(list, in.wanted.Pools, func(a, b protocol.Pool) bool { return a.SetSize == b.SetSize }) {
		return objectionf("the spec gives other erasure sets than the drives have; set %s back", minio.EnvSetDriveCount)
	}

	s := &in.state
	s.Hidden, s.AtOnce = hidden, in.needsOnePause(list)
	deliberate := maps.Clone(found)
	maps.DeleteFunc(deliberate, func(name, value string) bool { _, set := wanted[name]; return !set && isIncidental(name, value) })
	if s.AtOnce {
		found = deliberate // No new server meets an old one.
	}
	in.found = in.wanted
	in.found.Env, in.found.Pools, in.found.Image = toVars(found), list, in.image
	if err := (protocol.Generation{Number: 1, ID: "0", Content: in.found}).Validate(); err != nil {
		return objection(err.Error())
	}

	s.Differences = describeChanges(deliberate, wanted)
	if in.wanted.Image != in.image {
		s.Differences = append(s.Differences, "the image changes from "+in.image+" to "+in.wanted.Image)
	}
	user, password := in.wanted.RootCredentials()
	s.NewCredentials = user != in.user || password != in.password
	// That spares a second pause. The servers never go back to another binary, so a new image has to follow later.
	in.skipsAhead = s.AtOnce && len(s.Differences) > 0 && in.wanted.Image == in.image && !s.NewCredentials && !in.tenant.ManualRestart()
	in.notePlan()
	return nil
}

// needsOnePause reports whether the pods are better replaced together.
func (in *inspection) needsOnePause(list protocol.Pools) bool {
	for _, pool := range list {
		// Its second pod would wait for a first that is not ready without it.
		if pool.Servers > 1 && in.sets[pool.StatefulSet].Spec.PodManagementPolicy == appsv1.OrderedReadyPodManagement {
			return false
		}
	}
	return slices.ContainsFunc(list.Members(), func(pod string) bool { return !list.KeepWriteQuorum([]string{pod}) })
}

func (in *inspection) notePlan() {
	if in.state.AtOnce {
		in.note("a pool has no write quorum without one of its pods, so all are replaced together, with one pause")
	} else {
		in.note("the pods are replaced one by one, and then all servers restart together once")
		in.note("MinIO checks all its objects after the first pod, which takes long if there are many")
	}
	in.note("%s", in.state.describeDifferences())
	if len(in.state.Hidden) > 0 {
		in.note("MinIO does not show %s, so the spec's value is taken to be the one that runs", status.List(in.state.Hidden))
	}
}

func (in *inspection) checkHealth(ctx context.Context) error {
	running := in.Options.servers(in.tenant, in.pods, in.found)
	survey := running.Survey(ctx, in.found.Pools.Members())
	if why := cmp.Or(survey.Silent, survey.Healing(), survey.Unseen(minio.CountDrives(in.found.Pools))); why != "" {
		return objection(why)
	}
	if len(in.found.Pools) == 1 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	first := in.found.Pools.Members()[0]
	server, err := running.Dial(first)
	if err != nil {
		return err
	}
	states, err := server.Pools(ctx)
	if err != nil {
		return objection(servers.NoAnswer(ctx, first, err))
	}
	for _, pool := range states {
		if pool.Drain == minio.DrainRunning || pool.Drain == minio.DrainComplete {
			return objectionf("the decommission of pool %s is %s; finish its removal under minio/operator first", pool.Argument, pool.Drain)
		}
	}
	return nil
}
