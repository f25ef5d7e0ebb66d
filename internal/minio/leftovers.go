package minio

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"lockstep.local/lockstep/protocol"
)

// globEscaper quotes a name for Inspect, which takes a pattern. Some releases read a backslash as a separator.
var globEscaper = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", `\`, `[\\]`)

// metaCopy is one drive's metadata file of an object.
type metaCopy struct {
	pod  string
	data []byte
}

// Matters reports whether clients would lose anything if pod's pool left with
// the given metadata file, which that pod has seen on a drive. Its errors name no object.
func (c *Client) Matters(ctx context.Context, pod, bucket, file string) (bool, error) {
	archive, err := c.inspect(ctx, bucket, globEscaper.Replace(file))
	if err != nil {
		return false, fmt.Errorf("MinIO does not show the other drives' copies of a file %s", adminCode(err))
	}
	var copies []metaCopy
	for _, entry := range archive.File {
		if !strings.HasSuffix(entry.Name, "/"+bucket+"/"+file) {
			continue
		}
		// What cannot be read does not parse, and so counts as an object.
		data, _ := readEntry(entry)
		copies = append(copies, metaCopy{podOf(entry.Name), data})
	}
	return matters(c.pools, pod, copies, formatsIn(archive))
}

func matters(pools protocol.Pools, pod string, copies []metaCopy, formats []driveFormat) (bool, error) {
	var leaving protocol.Pools
	for _, pool := range pools {
		if pool.Has(pod) {
			leaving = protocol.Pools{pool}
		}
	}
	var here, elsewhere []metaCopy
	own := false
	for _, copied := range copies {
		own = own || copied.pod == pod
		if leaving.Has(copied.pod) {
			here = append(here, copied)
		} else {
			elsewhere = append(elsewhere, copied)
		}
	}
	if !own || leaving == nil {
		return false, errors.New("MinIO does not show a file that was on this pod's drives")
	}
	// No parity exceeds half a set, so fewer shards are the remains of a delete that a drive missed.
	quorum := (leaving[0].SetSize + 1) / 2
	shards, newestMarker := tally(here)
	// A drain leaves a lone delete marker behind on purpose, but that may be all that hides another pool's version.
	if shards >= quorum || (len(here) >= quorum && hides(newestMarker, elsewhere)) {
		return true, nil
	}
	answered := 0
	for _, format := range formats {
		if leaving.Has(format.pod) {
			answered++
		}
	}
	if all := leaving[0].Servers * leaving[0].Drives; answered < all || !viewOf(formats, pools).Writable {
		return false, fmt.Errorf("too few drives answer to tell whether a file is part of an object: %d of the pool's %d", answered, all)
	}
	return false, nil
}

// tally counts the copies that hold, or may hold, a version with content.
func tally(copies []metaCopy) (shards int, newestMarker int64) {
	for _, copied := range copies {
		versions, err := parseVersions(copied.data)
		holds := err != nil
		for _, v := range versions {
			if v.marker {
				newestMarker = max(newestMarker, v.modTime)
			} else {
				holds = true
			}
		}
		if holds {
			shards++
		}
	}
	return shards, newestMarker
}

// hides reports whether the newest version among the copies is an object, and no newer than the marker.
func hides(marker int64, copies []metaCopy) bool {
	var newest version
	for _, copied := range copies {
		versions, _ := parseVersions(copied.data)
		for _, v := range versions {
			if v.modTime > newest.modTime {
				newest = v
			}
		}
	}
	return newest.modTime != 0 && !newest.marker && newest.modTime <= marker
}
