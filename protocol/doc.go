// Package protocol holds Lockstep's stored and sent formats and the restart
// barrier's state machine. It does no I/O, reads no clock and starts no
// goroutine: events come in and effects go out as values.
//
// The record is the only truth. It changes only by compare-and-swap, and safety uses no clock. The members are the pods of
// the committed and the proposed pool list, whatever gossip sees. The member whose name sorts first leads, and the others step
// in when it is silent. Two leaders are harmless, because only one write lands. Messages are encrypted, and can be lost,
// delayed or replayed without harm. An idle tenant sends none and writes nothing to the API server.
//
// # Rules
//
// The invariants of docs/protocol.md rest on these rules, which comments elsewhere cite by number.
//
//  1. A pod saves the newest record that it has seen before it acts on it, and starts MinIO only while that copy shows no round.
//     An agent votes only once the launcher confirms that nothing runs and that no earlier start can land.
//  2. Agents open only what the record proposes, never what a mounted Secret suggests.
//  3. A pod that does not exist or has no node is left out after 30 s, if the pool list stays and every erasure set keeps write
//     quorum. Its absence counts as a vote only if it was read after the round opened. Any other absent member blocks the round.
//  4. A missing record stops nothing. The operator makes a new one that commits nothing, so the first boot and a recovery are
//     ordinary rounds.
//  5. When a generation that was never verified exits three times in a row, the agents go back to the verified one without the
//     operator, provided that both have the same pool list and binary.
//  6. The operator takes a lock in the record before it deletes a pod, and no round opens meanwhile.
//  7. The launcher answers the probes, and a crash of the agent does not end its container. A pod stays ready through a round.
//  8. A generation's binary is known by its checksum, and a re-created pod can always get it.
//  9. A leaf certificate is installed only under a generation that trusts its CA.
//  10. A pod of a leaving pool votes only if a search after the stop finds no object. Every version counts as one, and so do users,
//     settings and a delete marker that hides a version in another pool. Other delete markers, shards on fewer than half the
//     drives, caches and open multipart uploads do not count.
//  11. MinIO first starts only on drives that have been inspected, and never formats a pool that has served.
//
// # Formats
//
// Each format is at version 1. A reader refuses a later version, and never takes it for lost data. A message or the record may
// gain a field within a version if an agent that ignores it is still safe.
//
//	Generation                  Secret TENANT-lockstep, and /lockstep/generations in the pod     192 KiB
//	Record                      ConfigMap TENANT-lockstep, and /lockstep/record.json in the pod  256 KiB
//	Message                     Gossip                                                           260 KiB
//	Launcher command            /lockstep/launcher.sock                                          1 MiB
//	Exported server             /lockstep/exports
//	Adoption, healing, history  ConfigMaps TENANT-lockstep-adoption, -heal and -history
//	Users                       Secret TENANT-lockstep-users
//	Reports and stamps          Annotations of pods and PVCs
package protocol
