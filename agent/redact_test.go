package agent

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/protocol"
)

func TestExplainExit(t *testing.T) {
	env := []protocol.Var{
		{Name: "MINIO_ARGS", Value: "http://t-a-{0...3}/export"},
		{Name: "MINIO_KMS_SECRET_KEY", Value: "not-a-key"},
		{Name: "MINIO_NOTIFY_POSTGRES_CONNECTION_STRING", Value: "postgres://bob:pw1@db/x"},
	}
	for output, want := range map[string]string{
		"INFO: hello\nFATAL Failed to connect to KMS: invalid secret key format\n": "exit status 1: FATAL Failed to connect to KMS: invalid secret key format",
		"ERROR old\nFATAL bad value 'not-a-key'\n      > HINT: fix it\n":           "exit status 1: FATAL bad value '***' > HINT: fix it",
		"FATAL user bob with password pw1 refused":                                 "exit status 1: FATAL user *** with password *** refused",
		"FATAL no drive at http://t-a-{0...3}/export":                              "exit status 1: FATAL no drive at http://t-a-{0...3}/export",
		"INFO: serving not-a-key\n":                                                "exit status 1",
		"FATAL " + strings.Repeat("é", maxReasonSize):                              "exit status 1: FATAL " + strings.Repeat("é", (maxReasonSize-6)/2) + "...",
	} {
		if got := explainExit(control.Exit{Status: "exit status 1", Output: output}, env); got != want {
			t.Errorf("%q gives\n%s\nwant\n%s", output, got, want)
		}
	}
}

func TestNoRunOfASecretSurvivesQuotingOrCutting(t *testing.T) {
	const alphabet = `abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/=:"\ `
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		secret := make([]byte, secretRun+random.IntN(40))
		for i := range secret {
			secret[i] = alphabet[random.IntN(len(alphabet))]
		}
		value := string(secret)
		got := redact(fmt.Sprintf("FATAL x%sx %q %s %s", value, value, url.QueryEscape(value), value[len(value)/3:]), []protocol.Var{{Name: "A", Value: value}})
		for i := 0; i+secretRun <= len(value); i++ {
			if strings.Contains(got, value[i:i+secretRun]) {
				t.Fatalf("%q shows in %q", value, got)
			}
		}
	}
}
