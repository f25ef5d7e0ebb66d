// Package edits holds an edit against what a tenant has stored, and objects if MinIO could not read that afterwards.
package edits

import (
	"context"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/desired"
	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/operator/images"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Reviewer serves one pass. Call Recall first.
type Reviewer struct {
	snapshot.Snapshot
	// Reader is uncached.
	Reader client.Reader
	Stamps *pools.Stamps
	// Servers is nil while MinIO cannot be asked.
	Servers       *servers.Servers
	ClusterDomain string
	// Rounds is the cost of the digests in a new guard.Memory.
	Rounds int
	// GuessReleases lets a prediction go by an image's name, as it cannot run the binary.
	GuessReleases bool
	Memory        *Memory

	judge    guard.Judge
	keyFiles config.KeyFiles
	// stored is the memory as the PVCs had it, and served the generation that it has learned from, if any.
	stored string
	served *protocol.Generation
}

// Memory outlives a pass. Losing it costs only time.
type Memory struct {
	digests      guard.Digests
	askedRelease time.Time
}

// Review returns want with its objection, if there is one. Content that cannot be judged is taken out.
func (r *Reviewer) Review(ctx context.Context, want desired.State) desired.State {
	err := r.reviewKeyFile(ctx, &want)
	if err == nil && want.Content != nil {
		err = r.reviewContent(ctx, &want)
	}
	if err != nil {
		want.Content, want.Faults = nil, append(want.Faults, err)
	}
	return want
}

// reviewKeyFile keeps the pods as they are while a new one would not get the key that
// its peers have. That takes no new generation, only an edit of a Secret or a mount.
func (r *Reviewer) reviewKeyFile(ctx context.Context, want *desired.State) error {
	running := r.InUse()
	if running == nil {
		return nil
	}
	settings, err := r.settingsOf(ctx, running.Content)
	key := guard.Settings{guard.StaticKey: settings[guard.StaticKey]}
	if err != nil || len(guard.Refused(r.judge.Settings(key))) > 0 {
		want.KeyFileChanged, want.Objects = true, nil
		return err
	}
	// This takes note of a file that has changed, or a key that has gone, with consent.
	if r.served != nil && r.served.ID == running.ID {
		r.judge.Learn(key)
	}
	return nil
}

func (r *Reviewer) reviewContent(ctx context.Context, want *desired.State) error {
	facts, err := r.factsOfEdit(ctx, *want.Content, want.Plan.List(pools.Member), slices.Concat(want.Layout.Members, want.Layout.Joining))
	if err != nil {
		return err
	}
	if running := r.InUse(); running != nil && !running.Same(*want.Content) {
		facts.LackKeyFile, err = r.lackKeyFile(ctx, *want.Content)
		if err != nil {
			return err
		}
	}
	objection := safety.Proposal.Objection(facts)
	r.noteProposedRelease(want.Content.Image, objection == nil)
	switch {
	case objection == nil:
	case objection.Reason == status.FetchingImage && want.Images.Blocked != nil:
		want.Objection = want.Images.Blocked
	case objection.Reason == status.FetchingImage:
		want.Objection = objection.Finding("")
	default:
		// No roll waits for an image that is not on its way.
		want.Objection, want.Images.Coming = objection.Finding(""), ""
	}
	return nil
}

// Allows reports whether the servers may start with that content. It is asked of a proposal that stands, too.
func (r *Reviewer) Allows(ctx context.Context, c protocol.Content, members protocol.Pools) bool {
	facts, err := r.factsOfEdit(ctx, c, members, c.Pools)
	return err == nil && safety.Proposal.Objection(facts) == nil
}

// Warnings says what the tenant is at risk of as it runs.
func (r *Reviewer) Warnings() []string {
	running := r.InUse()
	if running == nil {
		return nil
	}
	return r.judge.Warnings(guard.Deployment{Pools: r.PoolsInUse(), Server: r.serverOf(running.Image)})
}

// factsOfEdit returns what the servers would lose by starting with that content and the wanted pools, some of which may have yet to join it.
func (r *Reviewer) factsOfEdit(ctx context.Context, c protocol.Content, members, wanted protocol.Pools) (safety.Facts, error) {
	settings, err := r.settingsOf(ctx, c)
	if err != nil {
		return safety.Facts{}, err
	}
	judge := &r.judge
	facts := safety.Facts{Losses: judge.Settings(settings)}
	server := r.serverOf(c.Image)
	switch {
	case server.Release != "":
		facts.Losses = append(facts.Losses, judge.Release(server)...)
	case len(judge.Memory.Ran) > 0 && !r.runsImage(c.Image):
		facts.UnseenImage = c.Image
	}
	facts.Losses = append(facts.Losses, r.poolLosses(members, guard.Deployment{Pools: r.WithStoredParity(wanted, c), Server: server})...)
	return facts, nil
}

// poolLosses compares the wanted pools with those that run or, while none do, with the members, which may hold data already.
func (r *Reviewer) poolLosses(members protocol.Pools, wanted guard.Deployment) []guard.Loss {
	present := guard.Deployment{Pools: r.PoolsInUse(), Server: wanted.Server}
	switch running := r.InUse(); {
	case running == nil:
		present.Pools = slices.DeleteFunc(slices.Clone(wanted.Pools), func(p protocol.Pool) bool { return members.Index(p.Name) < 0 })
	// An image that no pod has seen may have the fix, and the edit waits for its release anyway.
	case wanted.Release != "":
		present.Server = r.serverOf(running.Image)
	}
	return r.judge.Pools(present, wanted)
}

func (r *Reviewer) settingsOf(ctx context.Context, c protocol.Content) (guard.Settings, error) {
	file, err := r.keyFiles.Read(ctx, c, config.MountsOfSpec(r.Tenant))
	return guard.SettingsWith(c, file), err
}

// runsImage reports whether the image's binary is already that of the servers.
func (r *Reviewer) runsImage(image string) bool {
	if committed := r.Record.Committed; committed != nil {
		return committed.Image == image
	}
	if running := r.Running(); running != nil {
		return running.Image == image
	}
	// The Secret is lost as well, and the pods that have outlived it run what the PVCs remember.
	ran := r.judge.Memory.Ran
	survives := func(pod string) bool { return r.Pods.Down(pod) == "" }
	return len(ran) > 0 && ran[0].Image == image && slices.ContainsFunc(r.Record.Former, survives)
}

// serverOf returns the server that a generation with that image would run. Its Release is "" until a pod has seen it.
func (r *Reviewer) serverOf(image string) guard.Server {
	memory, releases := r.judge.Memory, images.Releases(r.Pods, image)
	server := guard.Server{Image: image}
	switch {
	case len(releases) > 0 && r.runsImage(image):
		// Under the same image, agents keep to the committed binary while any pod has it.
		server.Release = releases[len(releases)-1]
	case len(releases) > 0:
		server.Release = releases[0]
	case memory.Proposed.Image == image:
		server = memory.Proposed
	case r.GuessReleases && !r.runsImage(image):
		server.Release = memory.Guess(image)
	}
	return server
}

// noteProposedRelease keeps the release of a new image in the memory from before its proposal until its commit.
func (r *Reviewer) noteProposedRelease(image string, allowed bool) {
	m, rec := &r.judge.Memory, r.Record
	switch pending := rec.Pending(); {
	case rec.Round != nil:
	case allowed && len(m.Ran) > 0 && !r.runsImage(image):
		m.Proposed, m.ProposedIn = r.serverOf(image), rec.UID
	case pending == nil || pending.Image != m.Proposed.Image:
		m.Proposed, m.ProposedIn = guard.Server{}, ""
	}
}

// lackKeyFile lists the pods that were made before the spec mounted the key file. MinIO would start there without a key, and say nothing.
func (r *Reviewer) lackKeyFile(ctx context.Context, c protocol.Content) (pods []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(r.Pods)) {
		has, err := r.keyFiles.Reaches(ctx, c, config.MountsOfSpec(r.Tenant), config.MountsOfPod(r.Pods[name]))
		if err != nil {
			return nil, err
		}
		if !has && c.Pools.Has(name) {
			pods = append(pods, name)
		}
	}
	return pods, nil
}

// Caveat says what a prediction cannot know of the image's release, or is "".
func (r *Reviewer) Caveat(image string) string {
	if len(r.judge.Memory.Ran) == 0 || r.runsImage(image) || len(images.Releases(r.Pods, image)) > 0 {
		return ""
	}
	known := "the release of image " + image + " is not known until a pod has run it"
	if guess := r.judge.Memory.Guess(image); guess != "" {
		known = "image " + image + " is taken for the release of " + guess + " until a pod has run it"
	}
	return known + "; one that is too old for the stored data is refused then, before anything restarts"
}
