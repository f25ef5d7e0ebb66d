package safety

import (
	"fmt"
	"strings"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/operator/status"
)

var dataStaysReadable = Check{
	"DataStaysReadable", "The edit [makes nothing unreadable](../tasks/change-configuration.md#edits-that-would-lose-data), or `" + v2.AcceptLossAnnotation + "` names it",
	func(f Facts) Answer { return WithoutLoss(f.Losses) },
}

var releaseKnown = Check{"ReleaseKnown", "A pod has run the server of a new image, to learn its release", func(f Facts) Answer {
	return Answer{Verdict: Unknown, Reason: status.FetchingImage, Why: "no pod has said yet which release of MinIO is in image " + f.UnseenImage}.onlyIf(f.UnseenImage != "")
}}

var keyFileMounted = Check{"KeyFileMounted", "Every pod has the file of `MINIO_KMS_SECRET_KEY_FILE`", func(f Facts) Answer {
	return Answer{Verdict: No, Reason: status.ReplacingPods, Why: "the servers do not restart until the file of MINIO_KMS_SECRET_KEY_FILE is mounted in " + status.List(f.LackKeyFile) +
		"; keep the present key's source in the spec until then"}.onlyIf(len(f.LackKeyFile) > 0)
}}

var keyFileUnchanged = Check{"KeyFileUnchanged", "A server that starts would read the same static key as its peers", func(f Facts) Answer {
	return waitIf(f.KeyFileChanged, "a server that starts now would not get the static key that the data is encrypted with")
}}

// WithoutLoss refuses the losses to which the owner has not consented, and says how to consent.
func WithoutLoss(losses []guard.Loss) Answer {
	refused := guard.Refused(losses)
	if len(refused) == 0 {
		return Passed
	}
	reason, older := status.EditLosesData, ""
	var causes, consents []string
	for _, loss := range refused {
		causes = append(causes, loss.Cause)
		if loss.RemovesKES {
			reason = status.KESRemoved
			older = fmt.Sprintf(`. For the removal of spec.kes, setting %s to "true" anew does the same`, v2.RemoveKESAnnotation)
		}
	}
	// The whole value is given, so that setting it takes back no consent that this edit needs.
	for _, loss := range losses {
		consents = append(consents, loss.Consent)
	}
	return Answer{Verdict: Refused, Reason: reason, Why: fmt.Sprintf("%s. Nothing restarts. Take the edit back, or accept that with the annotation %s: %q%s",
		strings.Join(causes, "; and "), v2.AcceptLossAnnotation, strings.Join(consents, ","), older)}
}
