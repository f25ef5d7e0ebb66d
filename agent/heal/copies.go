package heal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"lockstep.local/lockstep/agent/drives"
	"lockstep.local/lockstep/internal/minio"
)

// digest is what one drive holds of an object. All but the Claim is zero if the drive has no copy.
type digest struct {
	// File is "" too where no agent could set the copy aside.
	File string `json:"file,omitempty"`
	// Exact is the same on all drives that agree on everything.
	Exact string `json:"exact,omitempty"`
	// Versions holds the attributes of each version that is older than the catch-up.
	// It leaves the rest out, so that a key which clients keep writing can be seen to be right.
	Versions map[string]string `json:"versions,omitempty"`
	// Needed is how many drives rebuild every version.
	Needed int `json:"needed,omitempty"`
	// MinIO heals a small null version to a large one without dropping the small one's
	// shard, and then reads that. Large is a copy whose null version is large, Garbled
	// one to which this has happened, and OnlyNull one that has no other version to lose.
	OnlyNull bool `json:"onlyNull,omitempty"`
	Large    bool `json:"large,omitempty"`
	Garbled  bool `json:"garbled,omitempty"`
	// Short is a copy that lacks the shard of some part. A drive that missed parts of a multipart
	// upload, and is back for its completion, gets the same xl.meta as the others.
	Short bool `json:"short,omitempty"`
	// Opaque is set for a copy in a format that only MinIO can judge.
	Opaque bool `json:"opaque,omitempty"`
	// Claim is that of the drive's agent.
	Claim claim `json:"claim,omitempty"`
}

// digestOf takes a copy that exists.
func digestOf(c drives.Copy, before time.Time) digest {
	versions, err := minio.ParseVersions(c.Meta)
	if err != nil {
		return digest{File: c.File, Opaque: true}
	}
	d := digest{File: c.File, Versions: map[string]string{}}
	var headers []byte
	for _, v := range versions {
		headers, d.Needed = append(headers, v.Header...), max(d.Needed, v.Needed)
		d.Short = d.Short || (c.Parts != nil && c.Parts[v.DataDir.String()] < v.Parts())
		if v.IsNull() && v.Needed > 0 {
			d.OnlyNull, d.Large, d.Garbled = len(versions) == 1, !v.Inline, !v.Inline && c.NullData
		}
		if time.Unix(0, v.Modified).Before(before) {
			d.Versions[versionKey(v.ID, v.Modified)] = sum([]byte(v.Attributes()))
		}
	}
	if headers != nil {
		d.Exact = sum(headers)
	}
	return d
}

func versionKey(id [16]byte, modified int64) string { return sum(fmt.Append(nil, id, modified)) }

func sum(data []byte) string {
	all := sha256.Sum256(data)
	return hex.EncodeToString(all[:8])
}

// copies holds an object's digest on each whole drive of its erasure set, in the set's order.
type copies struct {
	drives.Object
	on []digest
}

func (c copies) opaque() bool {
	return slices.ContainsFunc(c.on, func(d digest) bool { return d.Opaque })
}

// identical reports whether the drives have the very same versions, and all their shards.
func (c copies) identical() bool {
	return !c.opaque() && !slices.ContainsFunc(c.on, func(d digest) bool { return d.Exact != c.on[0].Exact || d.Garbled != c.on[0].Garbled || d.Short })
}

// verdict says, by a drive's index in copies.on, how it differs from what was acknowledged.
type verdict struct {
	// lacking drives miss a version, and wrong ones that or anything else.
	lacking, wrong []bool
	// right counts the other drives, and needed is how many rebuild every version.
	right, needed int
}

// judge takes the size of the set. Every write that was acknowledged reached more than
// half of it, so a version on which no such majority agrees is held against no drive.
func (c copies) judge(size int) verdict {
	type vote struct{ version, attributes string }
	votes, holders := map[vote]int{}, map[string]int{}
	for _, d := range c.on {
		for version, attributes := range d.Versions {
			votes[vote{version, attributes}]++
			holders[version]++
		}
	}
	v := verdict{lacking: make([]bool, len(c.on)), wrong: make([]bool, len(c.on))}
	exists := false
	for cast, n := range votes {
		exists = exists || 2*holders[cast.version] > size
		for i, d := range c.on {
			attributes, has := d.Versions[cast.version]
			deleted := 2*(len(c.on)-holders[cast.version]) > size
			v.lacking[i] = v.lacking[i] || (!has && 2*holders[cast.version] > size)
			v.wrong[i] = v.wrong[i] || v.lacking[i] || (2*n > size && attributes != cast.attributes) || (has && deleted)
		}
	}
	// Releases of early 2021 wrote small objects so, on every drive.
	if slices.ContainsFunc(c.on, func(d digest) bool { return d.Large && !d.Garbled }) {
		for i, d := range c.on {
			v.lacking[i], v.wrong[i] = v.lacking[i] || d.Garbled, v.wrong[i] || d.Garbled
		}
	}
	// What every drive lacks, no heal brings back.
	if slices.ContainsFunc(c.on, func(d digest) bool { return d.Needed > 0 && !d.Short }) {
		for i, d := range c.on {
			v.lacking[i], v.wrong[i] = v.lacking[i] || d.Short, v.wrong[i] || d.Short
		}
	}
	// What is left of a deleted object is on too few drives to be read, and MinIO clears it away.
	if !exists || c.opaque() {
		clear(v.lacking)
		clear(v.wrong)
	}
	for i, d := range c.on {
		v.needed = max(v.needed, d.Needed)
		if !v.wrong[i] {
			v.right++
		}
	}
	return v
}

// rebuildable reports whether the right drives rebuild every version without the
// wrong ones. Only those are ever set aside, so it holds however the agents of a set interleave.
func (v verdict) rebuildable() bool { return v.right >= max(v.needed, 1) }

// readsRight reports whether clients get the right answers as things are: MinIO
// takes an object's attributes from the first drive.
func (v verdict) readsRight() bool { return !v.wrong[0] && !slices.Contains(v.lacking, true) }
