package launcher

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/internal/names"
)

// Config is what Run needs. Only tests use other values than ForPod's.
type Config struct {
	pod          names.PodConfig
	binaries     []string
	exportDir    string
	trialDir     string
	socket       string
	certsDir     string
	cgroupDir    string
	minioPort    int
	probeAddress string
	stdout       *os.File
	stderr       *os.File
	log          *slog.Logger
	timing       timing
}

type timing struct {
	// redial is how long MinIO's peers may wait before they dial again. A thaw
	// before that leaves drives unseen for 15 s.
	redial         time.Duration
	maxStartFreeze time.Duration
	// maxConnectionHold is how long after the thaw clients may still have to wait.
	maxConnectionHold time.Duration
	// bucketWait lets a tenant of some dozen buckets load them all before clients come.
	bucketWait time.Duration
	// maxGap is how long clients wait at a port behind which no process follows a stop.
	maxGap time.Duration
	// slowHold is the longest hold after which MinIO gets every request that has waited. It leaves
	// a write the time to commit before a timeout of 10 s, which is the shortest that is common.
	slowHold time.Duration
	// maxWait is the longest that a request may have waited if MinIO is to get it after a longer hold.
	// A MinIO that was slow to start is slow to serve, so such a write needs most of its time left.
	maxWait time.Duration
	// maxQuiesce outlasts the wait for the peers' requests.
	maxQuiesce time.Duration
	// rescan outlasts the 15 s after which MinIO looks for the drives that it has missed.
	rescan time.Duration
	// unhurried outlasts the peers' DNS cache (30 s) and their back-off before they dial again (30 s).
	unhurried time.Duration
	// maxGuardedHold is how long after MinIO listens a guard may keep connections waiting.
	maxGuardedHold time.Duration
	// maxLeave brings a pod back to its Service if no round follows.
	maxLeave time.Duration
	// maxAhead outlasts kubelet's slowest delivery of a Secret to a peer.
	maxAhead time.Duration

	// stopGrace and exitGrace bound the wait for requests in flight, in a round
	// and at the container's end. linger lets the pod leave its Service first.
	stopGrace time.Duration
	exitGrace time.Duration
	linger    time.Duration
	kill      time.Duration

	// freezeGrace is stopGrace for OpFreeze, and maxFreeze outlasts the wait for the peers' freezes.
	freezeGrace time.Duration
	maxFreeze   time.Duration

	// partitionLease outlasts a few of the agent's repeats of OpDisconnect or OpIsolate.
	partitionLease time.Duration

	// poll is the time between health checks of a server that can read.
	poll time.Duration
	// readyFor bounds how long readiness outlasts a round or a silence, and
	// doubt how long it outlasts a refusal: peers may stop just before we do.
	readyFor time.Duration
	doubt    time.Duration

	inspect  time.Duration
	maxTrial time.Duration
}

// ForPod returns the Config of the minio container, given the value of names.EnvLauncher.
func ForPod(podConfig string, log *slog.Logger) (Config, error) {
	var pod names.PodConfig
	if err := json.Unmarshal([]byte(podConfig), &pod); err != nil {
		return Config{}, fmt.Errorf("%s does not hold the pod's configuration: %w", names.EnvLauncher, err)
	}
	return Config{
		pod:          pod,
		binaries:     serverPaths(),
		exportDir:    ExportDir,
		trialDir:     names.StateDir + "/trial",
		socket:       control.Socket,
		certsDir:     names.CertsDir,
		cgroupDir:    "/sys/fs/cgroup",
		minioPort:    names.MinIOPort,
		probeAddress: fmt.Sprint(":", names.ProbePort),
		stdout:       os.Stdout,
		stderr:       os.Stderr,
		log:          log,
		timing: timing{
			redial:            2 * time.Second,
			maxStartFreeze:    8 * time.Second,
			maxConnectionHold: 4 * time.Second,
			bucketWait:        150 * time.Millisecond,
			maxGap:            15 * time.Second,
			slowHold:          7500 * time.Millisecond,
			maxWait:           2500 * time.Millisecond,
			maxQuiesce:        4 * time.Second,
			rescan:            17 * time.Second,
			unhurried:         time.Minute,
			maxGuardedHold:    45 * time.Second,
			freezeGrace:       50 * time.Millisecond,
			maxFreeze:         3 * time.Second,
			partitionLease:    5 * time.Second,
			maxLeave:          time.Minute,
			maxAhead:          2 * time.Minute,
			stopGrace:         250 * time.Millisecond,
			exitGrace:         15 * time.Second,
			linger:            2 * time.Second,
			kill:              5 * time.Second,
			poll:              2 * time.Second,
			readyFor:          30 * time.Second,
			doubt:             2 * time.Second,
			maxTrial:          time.Minute,
			inspect:           2 * time.Second,
		},
	}, nil
}
