// Package launcher is PID 1 of the minio container. It starts, stops and reaps
// MinIO when its agent says so, and answers the probes. It decides nothing, and
// depends on no library but the standard one.
//
// # Loading ahead
//
// The next MinIO loads while the old one serves. Its env file is a pipe, which is filled only after
// the commit, and only that tells it its drives. Until then it has no port and runs no generation.
// None is started with less than 256 MiB left under the container's memory limit, and one that
// has waited for two minutes is discarded. A plain start then takes its place.
//
// It could get further, through its self-tests, if it were told its drives and held at a system call. That
// would save about a tenth of the pause, but a release that made its calls in another order would write to drives in use.
//
// # The port
//
// Package port keeps the port open between two processes, and makes clients wait at it. It tells peers from
// clients by their addresses, which Kubernetes requires pods to see unchanged. Behind NAT the peers wait too, until the
// hold ends after 45 s. Connections through a proxy in the pod are not held, and only readiness keeps those away.
// After a hold that has used up most of a client's likely timeout, all but the latest requests are reset, and MinIO never sees them.
// MinIO's accepts and dials wait for the launcher, so a launcher that is stopped by a signal stops those too.
//
// # The stop
//
// Each member holds new clients, lets requests finish, and reports once none is left. All kill their MinIO when
// the last one has reported. They do not use SIGTERM, on which MinIO answers requests in flight with the status 499,
// which the AWS clients do not repeat. If some member still has requests after a second, the servers are first
// frozen in a relay, which protocol/quiesce.go explains.
//
// # The start
//
// Each MinIO is frozen as soon as it listens, and all are thawed when the last one does. If any port was closed, some
// dials were refused, and the freeze lasts until MinIO has repeated them. A missing peer delays the thaw by at most 4 s,
// and the launcher thaws MinIO after 8 s whatever becomes of the agent.
//
// On a starved CPU, MinIO may still go on with half the drives of a set, and look for the rest only 15 s later. Until then
// it passes its health checks, but answers 404 for any object on which that half disagrees. So every start in a tenant of several
// servers is guarded: a new pod does not turn ready, and clients are held, until one of these is true.
//
//   - The server is connected to every drive of each set, or to all but one of a set of even size.
//   - It can write, and the drives that it lacks are faulty, or their pod is gone or has run no MinIO for 10 s.
//   - MinIO must have looked for its drives again, which takes 17 s, or 34 s without write quorum. The launcher
//     times this alone, so it also covers a dead agent and a root user who is locked out.
//
// A new pod of a tenant that serves without it waits up to a minute longer, until it is connected to every drive
// that a serving peer uses. Its writes would otherwise miss those drives, and leave outdated copies there.
//
// /tmp/minio/config.env and /tmp/certs always show the running generation, because a user's
// "mc admin service restart" reads them again.
package launcher
