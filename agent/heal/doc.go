// Package heal is the agent's part of a catch-up. It finds the objects that were
// lately written to its pod's drives, compares each with its peers' copies, and
// has MinIO heal those that differ. So only what was missed costs MinIO any work.
//
// # A catch-up
//
//  1. The operator waits until every server sees every drive that is online, and asks the pool's agents by a pod annotation.
//  2. Each agent looks through one of its drives in each erasure set for the objects whose xl.meta was written
//     since the pool was last seen whole, less a minute. That includes MinIO's own users and settings.
//  3. It compares each with the copies on the set's other drives, which their agents read, and counts the shards of its parts.
//  4. One agent at a time has MinIO heal an object that differs, while the others wait and compare again.
//  5. Where a drive still has other tags or locks than most, its xl.meta is moved to MinIO's folder of temporary files,
//     and MinIO builds it again. That is done only if the drives that agree can rebuild every version, and a file
//     that gets no successor is put back after 30 minutes.
//
// MinIO cannot be asked to heal a key by name if that has a character other than ASCII letters, digits and _./~+=,:@-.
// It then heals all keys that begin as that one does before the character. It never lists or heals a key that continues
// that of another object with a slash, so the agent reads each version, which makes MinIO heal it. A delete marker
// of such a key cannot be healed.
//
// # A return
//
// A server that starts alone first drops or hides its copies that would give a wrong answer.
//
//  1. Its agent has a peer's MinIO tell it of every write from now on, until a minute after the start.
//  2. A peer's agent looks through one drive of each erasure set for what was written since this pod's drives were last
//     written, less a minute. If no agent answers, the buckets without versioning are listed instead.
//  3. A copy goes only if it holds nothing but an older version, and MinIO has acknowledged the newer one or can read it without this pod.
//  4. Any other copy is compared with those of the peers' agents. If most drives of the set have other tags or locks, or have
//     replaced one of its versions, and can read all its other versions without it, its xl.meta is set aside for the catch-up.
//  5. A drive can get one write of a key and miss the next, since each peer takes it back on a timer of its own.
//     Such a copy goes, or is hidden, once most drives of its set hold that next write.
//
// For a day afterwards, WatchLateUploads repairs the uploads that were open during the absence.
package heal
