package status

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// tenantEvents leaves Events on one tenant.
type tenantEvents struct {
	recorder events.EventRecorder
	tenant   *v2.Tenant
}

// maxEventNote is the API server's limit.
const maxEventNote = 1024

func (e tenantEvents) Normal(reason, message string) { e.emit(corev1.EventTypeNormal, reason, message) }
func (e tenantEvents) Warning(reason, message string) {
	e.emit(corev1.EventTypeWarning, reason, message)
}

func (e tenantEvents) emit(kind, reason, message string) {
	e.recorder.Eventf(e.tenant, nil, kind, reason, "Reconcile", "%s", Clip(message, maxEventNote))
}
