package agent

import (
	"context"
	"maps"
	"slices"

	"lockstep.local/lockstep/protocol"
)

// stageSecret puts the mounted Secret to use. It can be repeated.
func (a *agent) stageSecret(ctx context.Context) {
	a.useGossipKey(ctx)
	keep := []protocol.ID{protocol.ID(a.server.state.Generation)}
	a.problems.staging = map[protocol.ID]error{}
	maps.Copy(a.problems.staging, a.secret.Invalid)
	for _, gen := range a.secret.Generations {
		keep = append(keep, gen.ID)
		a.answerOldWebhook(ctx, gen)
		changed, err := a.disk.Stage(gen)
		if changed {
			a.Log.Info("staged", "generation", gen.Number)
		}
		if err == nil && gen.ID == a.server.active {
			err = a.disk.InstallCertificates(gen)
		}
		if err != nil {
			a.problems.staging[gen.ID] = err
		}
	}
	// What the record names stays even if the Secret has lost it.
	if a.record != nil {
		if err := a.disk.Prune(slices.Concat(keep, a.record.Named())); err != nil {
			a.Log.Warn("cannot remove an old generation", "error", err)
		}
	}
	a.raise(protocol.Staged{IDs: a.disk.Staged()})
}
