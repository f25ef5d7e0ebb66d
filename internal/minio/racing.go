package minio

import "lockstep.local/lockstep/protocol"

// RacingPools names the pools in which a read can destroy an acknowledged write of the same key.
//
// With several pools, a read takes its lock on the servers of the first erasure set of the first pool, and a write on
// those of its own set. Elsewhere a read can therefore see a version on only some drives. If more drives lack it than
// the parity covers, MinIO takes the key for dangling, and deletes that version or the one before. Where parity is
// half the set, a read ends as soon as half the drives agree, and does not get that far.
//
// A put has been open to this since RELEASE.2024-09-13. The end of a multipart upload lacked the lock before that too.
func RacingPools(pools protocol.Pools) (racing []string) {
	for i, p := range pools {
		locksApart := i > 0 || p.Servers > p.SetSize
		if len(pools) > 1 && locksApart && 2*p.Parity < p.SetSize {
			racing = append(racing, p.Name)
		}
	}
	return racing
}
