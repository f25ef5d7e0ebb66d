package operator

import (
	"context"
	"maps"
	"slices"
	"time"

	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/operator/images"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// edits is what a pass knows of the harm that an edit would do.
type edits struct {
	judge    guard.Judge
	keyFiles config.KeyFiles
	// stored is the memory as the PVCs had it, and served the generation that it has learned from, if any.
	stored string
	served *protocol.Generation
	// guessReleases lets a prediction go by an image's name, as it cannot run the binary.
	guessReleases bool

	// judged is set once the memory is stored. No generation is proposed before that.
	judged bool
	// hold keeps the wanted content back.
	hold *status.Finding
	// keyFileChanged is safety.Facts.KeyFileChanged.
	keyFileChanged bool
}

// editsMemory outlives a pass. Losing it costs only time.
type editsMemory struct {
	digests      guard.Digests
	askedRelease time.Time
	iam          iamCheck
}

// guardEdits refuses a spec with which MinIO could not read what it has stored.
func (p *pass) guardEdits(ctx context.Context) error {
	err := p.guardKeyFile(ctx)
	if err == nil && p.wanted != nil {
		err = p.guardWanted(ctx)
	}
	if err == nil {
		err = p.storeData(ctx)
	}
	p.edits.judged = err == nil
	return err
}

// guardKeyFile keeps the pods as they are while a new one would not get the key that
// its peers have. That takes no new generation, only an edit of a Secret or a mount.
func (p *pass) guardKeyFile(ctx context.Context) error {
	running := p.inUse()
	if running == nil {
		return nil
	}
	settings, err := p.settingsOf(ctx, running.Content)
	key := guard.Settings{guard.StaticKey: settings[guard.StaticKey]}
	if err != nil || len(guard.Refused(p.edits.judge.Settings(key))) > 0 {
		p.edits.keyFileChanged, p.renderable = true, false
		return err
	}
	// This takes note of a file that has changed, or a key that has gone, with consent.
	if p.edits.served != nil && p.edits.served.ID == running.ID {
		p.edits.judge.Learn(key)
	}
	return nil
}

func (p *pass) guardWanted(ctx context.Context) error {
	facts, err := p.factsOfEdit(ctx, *p.wanted)
	if err != nil {
		return err
	}
	if running := p.inUse(); running != nil && !running.Same(*p.wanted) {
		facts.LackKeyFile, err = p.lackKeyFile(ctx, *p.wanted)
		if err != nil {
			return err
		}
	}
	objection := safety.Proposal.Objection(facts)
	p.noteProposedRelease(objection == nil)
	switch {
	case objection == nil:
		return nil
	case objection.Verdict == safety.Refused:
		p.edits.hold = status.Stall(objection.Reason, objection.Why)
	case objection.Reason == status.FetchingImage && p.images.Hold != nil:
		p.edits.hold = p.images.Hold
		return nil
	default:
		p.edits.hold = status.Wait(objection.Reason, objection.Why)
	}
	if objection.Reason != status.FetchingImage {
		// No roll waits for an image that is not on its way.
		p.images.Coming = ""
	}
	p.findings = append(p.findings, p.edits.hold)
	return nil
}

// allows reports whether the servers may start with that content. It is asked of a proposal that stands, too.
func (p *pass) allows(ctx context.Context, c protocol.Content) bool {
	facts, err := p.factsOfEdit(ctx, c)
	return err == nil && safety.Proposal.Objection(facts) == nil
}

// factsOfEdit returns what the servers would lose by starting with that content.
func (p *pass) factsOfEdit(ctx context.Context, c protocol.Content) (safety.Facts, error) {
	settings, err := p.settingsOf(ctx, c)
	if err != nil {
		return safety.Facts{}, err
	}
	judge := &p.edits.judge
	facts := safety.Facts{Losses: judge.Settings(settings)}
	switch server := p.serverOf(c.Image); {
	case server.Release != "":
		facts.Losses = append(facts.Losses, judge.Release(server)...)
	case len(judge.Memory.Ran) > 0 && !p.runsImage(c.Image):
		facts.UnseenImage = c.Image
	}
	return facts, nil
}

func (p *pass) settingsOf(ctx context.Context, c protocol.Content) (guard.Settings, error) {
	file, err := p.edits.keyFiles.Read(ctx, c, config.MountsOfSpec(p.tenant))
	return guard.SettingsWith(c, file), err
}

// runsImage reports whether the image's binary is already that of the servers.
func (p *pass) runsImage(image string) bool {
	if committed := p.publisher.Record.Committed; committed != nil {
		return committed.Image == image
	}
	if running := p.publisher.Running(); running != nil {
		return running.Image == image
	}
	// The Secret is lost as well, and the pods that have outlived it run what the PVCs remember.
	ran := p.edits.judge.Memory.Ran
	survives := func(pod string) bool { return p.pods.Down(pod) == "" }
	return len(ran) > 0 && ran[0].Image == image && slices.ContainsFunc(p.publisher.Record.Former, survives)
}

// serverOf returns the server that a generation with that image would run. Its Release is "" until a pod has seen it.
func (p *pass) serverOf(image string) guard.Server {
	memory, releases := p.edits.judge.Memory, images.Releases(p.pods, image)
	server := guard.Server{Image: image}
	switch {
	case len(releases) > 0 && p.runsImage(image):
		// Under the same image, agents keep to the committed binary while any pod has it.
		server.Release = releases[len(releases)-1]
	case len(releases) > 0:
		server.Release = releases[0]
	case memory.Proposed.Image == image:
		server = memory.Proposed
	case p.edits.guessReleases && !p.runsImage(image):
		server.Release = memory.Guess(image)
	}
	return server
}

// noteProposedRelease keeps the release of a new image in the memory from before its proposal until its commit.
func (p *pass) noteProposedRelease(allowed bool) {
	m, rec := &p.edits.judge.Memory, p.publisher.Record
	switch pending := rec.Pending(); {
	case rec.Round != nil:
	case allowed && len(m.Ran) > 0 && !p.runsImage(p.wanted.Image):
		m.Proposed, m.ProposedIn = p.serverOf(p.wanted.Image), rec.UID
	case pending == nil || pending.Image != m.Proposed.Image:
		m.Proposed, m.ProposedIn = guard.Server{}, ""
	}
}

// lackKeyFile lists the pods that were made before the spec mounted the key file. MinIO would start there without a key, and say nothing.
func (p *pass) lackKeyFile(ctx context.Context, c protocol.Content) (pods []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(p.pods)) {
		has, err := p.edits.keyFiles.Reaches(ctx, c, config.MountsOfSpec(p.tenant), config.MountsOfPod(p.pods[name]))
		if err != nil {
			return nil, err
		}
		if !has && c.Pools.Has(name) {
			pods = append(pods, name)
		}
	}
	return pods, nil
}
