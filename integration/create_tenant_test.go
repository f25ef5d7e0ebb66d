//go:build integration

package integration

import (
	"net/http"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

type shape struct {
	name   string
	pools  []v2.Pool
	tls    bool
	claim  string
	drives int
}

// bootEach checks that every shape boots, serves and takes a change.
func bootEach(t *testing.T, shapes ...shape) {
	for _, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			t.Parallel()
			tn := lab.NewTenant(t, shape.pools...)
			if shape.tls {
				tn.Object.Spec.RequestAutoCert = nil
			}
			tn.Start()
			tn.Kubectl("get", "pvc", shape.claim)
			info, err := tn.Admin(lab.Service).ServerInfo(t.Context())
			lab.Must(t, err)
			drives := 0
			for _, server := range info.Servers {
				drives += len(server.Disks)
			}
			lab.Must(t, lab.Equal("drives", drives, shape.drives))

			load := tn.StartLoad()
			lab.Must(t, tn.MetricsAnswer(http.StatusForbidden))
			switchOnce(tn, http.StatusOK, func() { tn.SetConfig(lab.PublicMetrics) })
			load.Finish()
		})
	}
}

func TestCreateTenant(t *testing.T) {
	t.Parallel()
	nameless := lab.Pool("", 1, 4)
	nameless.VolumeClaimTemplate.Name = ""
	bootEach(t, shape{"1x4 without names", []v2.Pool{nameless}, false, "3-store-ss-0-0", 4})

	t.Run("a layout that MinIO would refuse gets no pod", func(t *testing.T) {
		// No erasure set of 2 to 16 drives divides 17.
		tn := lab.NewTenant(t, lab.Pool("a", 17, 1)).Create()
		tn.WaitCondition(v2.ConditionStalled, "17")
		lab.Must(t, lab.Equal("objects", tn.Kubectl("get", "statefulsets,pods,pvc", "-o", "name"), ""))
	})
}
