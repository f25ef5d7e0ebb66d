//go:build integration && long

package integration

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

func TestLongNodesComeBack(t *testing.T) {
	tn := onFourNodes(t).Start()
	tn.WaitAllDrivesSeen()
	load, step := tn.StartLoad(), inOrder(t, tn)

	step("a server that was cut off returns to the Service without the operator", func(t *testing.T, tn *lab.Tenant) {
		node, before := tn.NodeOf(followerPod), tn.Snapshot()
		node.Unplug()
		awaitServiceWithout(tn, followerPod)
		lab.Must(t, kubernetesTrusts(tn, node))
		start := lab.StopOperator(t)
		wantText(t, mustPlugin(tn, "status", tn.Name), `THE OPERATOR IS NOT RUNNING`, `Serving: +unknown`, `What to do: +start the operator`)
		node.Plug()
		lab.Eventually(t, "all are in the Service", func() error { return lab.Equal("endpoints", len(tn.InService()), 4) })
		start()
		tn.WaitReady()
		lab.Must(t, before.RestartedBetween(0, 1))
	})

	step("a reboot brings in no new agent, and status names a volume that does not mount", func(t *testing.T, tn *lab.Tenant) {
		// No node has this image, so a pod that took it would never start.
		const image = repository + ":unasked"
		t.Cleanup(func() { upgradeChart(t) })
		upgradeChart(t, "agentImage="+image)
		lab.Eventually(t, "the template has the new agent", func() error { return templateHasAgent(tn, image) })
		node, pods, volume := tn.NodeOf(followerPod), podsNow(tn), corev1.PersistentVolume{}
		lab.Must(t, lab.Client.Get(t.Context(), client.ObjectKey{Name: tn.Claims()["data1-"+followerPod].Spec.VolumeName}, &volume))
		disk := volume.Spec.Local.Path

		node.PowerOff()
		lab.Must(t, os.Rename(disk, disk+".away"))
		node.PowerOn()
		tn.WaitCondition(v2.ConditionReconciling, "node "+node.Name+" cannot mount a volume of pod "+followerPod, volume.Name)
		lab.Must(t, os.Rename(disk+".away", disk))
		tn.WaitReady()
		lab.Must(t, lab.Equal("pods replaced", pods.gone(tn), 0))
	})
	load.Finish()
}

func TestLongANodeDiesInARound(t *testing.T) {
	tn := onFourNodes(t).Start()
	tn.WaitAllDrivesSeen()
	load, step := tn.StartLoad(), inOrder(t, tn)
	for _, phase := range phases {
		step(phase.name, func(t *testing.T, tn *lab.Tenant) {
			node, change := tn.NodeOf(leaderPod), configChange(tn)
			resume := phase.reach(tn, anchorPod, change)
			node.PowerOff()
			resume()
			tn.WaitCondition(v2.ConditionReconciling, "node "+node.Name+" does not answer")
			awaitRecord(tn, "no round is open", func(r protocol.Record) bool { return r.Round == nil })
			load.AwaitCalm()
			node.PowerOn()
			change.await(tn)
		})
	}
	load.Finish()
}

func TestLongANodeDiesInARoll(t *testing.T) {
	const first = "store-a-3"
	tn := onFourNodes(t).Start()
	tn.WaitAllDrivesSeen()
	node, load, pods := tn.NodeOf(first), tn.StartLoad(), podsNow(tn)
	tn.Edit(requestMemory)
	lab.Eventually(t, "the roll has begun", func() error { return lab.Equal("pods gone", pods.gone(tn), 1) })
	node.PowerOff()
	tn.WaitCondition(v2.ConditionReconciling, status.NodeDown+": node "+node.Name)
	awaitRecord(tn, "the hold is released", func(r protocol.Record) bool { return r.Replacing == nil })
	lab.Must(t, errors.Join(lab.Equal("the pod that never stopped", tn.Pod(first).UID, pods[first]), lab.Equal("pods gone", pods.gone(tn), 1)))

	// The second death of a container makes kubelet back off, which leaves its pod broken for long enough.
	lab.Eventually(t, "another pod that breaks is repaired", func() error {
		if pods.gone(tn) == 1 {
			tn.KillLauncher(followerPod)
		}
		return lab.Equal("pods gone", pods.gone(tn), 2)
	})
	node.PowerOn()
	lab.Within(t, 2*lab.Patience, "the roll ends", func() error { return errors.Join(lab.Equal("pods gone", pods.gone(tn), 4), isReady(tn)) })
	load.Finish()
}

// wantRebuilt checks that the pod serves from new volumes on that node, and that no other has lost one.
func wantRebuilt(tn *lab.Tenant, pod string, on lab.Node, before map[string]*corev1.PersistentVolumeClaim) {
	tn.T.Helper()
	lab.Must(tn.T, errors.Join(lab.Equal("its node", tn.Pod(pod).Spec.NodeName, on.Name), isReady(tn)))
	for name, claim := range tn.Claims() {
		lab.Must(tn.T, lab.Equal(name+" is new", claim.UID != before[name].UID, strings.HasSuffix(name, pod)))
	}
}

func TestLongReplaceAServer(t *testing.T) {
	tn := onFourNodes(t).Start()
	tn.WaitAllDrivesSeen()
	node, spare, claims := tn.NodeOf(followerPod), lab.AddNodes(t, 1, 2)[0], tn.Claims()
	load := tn.StartLoad()

	node.PowerOff()
	advice := tn.WaitCondition(v2.ConditionReconciling, status.NodeDown, "run: kubectl taint").Message
	_, command, _ := strings.Cut(advice, "run: kubectl ")
	command, _, _ = strings.Cut(command, ";")
	tn.Kubectl(strings.Fields(command)...)
	tn.WaitCondition(v2.ConditionStalled, status.NodeGone, node.Name+", which is out of service", "replace-server "+followerPod)
	wantText(t, mustPlugin(tn, "status", tn.Name), `What to do: .* replace-server `+followerPod, followerPod+` .* has its volumes on node `+node.Name)

	// Edits go on, now that the server provably runs nothing.
	committed := tn.Record().Committed.Number
	tn.SetConfig(lab.PublicMetrics)
	awaitRecord(tn, "the edit is committed", func(r protocol.Record) bool { return r.Committed.Number > committed })

	mustPlugin(tn, "replace-server", followerPod, "--wait", "--timeout=4m")
	wantRebuilt(tn, followerPod, spare, claims)
	load.Finish()
}

func TestLongAServerIsReplacedUnasked(t *testing.T) {
	tn := onFourNodes(t)
	tn.Object.Spec.ReplaceServersAfter = &metav1.Duration{Duration: 15 * time.Second}
	tn.Start().WaitAllDrivesSeen()
	node, spare, claims := tn.NodeOf(followerPod), lab.AddNodes(t, 1, 2)[0], tn.Claims()
	load := tn.StartLoad()

	node.PowerOff()
	tn.WaitCondition(v2.ConditionReconciling, status.NodeDown)
	lab.Consistently(t, 20*time.Second, "silence alone replaces nothing", func() error { return lab.Equal("replaced", len(oldClaims(claims).gone(tn)), 0) })
	tn.Kubectl("delete", "node", node.Name)
	tn.WaitCondition(v2.ConditionReconciling, status.NodeGone, "will be replaced at")
	lab.Within(t, 2*lab.Patience, "the server is rebuilt", func() error { return isReady(tn) })
	wantRebuilt(tn, followerPod, spare, claims)
	load.Finish()
}

// BenchmarkNodeLoss counts the requests that fail in the 70 s after a node has lost power, under this release
// and under the previous one. Run it with -benchtime 1x.
func BenchmarkNodeLoss(b *testing.B) {
	const window = 70 * time.Second
	lab.LoadArchive(b, repository+":previous", previousRelease+"lockstep-image.tar", nil)
	lose := func(name string) (failed float64) {
		b.Run(name, func(b *testing.B) {
			tn := onFourNodes(b).Start()
			tn.WaitAllDrivesSeen()
			load := tn.StartLoad()
			tn.NodeOf(followerPod).PowerOff()
			began := time.Now()
			awaitServiceWithout(tn, followerPod)
			b.ReportMetric(time.Since(began).Seconds(), "s-in-service")
			time.Sleep(window - time.Since(began))
			report := load.Stop()
			b.Logf("the client saw %v", report)
			failed = float64(report.Failed)
			b.ReportMetric(failed, "failed")
		})
		return failed
	}
	ours := lose("this")
	b.Cleanup(func() { upgradeChart(b) })
	installChart(b, previousRelease+"lockstep.tgz", "image.tag=previous")
	b.Logf("%.2f times as many requests failed as under the previous release", ours/lose("previous"))
}
