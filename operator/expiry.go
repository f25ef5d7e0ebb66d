package operator

import (
	"context"
	"slices"
	"strings"
	"time"
)

// warningGap is how long Kubernetes keeps an Event by default.
const warningGap = time.Hour

// expiryWarning is what was last said of expiring certificates, and when.
type expiryWarning struct {
	said []string
	at   time.Time
}

// warnOfExpiry leaves an Event and no finding: the spec is still in effect.
func (p *pass) warnOfExpiry(context.Context) error {
	if p.bundle == nil {
		return nil
	}
	last, warnings := &p.memory.expiry, p.bundle.Expiring(p.tenant, p.began)
	if len(warnings) > 0 && (!slices.Equal(warnings, last.said) || p.began.Sub(last.at) >= warningGap) {
		p.events.Warning("CertificateExpiring", strings.Join(warnings, "; "))
		last.at = p.began
	}
	last.said = warnings
	return nil
}
