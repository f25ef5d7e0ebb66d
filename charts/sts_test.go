package charts

import (
	"strings"
	"testing"
)

func TestOnlyALifetimeThatMinIOTakesIsInstalled(t *testing.T) {
	for value, want := range map[string]string{"null": `value: "1h"`, "1h30m": `value: "1h30m"`, "14m": "from 15m to 8760h", "8761h": "from 15m to 8760h"} {
		if out, _ := tool(t, "helm", "template", "lockstep", "lockstep", "--set", "sts.maxDuration="+value); !strings.Contains(out, want) {
			t.Errorf("%s: no %s in %.300s", value, want, out)
		}
	}
}
