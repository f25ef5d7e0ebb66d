//go:build integration

package integration

import (
	"context"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	"lockstep.local/lockstep/internal/names"
)

// fault strikes a pod or the whole tenant, calls meanwhile, and then ends if it
// is of a kind that lasts. meanwhile must not use the API server.
type fault struct {
	name   string
	strike func(tn *lab.Tenant, pod string, meanwhile func())
}

func blow(name string, strike func(tn *lab.Tenant, pod string)) fault {
	return fault{name, func(tn *lab.Tenant, pod string, meanwhile func()) {
		strike(tn, pod)
		meanwhile()
	}}
}

func lasting(name string, begin func(tn *lab.Tenant, pod string) (end func())) fault {
	return fault{name, func(tn *lab.Tenant, pod string, meanwhile func()) {
		defer begin(tn, pod)()
		meanwhile()
	}}
}

var (
	killAgent    = blow("kill agent", (*lab.Tenant).KillAgent)
	killPod      = blow("kill pod", (*lab.Tenant).KillPod)
	deletePod    = blow("delete pod", (*lab.Tenant).DeletePod)
	killLauncher = blow("kill minio container", func(tn *lab.Tenant, pod string) { tn.Signal(pod, names.InstalledLauncher, syscall.SIGKILL) })
	killOperator = blow("kill operator", func(tn *lab.Tenant, _ string) { lab.KillOperator(tn.T) })
	deleteRecord = blow("delete record", func(tn *lab.Tenant, _ string) { tn.Delete(names.Record(tn.Name), &corev1.ConfigMap{}) })
	deleteSecret = blow("delete Secret", func(tn *lab.Tenant, _ string) { tn.Delete(names.GenerationSecret(tn.Name), &corev1.Secret{}) })

	freezeAgent = lasting("freeze agent container", func(tn *lab.Tenant, pod string) func() { return tn.FreezeContainer(pod, names.AgentContainer) })
	freezeMinIO = lasting("freeze minio container", func(tn *lab.Tenant, pod string) func() { return tn.FreezeContainer(pod, names.MinIOContainer) })
	cutGossip   = lasting("cut gossip", (*lab.Tenant).BlockGossip)
	cutAPI      = lasting("cut API server", (*lab.Tenant).BlockAPIServer)
	partition   = lasting("partition", (*lab.Tenant).Partition)
	deafen      = lasting("one-way partition", func(tn *lab.Tenant, pod string) func() {
		return tn.FilterEachWay(pod, []string{`meta iifname "eth0" meta l4proto { tcp, udp } th dport { 7946, 9000 } drop`}, nil)
	})

	cutPower = lasting("cut the node's power", func(tn *lab.Tenant, pod string) func() {
		node := tn.NodeOf(pod)
		node.PowerOff()
		return node.PowerOn
	})
	unplug = lasting("unplug the node", func(tn *lab.Tenant, pod string) func() {
		node := tn.NodeOf(pod)
		node.Unplug()
		return node.Plug
	})

	killAPIServer = fault{"kill API server", func(tn *lab.Tenant, _ string, meanwhile func()) { lab.WithoutAPIServer(tn.T, meanwhile) }}
)

// backup is the record and the generation Secret as they once were.
type backup struct {
	record corev1.ConfigMap
	secret corev1.Secret
}

func takeBackup(tn *lab.Tenant) (b backup) {
	tn.Read(names.Record(tn.Name), &b.record)
	tn.Read(names.GenerationSecret(tn.Name), &b.secret)
	return b
}

// restoring replaces objects by older copies under new UIDs, as a backup tool does.
func restoring(name string, objects ...client.Object) fault {
	return blow(name, func(tn *lab.Tenant, _ string) {
		for _, saved := range objects {
			// The operator may make its own between the two calls.
			lab.Eventually(tn.T, saved.GetName()+" is restored", func() error {
				object := saved.DeepCopyObject().(client.Object)
				object.SetUID("")
				object.SetResourceVersion("")
				lab.Must(tn.T, client.IgnoreNotFound(lab.Client.Delete(context.Background(), object)))
				return lab.Client.Create(context.Background(), object)
			})
		}
	})
}

// trial is one change with one fault.
type trial struct {
	fault fault
	pod   string
	phase phase
	// lasts is how long a lasting fault goes on after the change has resumed.
	lasts time.Duration
}

func (tr trial) String() string { return tr.fault.name + " at " + tr.pod + " while " + tr.phase.name }

func (tr trial) run(tn *lab.Tenant, anchor string, c change) {
	tn.T.Helper()
	resume := tr.phase.reach(tn, anchor, c)
	tr.fault.strike(tn, tr.pod, func() {
		resume()
		time.Sleep(tr.lasts)
	})
	c.await(tn)
}

func inEveryPhase(f fault, pod string, lasts time.Duration) (trials []trial) {
	for _, p := range phases {
		trials = append(trials, trial{f, pod, p, lasts})
	}
	return trials
}

// runTrials gives each trial a change of configuration, and ends at the first failure.
func runTrials(t *testing.T, tn *lab.Tenant, trials ...trial) {
	t.Helper()
	for _, tr := range trials {
		if !t.Run(tr.String(), func(t *testing.T) { tr.run(tn.In(t), anchorPod, configChange(tn.In(t))) }) {
			t.FailNow()
		}
	}
}

// underLoad gives the test a tenant of four servers, and checks the load's history at its end.
func underLoad(t *testing.T, test func(tn *lab.Tenant)) {
	t.Helper()
	withLoad(lab.NewTenant(t, fourServers()), load.Everything, test)
}

func withLoad(tn *lab.Tenant, mix load.Mix, test func(tn *lab.Tenant)) {
	t := tn.T
	t.Helper()
	l := tn.Start().NewLoadOf(mix)
	lab.Must(t, l.Fill(context.Background(), 8))
	// Several tenants restart side by side, and need the CPU for that.
	l.StartEvery(300 * time.Millisecond)
	test(tn)
	l.FinishAfterFaults()
}
