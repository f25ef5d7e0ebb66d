package status

import (
	"fmt"
	"hash/crc32"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// tenantEvents leaves Events on one tenant.
type tenantEvents struct {
	recorder events.EventRecorder
	tenant   *v2.Tenant
}

// EventsOn is for Events outside a pass. Any goroutine may use the result.
func EventsOn(t *v2.Tenant, recorder events.EventRecorder) Events { return tenantEvents{recorder, t} }

// maxEventNote is the API server's limit.
const maxEventNote = 1024

func (e tenantEvents) Normal(reason, message string) { e.emit(corev1.EventTypeNormal, reason, message) }
func (e tenantEvents) Warning(reason, message string) {
	e.emit(corev1.EventTypeWarning, reason, message)
}

func (e tenantEvents) emit(kind, reason, message string) {
	// The recorder takes Events that differ only in their text for repeats, and keeps the first text. So each text has its own action.
	action := fmt.Sprintf("Reconcile-%08x", crc32.ChecksumIEEE([]byte(message)))
	e.recorder.Eventf(e.tenant, nil, kind, reason, action, "%s", Clip(message, maxEventNote))
}
