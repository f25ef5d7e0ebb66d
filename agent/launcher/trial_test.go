package launcher

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lockstep.local/lockstep/agent/launcher/control"
)

func (p *pod) try(env ...string) control.Tried {
	p.t.Helper()
	p.unset("report")
	p.state.Tried = nil
	_ = must(p.conn.Send(control.Command{Op: control.OpTry, Trial: &control.Trial{Number: 7, Start: *p.generation("next", env...), Run: true}}))
	p.await("the trial has ended", func(s control.State) bool { return s.Tried != nil })
	return *p.state.Tried
}

func TestATrialKnowsOfNoDriveAndNoOutsideSystem(t *testing.T) {
	p := newPod(t, nil)
	serving := p.serve().PID
	const private = "of-the-owner"
	var env []string
	for _, name := range []string{
		"MINIO_ARGS", "MINIO_VOLUMES", "MINIO_ETCD_ENDPOINTS", "MINIO_KMS_KES_ENDPOINT", "MINIO_KMS_KES_KEY_NAME", "MINIO_KMS_SERVER", "MINIO_NOTIFY_KAFKA_QUEUE_DIR_A",
		"MINIO_AUDIT_WEBHOOK_ENDPOINT", "MINIO_LOGGER_WEBHOOK_ENDPOINT", "MINIO_LOG_DIR", "MINIO_DNS_WEBHOOK_ENDPOINT", "MINIO_CONFIG_ENV_FILE", "MINIO_SUBNET_API_KEY",
	} {
		env = append(env, name+"="+private)
	}
	tried := p.try(append(env, "MINIO_REGION=kept")...)
	report := awaitReport(t, p.dir)
	if all := strings.Join(slices.Concat(report.Args, report.Env), " "); strings.Contains(all, private) || !strings.Contains(all, "MINIO_REGION=kept") ||
		!strings.Contains(all, "--address 127.0.0.1:") || !strings.Contains(all, "MINIO_KMS_SECRET_KEY=") {
		t.Errorf("it ran with %s", all)
	}
	if _, err := os.Stat(p.config.trialDir); tried.Number != 7 || tried.Exit != nil || tried.Problem != "" || !os.IsNotExist(err) || !reaped(report.PID) || reaped(serving) {
		t.Errorf("got %+v; its folder: %v", tried, err)
	}
}

func TestATrialReportsWhatTheServerSays(t *testing.T) {
	p := newPod(t, nil)
	if tried := p.try("LAST_WORDS=FATAL no"); tried.Exit == nil || !strings.Contains(tried.Exit.Output, "FATAL no") {
		t.Errorf("got %+v", tried)
	}
	if tried := p.try("COMPLAINT=Invalid api configuration"); tried.Exit != nil || !slices.Equal(tried.Complaints, []string{"Invalid api configuration"}) {
		t.Errorf("got %+v", tried)
	}
	if tried := p.try("COMPLAINT=Enabling that is not recommended"); tried.Complaints != nil {
		t.Errorf("got %+v", tried)
	}
	if err := os.WriteFile(filepath.Join(p.dir, "memory.max"), []byte("1000\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if tried := p.try(); !tried.NoRoom || p.has("report") {
		t.Errorf("got %+v", tried)
	}
}

func TestAnUnknownVariableGetsTheNearestName(t *testing.T) {
	// One name lies across the border of two pieces.
	text := strings.Repeat("\x00", 128<<10-9) + "MINIO_BROWSERinvalid MINIO_ROOT_USERMINIO_BROWSER_REDIRECT_URLETag\x00MINIO_NOTIFY_WEBHOOK_ENDPOINT\xff"
	path := filepath.Join(t.TempDir(), "minio")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	got := new(vocabulary).unknown(binary{path: path, checksum: "a"}, []string{
		"MINIO_BROWSER=", "MINIO_BROWSER_REDIRECT_URL=", "MINIO_NOTIFY_WEBHOOK_ENDPOINT_MY_TARGET=", "MINIO_IDENTITY_OPENID_CLIENT_ID=", "GOGC=",
		"MINIO_BROWSR=", "MINIO_BROWSER_REDIRCT_URL=", "MINIO_NOTIFY_WEBHOOK_ENDPONT=", "MINIO_SOMETHING_ELSE=",
	})
	want := []control.Unknown{
		{Name: "MINIO_BROWSR", Nearest: "MINIO_BROWSER"}, {Name: "MINIO_BROWSER_REDIRCT_URL", Nearest: "MINIO_BROWSER_REDIRECT_URL"},
		{Name: "MINIO_NOTIFY_WEBHOOK_ENDPONT", Nearest: "MINIO_NOTIFY_WEBHOOK_ENDPOINT"}, {Name: "MINIO_SOMETHING_ELSE"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if got := new(vocabulary).unknown(binary{path: os.DevNull, checksum: "b"}, []string{"MINIO_BROWSR="}); got != nil {
		t.Errorf("a wrapper gives %v", got)
	}
}
