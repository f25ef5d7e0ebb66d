package edits

import (
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/operator/kes"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/status"
)

// AdmitKeyStore refuses a key store that KES must not be pointed at.
func (r *Reviewer) AdmitKeyStore(store []guard.Setting) error {
	answer := safety.WithoutLoss(r.judge.Settings(guard.Settings{guard.KeyStore: store}))
	if answer.Verdict == safety.Yes {
		return nil
	}
	return status.Stall(answer.Reason, answer.Why)
}

// LearnKeyStore keeps the way back to the former store open until every pod of KES has started on the new one.
func (r *Reviewer) LearnKeyStore(server kes.State) {
	inUse := r.served != nil && config.NeedsOwnKES(r.Tenant, r.served.Content, r.ClusterDomain)
	if inUse && server.Store != nil && (server.Err == nil || !r.judge.Remembers(guard.KeyStore)) {
		r.judge.Learn(guard.Settings{guard.KeyStore: server.Store})
	}
}
