// Package sim runs the real protocol code in a simulated cluster: pods,
// launchers, gossip, the API server and an operator, on one goroutine and a
// virtual clock. A seed decides everything, so every run replays exactly.
//
// A round takes only milliseconds, so most faults are aimed just after a write of the record. A run
// of 10,000 schedules fails unless it reaches every state in milestones.go. The oracle in invariants.go
// has its own arithmetic for quorum, members and reverts, so a bug in the protocol's cannot excuse itself.
//
// planted_test.go breaks the protocol's rules one at a time, in copies that it compiles through
// "go test -overlay". It fails if 10,000 schedules miss a bug, or if the wrong invariant reports it.
//
// A failure prints its seed. This replays one, with a -detail from 0 to 3:
//
//	go test ./protocol/sim -run TestReplay -v -seed 8590 -detail 2
//
// A seed gives the same schedule only while the code stays the same, so keep what it found as a script in ../testdata.
//
// # What it does not show
//
//   - It does not run the real agent, launcher or operator.
//   - All clocks run at one rate. Frozen agents and late calls stand in for drift.
//   - It replaces no pod while the API server's store is rolled back unnoticed. A cluster test covers that.
//   - It leaves out what agents do about a silent peer. To the barrier, that is a slow MinIO or a crash.
//   - Only a script plays the manual override, which is safe only if the round was not committed.
//   - It does not demand a revert if the Secret has lost the last verified generation.
package sim
