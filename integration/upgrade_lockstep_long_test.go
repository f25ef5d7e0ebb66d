//go:build integration && long

package integration

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
)

// previousRelease is where "make previous" puts the image and the chart.
const previousRelease = "../dist/previous/"

func templateHasAgent(tn *lab.Tenant, image string) error {
	var set appsv1.StatefulSet
	tn.Read("store-a", &set)
	return errors.Join(lab.Equal("the template's image", set.Spec.Template.Spec.InitContainers[0].Image, image),
		lab.Equal("the observed generation", set.Status.ObservedGeneration, set.Generation))
}

func agentsAre(tn *lab.Tenant, images ...string) error {
	var have []string
	for _, pod := range tn.Pods() {
		have = append(have, pod.Spec.InitContainers[0].Image)
	}
	return lab.Equal("agents", fmt.Sprint(have), fmt.Sprint(images))
}

func TestLongUpgradeLockstep(t *testing.T) {
	lab.Serial(t)
	if _, err := os.Stat(previousRelease); err != nil {
		t.Fatalf(`run "make previous" first: %v`, err)
	}
	const current, archive = repository + ":dev", previousRelease + "lockstep-image.tar"
	old := lab.LoadArchive(t, repository+":previous", archive, nil)
	// Its container starts and stays up, as that of an agent that keeps crashing does.
	bad := lab.LoadArchive(t, repository+":bad", archive, map[string][]byte{names.AgentBinary: []byte("not a program")})
	t.Cleanup(func() { upgradeChart(t) })
	installChart(t, previousRelease+"lockstep.tgz", "image.tag=previous")
	tn := lab.NewTenant(t, lab.Pool("a", 4, 1)).Start()
	tn.WaitAllDrivesSeen()
	whole := tn.NewLoad()
	lab.Must(t, whole.Fill(t.Context(), 20))
	step := inOrder(t, tn)

	step("helm upgrade restarts nothing and fails no request", func(t *testing.T, tn *lab.Tenant) {
		load, before, proposed := tn.StartLoad(), tn.Snapshot(), tn.Record().Proposed.ID
		upgradeChart(t)
		lab.Eventually(t, "the new operator has reconciled", func() error { return templateHasAgent(tn, current) })
		tn.WaitReady()
		lab.Consistently(t, 5*time.Second, "nothing is restarted or proposed", func() error {
			return errors.Join(before.Restarted(0), lab.Equal("proposed", tn.Record().Proposed.ID, proposed), agentsAre(tn, old, old, old, old))
		})
		load.FinishWithoutFailures()
	})
	step("an old coordinator leads a new agent", func(t *testing.T, tn *lab.Tenant) {
		tn.ReplacePod("store-a-1")
		lab.Must(t, agentsAre(tn, old, current, old, old))
		switchOnce(tn, http.StatusOK, func() { tn.SetConfig(lab.PublicMetrics) })
	})
	step("a new coordinator leads old agents", func(t *testing.T, tn *lab.Tenant) {
		tn.ReplacePod("store-a-0")
		lab.Must(t, agentsAre(tn, current, current, old, old))
		switchOnce(tn, http.StatusForbidden, func() { tn.SetConfig() })
		tn.WaitAllDrivesSeen()
	})
	step("a bad agent stops the roll at one pod, and a good one ends it", func(t *testing.T, tn *lab.Tenant) {
		load, before := tn.StartLoad(), podsNow(tn)
		upgradeChart(t, "agentImage="+bad)
		lab.Eventually(t, "the template has the bad agent", func() error { return templateHasAgent(tn, bad) })
		tn.Kubectl("rollout", "restart", "statefulset/store-a")
		lab.Eventually(t, "status names the pod", func() error { return statusSays(tn, "store-a-3 has no report from its agent") })
		lab.Consistently(t, 5*time.Second, "one pod has it", func() error {
			return errors.Join(agentsAre(tn, current, current, old, bad), lab.Equal("gone", before.gone(tn), 1))
		})
		// Not waiting for the old operator's end, lest the roll get ahead of the test.
		lab.Run(t, "helm", "rollback", "--namespace", lab.OperatorNamespace, lab.Release)
		awaitRoll(tn, before)
		load.FinishWithoutFailures()
		lab.Must(t, agentsAre(tn, current, current, current, current))
	})
	whole.Finish()
}
