package safety

import (
	"cmp"
	"slices"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/status"
)

// DrainFacts is what is known for the removal of one pool.
type DrainFacts struct {
	// Settled says that the tenant runs what its spec asks for, and that no pool is joining.
	Settled bool
	// Ahead names a pool whose removal is under way, or is "".
	Ahead string
	// NoRoom says why the other pools cannot take its objects, or is "".
	NoRoom string
	// CannotProve lists its pods that would vote for its removal without searching their drives.
	CannotProve []string

	// Closed says that a drain has been started, after which MinIO puts no new object into the pool.
	Closed bool
	// Unaware lists the servers that have not heard of that, and Unasked those that do not say.
	Unaware, Unasked []string
	// Uploading lists the servers that have been receiving objects ever since.
	Uploading []string
	// UploadsUncounted says that Exposure's OpenUploads is needed, and is not of this moment.
	UploadsUncounted bool

	Exposure
	// Unchecked says which keys have yet to be looked at on the drives, or is "".
	Unchecked string
}

// The disruptions of a pool's removal. MinIO closes a pool only by starting its
// drain, and only a closed pool stands still while its objects are checked. So a
// drain passes its checks twice: to close the pool, and to move clients' objects.
var (
	Drain = Disruption{"Starting a pool's drain", []Check{
		oneRemovalAtATime, specInEffect, releaseCanDrain, nothingAtRisk, notPaused, everyServerServes, enoughRoom, drainPermitted, PodsCanProve,
		everyDriveSeen, noDriveHealing, objectsStayReadable, everyServerAnswers, uploadsHaveLanded, everyKeyChecked, poolAudited, uploadsCounted,
	}}
	RunningDrain = Disruption{"Letting a drain go on", []Check{nothingAtRisk}}
	PoolRemoval  = Disruption{"Proposing the list without a drained pool", []Check{everyServerAnswers, PodsCanProve}}
)

var oneRemovalAtATime = Check{"OneRemovalAtATime", "No other pool is being removed", func(f Facts) Answer {
	return waitIf(f.Drain.Ahead != "", "pool "+f.Drain.Ahead+" is removed first")
}}

// A pool that is closed takes no new object, so its drain is not left half done for a week.
var drainPermitted = Check{permitted.Name, permitted.Requires + ", unless the pool is closed already", func(f Facts) Answer {
	return permitted.Ask(f).onlyIf(!f.Drain.Closed)
}}

var specInEffect = Check{"SpecInEffect", "The rest of the spec is in effect", func(f Facts) Answer {
	return waitIf(!f.Drain.Settled, "the rest of the spec is not yet in effect")
}}

// A round that the pool's pods abandon starts the servers with the pool in their list.
var releaseCanDrain = Check{"ReleaseCanDrain", "MinIO is RELEASE.2024-07-04 or later, and so starts with a drained pool in its list", func(f Facts) Answer {
	build := f.Drain.Build
	switch {
	case build == nil:
		return Answer{Verdict: Unknown, Why: f.Drain.unknown()}
	case build.ExitsWithDrainedPool():
		return Answer{Verdict: Refused, Reason: status.DrainUnsafe, Why: "MinIO of " + build.Day +
			" does not start while a drained pool is in its list, so a removal could not be taken back; upgrade to RELEASE.2024-07-04 or later"}
	}
	return Passed
}}

var nothingAtRisk = Check{"NothingAtRisk", "No bucket is known to be open to a loss that this release's drain causes, unless an annotation names both", func(f Facts) Answer {
	if f.Drain.Build == nil || f.Drain.Buckets == nil {
		return Answer{Verdict: Unknown, Why: f.Drain.unknown()}
	}
	f.Drain.RacingTarget = slices.ContainsFunc(f.RacingPools, func(name string) bool { return name != f.Pool.Name })
	risks := f.Drain.Risks(f.Drain.Closed)
	if len(risks) > 0 {
		return Answer{Verdict: Refused, Reason: status.DrainUnsafe, Why: f.Drain.explain(risks)}
	}
	return Passed
}}

var enoughRoom = Check{"EnoughRoom", "The pools that stay have room for the objects", func(f Facts) Answer {
	return Answer{Verdict: Refused, Reason: status.NotEnoughRoom, Why: f.Drain.NoRoom + "; add a pool or delete data, and the drain begins by itself"}.onlyIf(f.Drain.NoRoom != "")
}}

// PodsCanProve is the check that the ordinary roll helps to pass.
var PodsCanProve = Check{"PodsCanProve", "Each pod of the pool searches its drives before it votes for the removal; those of older releases of Lockstep are replaced first", func(f Facts) Answer {
	return waitIf(len(f.Drain.CannotProve) > 0, "these pods have not said that they can search their drives: "+status.List(f.Drain.CannotProve))
}}

// A server that has missed the start of a drain still writes to the pool. Another start tells it.
var everyServerAnswers = Check{"EveryServerAnswers", "Every server says whether it knows that the pool is closed", func(f Facts) Answer {
	return unknownIf(len(f.Drain.Unasked) > 0, status.List(f.Drain.Unasked)+" cannot be asked")
}}

// An upload picks its pool when it begins. If it lands there while its key is being moved, the drain erases it.
var uploadsHaveLanded = Check{"UploadsHaveLanded", "Since the pool was closed, each server has had a moment without an upload, or 10 minutes have passed", func(f Facts) Answer {
	return waitIf(len(f.Drain.Uploading) > 0, "uploads that began before the pool was closed may be under way on "+status.List(f.Drain.Uploading))
}}

var everyKeyChecked = Check{"EveryKeyChecked", "The metadata of every key has been read from the drives, before the pool was closed and again since", func(f Facts) Answer {
	why := cmp.Or(f.Drain.Silent, f.Drain.Unchecked)
	return unknownIf(why != "", why)
}}

var uploadsCounted = Check{"UploadsCounted", "The pool has just been searched for open multipart uploads, unless it is closed already or their loss is accepted", func(f Facts) Answer {
	return unknownIf(f.Drain.UploadsUncounted, "the operator is looking for open multipart uploads on the drives; if that lasts, its log has the cause")
}}

// MinIO heals no pool once its drain has begun, and leaves behind what it does not list.
var poolAudited = Check{"PoolAudited", "An audit has healed every object of the pool, unless that is closed already", surveyed(func(f Facts) Answer {
	if f.Drain.Closed {
		return Passed
	}
	for _, set := range minio.SetsOf(f.Pools(), f.Pools().Index(f.Pool.Name)) {
		audit := f.Audits[set]
		if !audit.Fresh {
			return Answer{Verdict: Unknown, Why: audit.Remark("MinIO is checking and healing every object of the pool"), Audit: &set}
		}
	}
	return Passed
})}
