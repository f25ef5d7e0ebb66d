package status

import (
	"slices"

	"lockstep.local/lockstep/operator/snapshot"
)

// maxWarnings bounds what the pods, which the tenant's owner controls, can add to the status.
const maxWarnings = 20

// Warnings lists what the members' agents find amiss, but no reason to wait.
func Warnings(members []string, pods snapshot.Pods) (warnings []string) {
	fallbacks := snapshot.Grouped(members, func(name string) string {
		if why := pods.Agent(name).Fallback; why != "" {
			return ": requests fail for about a second in each restart, because " + why
		}
		return ""
	})
	for _, name := range members {
		warnings = append(warnings, pods.Agent(name).Warnings...)
	}
	warnings = append(fallbacks, slices.Compact(slices.Sorted(slices.Values(warnings)))...)
	warnings = warnings[:min(len(warnings), maxWarnings)]
	for i, warning := range warnings {
		warnings[i] = Clip(warning, 400)
	}
	return warnings
}
