package agent

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/protocol"
)

func TestOnlyWhatIsNewFailsATrial(t *testing.T) {
	env := []protocol.Var{{Name: "MINIO_API_REQUESTS_MAX", Value: "lots"}}
	const old, complaint = "Invalid site configuration", `Invalid api configuration: parsing "lots" (*fmt.wrapError)`
	exit := &control.Exit{Status: "exit status 1", Output: `{"level":"FATAL","error":{"message":"too many lots","source":["main.go"]}}`}
	for name, c := range map[string]struct {
		tried, before control.Tried
		want          string
	}{
		"a new complaint":    {control.Tried{Complaints: []string{old, complaint}}, control.Tried{Complaints: []string{old}}, `MinIO says: Invalid api configuration: parsing "***"`},
		"an old one":         {control.Tried{Complaints: []string{old}}, control.Tried{Complaints: []string{old}}, "<nil>"},
		"an exit":            {control.Tried{Exit: exit}, control.Tried{}, "MinIO ends with exit status 1: too many ***"},
		"one of every trial": {control.Tried{Exit: exit}, control.Tried{Exit: exit}, "<nil>"},
	} {
		if got := fmt.Sprint(compareTrials(c.tried, c.before, env)); got != c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestASettingThatMakesMinIOSkipOthersFailsEveryTrial(t *testing.T) {
	for _, what := range []string{"setup Compression", "apply heal config", "apply batch config", "apply scanner config", "apply browser config", "apply ilm config"} {
		complaint := "Unable to " + what + ": invalid syntax"
		got := compareTrials(control.Tried{Complaints: []string{complaint}}, control.Tried{Complaints: []string{complaint}}, nil)
		if fmt.Sprint(got) != "MinIO would leave out other settings at random, because it says: "+complaint {
			t.Errorf("%s: got %v", what, got)
		}
	}
}

func TestOnlyANewOrVitalAddressMustAnswer(t *testing.T) {
	listen := func() net.Listener {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		return listener
	}
	up, down := listen(), listen()
	defer up.Close()
	_ = down.Close()
	audit := func(at net.Listener) protocol.Content {
		return protocol.Content{Env: []protocol.Var{{Name: "MINIO_AUDIT_WEBHOOK_ENABLE", Value: "on"}, {Name: "MINIO_AUDIT_WEBHOOK_ENDPOINT", Value: "http://" + at.Addr().String()}}}
	}
	keys := func(at ...net.Listener) protocol.Content {
		var urls []string
		for _, listener := range at {
			urls = append(urls, "https://"+listener.Addr().String())
		}
		return protocol.Content{Env: []protocol.Var{{Name: "MINIO_KMS_KES_ENDPOINT", Value: strings.Join(urls, ",")}}}
	}
	for name, c := range map[string]struct {
		next, former protocol.Content
		want         string
	}{
		"new and up":       {audit(up), audit(down), "<nil>"},
		"new and down":     {audit(down), audit(up), "nothing answers at the address in MINIO_AUDIT_WEBHOOK_ENDPOINT: connection refused"},
		"old and down":     {audit(down), audit(down), "<nil>"},
		"vital and down":   {keys(down), keys(down), "nothing answers at the address in MINIO_KMS_KES_ENDPOINT: connection refused"},
		"one of two is up": {keys(down, up), keys(down, up), "<nil>"},
	} {
		if got := fmt.Sprint(connectToOutside(t.Context(), c.next, c.former)); got != c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestALateAnswerOfAnEarlierTrialHidesNoOther(t *testing.T) {
	known := trials{asked: 2}
	known.onAnswer(control.Tried{Number: 2})
	known.onAnswer(control.Tried{Number: 1})
	if known.answer.Number != 2 {
		t.Errorf("the answer is that of trial %d", known.answer.Number)
	}
}
