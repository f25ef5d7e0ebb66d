package launcher

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/local"
	"lockstep.local/lockstep/internal/names"
)

const (
	trialPoll = 50 * time.Millisecond
	// maxTrialOutput is far more than MinIO prints at its start, and maxComplaints than anyone reads.
	maxTrialOutput, maxComplaints = 256 << 10, 16
)

// untried begins the names of the variables that a trial does not get. With them MinIO would write to
// the owner's systems, drives, queues or logs, or would want more drives than the trial's one.
var untried = append([]string{
	"MINIO_ETCD_", "MINIO_KMS_KES_", "MINIO_KMS_SERVER", "MINIO_KMS_ENCLAVE", "MINIO_KMS_SSE_KEY", "MINIO_KMS_API_KEY",
	"MINIO_NOTIFY_", "MINIO_AUDIT_", "MINIO_LOGGER_", "MINIO_LAMBDA_", "MINIO_LOG_", names.EnvDNSWebhook,
	"MINIO_IDENTITY_PLUGIN_", "MINIO_POLICY_", "MINIO_IAM_OPA_", "MINIO_SUBNET_", "MINIO_CALLHOME_", "MINIO_CONFIG",
	"MINIO_STORAGE_CLASS_STANDARD", "MINIO_STORAGE_CLASS_RRS", "MINIO_ERASURE_SET_DRIVE_COUNT", "MINIO_INTERFACE",
}, withheld...)

// complaint is what MinIO logs of a setting that it cannot use, before it goes on without.
// Its JSON would be easier to read, but leaves out which variable a fatal error is about.
var complaint = regexp.MustCompile(`(?m)^(?:Error|Warning): ((?i:unable to|invalid).*)$`)

// trials runs one trial at a time. The next begins when the last has ended, since they share a folder.
type trials struct {
	cancel context.CancelFunc
	turn   sync.Mutex
	done   chan control.Tried
	// vocabulary is that of the last binary, and belongs to whoever has the turn.
	vocabulary vocabulary
}

func (r *runner) beginTrial(order control.Trial) {
	t := &r.trials
	if t.cancel != nil {
		t.cancel()
	}
	ctx, cancel := context.WithCancel(context.Background())
	t.cancel = cancel
	server, problem := r.choose(order.Start)
	go func() {
		t.turn.Lock()
		tried := control.Tried{Problem: problem}
		if problem == "" {
			if order.Run {
				tried = tryOut(ctx, r.Config, server, order)
			}
			tried.Unknown = t.vocabulary.unknown(server, order.Start.Env)
		}
		t.turn.Unlock()
		tried.Number = order.Number
		select {
		case t.done <- tried:
		case <-ctx.Done():
		}
	}()
}

// end returns once no trial runs.
func (t *trials) end() {
	if t.cancel != nil {
		t.cancel()
	}
	t.turn.Lock()
	defer t.turn.Unlock()
}

// tryOut starts MinIO on a scratch drive and on loopback, and ends it once it has loaded its settings.
func tryOut(ctx context.Context, cfg Config, server binary, order control.Trial) control.Tried {
	if !hasRoomForAnother(cfg.cgroupDir) {
		return control.Tried{NoRoom: true}
	}
	defer func() { _ = os.RemoveAll(cfg.trialDir) }()
	t, err := startTrial(cfg.trialDir, server, order)
	if err != nil {
		return control.Tried{Problem: err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, cfg.timing.maxTrial)
	defer cancel()
	tried := t.await(ctx)
	t.signal(os.Kill)
	<-t.done
	tried.Complaints = complaintsIn(t.output())
	return tried
}

type trial struct {
	*child
	api *local.API
	log string
}

func startTrial(dir string, server binary, order control.Trial) (*trial, error) {
	drive, certs := filepath.Join(dir, "drive"), filepath.Join(dir, "certs")
	err := errors.Join(os.RemoveAll(dir), os.MkdirAll(drive, 0o700), os.MkdirAll(filepath.Join(certs, "CAs"), 0o700))
	for i, ca := range order.CAs {
		err = errors.Join(err, os.WriteFile(filepath.Join(certs, "CAs", fmt.Sprint(i, ".crt")), ca, 0o600))
	}
	ports, portsErr := unusedPorts(2)
	t := &trial{log: filepath.Join(dir, "output")}
	output, outputErr := os.Create(t.log)
	defer func() { _ = output.Close() }()
	if err = errors.Join(err, portsErr, outputErr); err != nil {
		return nil, err
	}
	t.api = local.New(ports[0], certs, control.Start{}, nil)
	argv := []string{server.path, "server", "--address", local.Address(ports[0]), "--console-address", local.Address(ports[1]), "--certs-dir", certs, drive}
	if t.child, err = spawn(server.path, argv, trialEnv(mergeEnv(server.env, order.Start.Env), dir).entries(), nil, output, output); err != nil {
		return nil, err
	}
	// Should memory run out, the kernel takes this one before the one that serves.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", t.pid), []byte("1000"), 0)
	return t, nil
}

func trialEnv(env environment, home string) environment {
	hasKeyServer := env["MINIO_KMS_KES_ENDPOINT"]+env["MINIO_KMS_SERVER"] != ""
	maps.DeleteFunc(env, func(name, _ string) bool {
		// Without an address, the settings of a key server reach nothing, and MinIO refuses them.
		if strings.HasPrefix(name, "MINIO_KMS_") && !hasKeyServer {
			return false
		}
		return slices.ContainsFunc(untried, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	if hasKeyServer {
		// Settings such as MINIO_KMS_AUTO_ENCRYPTION need some key. This one encrypts only the scratch drive.
		env["MINIO_KMS_SECRET_KEY"] = "trial:" + base64.StdEncoding.EncodeToString(make([]byte, 32))
	}
	// The second lets the drive lie on the node's root disk, and keeps buffers small.
	env["MINIO_UPDATE"], env["MINIO_CI_CD"], env["HOME"] = "off", "on", home
	return env
}

func unusedPorts(count int) (ports []int, _ error) {
	for range count {
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", local.Address(0))
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

func (t *trial) await(ctx context.Context) control.Tried {
	for sleep(ctx, trialPoll) {
		if t.ended() {
			var end tail
			end.keep(t.output())
			return control.Tried{Exit: &control.Exit{Status: t.outcome(), Output: end.String()}}
		}
		answer, _ := t.api.Health(ctx, writeHealthPath)
		if answer.Status == http.StatusOK {
			return control.Tried{}
		}
		// A release that waits for its identity providers says so after each round of attempts.
		if answer.Reason == names.IAMOffline && bytes.Contains(t.output(), []byte("to be initialized.. (retrying")) {
			return control.Tried{IAMOffline: true}
		}
	}
	return control.Tried{Problem: "MinIO neither came up nor ended in time"}
}

func (t *trial) output() []byte {
	text, _ := os.ReadFile(t.log)
	return text[:min(len(text), maxTrialOutput)]
}

func complaintsIn(output []byte) (complaints []string) {
	for _, match := range complaint.FindAllSubmatch(output, -1) {
		if message := string(match[1]); !slices.Contains(complaints, message) && len(complaints) < maxComplaints {
			complaints = append(complaints, message)
		}
	}
	return complaints
}
