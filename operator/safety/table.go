package safety

import "slices"

// Table lists every disruption, in the order of the manual.
var Table = []Disruption{Proposal, Roll, UnreadyPod, Repair, Eviction, Adoption, AdoptionAtOnce, Drain, RunningDrain, PoolRemoval, WholeVolume, FailedVolume, LostVolume, Growth, ClaimTemplate, Stop, PodRemoval}

// None of these looks at health: a repair must not wait for what it would fix.
var (
	recordChecks = []Check{notPaused, noOpenRound, templateObserved}
	repairChecks = slices.Concat(recordChecks, []Check{noVolumeLeaving})
)

// These pass once the tenant has nothing else to do, and can spare a pod.
var steadyChecks = []Check{noPendingGeneration, noComingImage, noDrain, keysAvailable, keyFileUnchanged, writeQuorumStays, everyServerServes}

// These guard the deletion of any PVC that may hold data. The audit comes last, since it costs most.
var dataChecks = []Check{templateHasTarget, poolStampStays, lastVolumeHealed, everyOnlineDriveSeen, restCanRebuild, dataFits}

// The disruptions.
var (
	Proposal = Disruption{"Proposing a generation", []Check{dataStaysReadable, releaseKnown, keyFileMounted}}

	Roll = Disruption{"Replacing a pod that is ready", slices.Concat(repairChecks, []Check{permitted}, steadyChecks, []Check{everyDriveSeen, noDriveHealing, objectsStayReadable})}
	// An unready pod may still lend its drives, and may be unready only for want of a peer that the new template broke.
	UnreadyPod = Disruption{"Replacing a pod that runs but is not ready", slices.Concat(repairChecks, []Check{permittedOrStuck, newPodsReady})}
	Repair     = Disruption{"Replacing a broken pod, or a PVC that was never bound", repairChecks}
	// Those that need a survey come last, because a budget that is open skips them while nothing changes.
	Eviction       = Disruption{"Allowing an eviction", []Check{noVolumeReplaced, keyFileUnchanged, poolServes, poolHealed, poolDrivesWhole, everyOnlineDriveSeen}}
	Adoption       = Disruption{"Replacing a pod of minio/operator that runs", []Check{notPaused, noOpenRound, keysAvailable, everyDriveSeen, noDriveHealing, objectsStayReadable}}
	AdoptionAtOnce = Disruption{"Replacing all pods of minio/operator together", []Check{notPaused, noOpenRound, keysAvailable}}

	// A refusal that follows from the layout comes first, since no wait would end it.
	WholeVolume = Disruption{"Replacing a volume that works", slices.Concat([]Check{layoutCanRebuild}, recordChecks, []Check{permitted}, steadyChecks, []Check{minIOAnswers, everyDriveWhole, objectsStayReadable}, dataChecks)}
	// A drive that is out already waits for nothing that it might itself be holding up.
	FailedVolume  = Disruption{"Replacing a volume that has failed", slices.Concat([]Check{layoutCanRebuild}, recordChecks, []Check{writeQuorumStays, minIOAnswers}, dataChecks)}
	LostVolume    = Disruption{"Replacing a pod whose PVC is gone", recordChecks}
	Growth        = Disruption{"Growing volumes", []Check{notPaused}}
	ClaimTemplate = Disruption{"Making a StatefulSet again, for a new claim template", []Check{notPaused, statefulSetSettled}}

	Stop       = Disruption{"Stopping all servers", []Check{notPaused, permitted, noOpenRound, noPodReplaced, noDrain, keyFileUnchanged, noClaimDeleted}}
	PodRemoval = Disruption{"Removing the pods of a tenant that has stopped", []Check{noClaimDeleted}}
)
