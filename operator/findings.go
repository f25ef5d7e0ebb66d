package operator

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/operator/certs"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/status"
)

// note turns a step's error into a finding.
func (p *pass) note(ctx context.Context, err error) {
	finding := findingOf(err)
	switch {
	case err == nil:
		return
	case finding != nil:
	case (apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)) && p.memory.conflicts < maxConflicts:
		p.memory.conflicts++
		p.conflict = true
		return
	default:
		log.FromContext(ctx).Error(err, "a step failed")
		finding = status.Wait(status.Retrying, err.Error())
		p.requeueWithin(errorRetry)
	}
	p.findings = append(p.findings, finding)
}

// findingOf returns nil for an error that trying again may mend.
func findingOf(err error) *status.Finding {
	finding, _ := errors.AsType[*status.Finding](err)
	switch {
	case finding != nil:
	case is[*config.Invalid](err):
		return status.Stall(status.InvalidConfiguration, err.Error())
	case is[*certs.Invalid](err):
		return status.Stall(status.InvalidCertificate, err.Error())
	case is[*children.Refusal](err):
		return status.Stall(status.InvalidSpec, err.Error())
	}
	return finding
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
