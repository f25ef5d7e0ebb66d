//go:build integration && long

package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
)

// mainPace is that of the client whose figures are compared. The others only add load.
const mainPace, otherPace = 50 * time.Millisecond, 200 * time.Millisecond

// BenchmarkPause changes a tenant under load, with this release and with the previous one, and has MinIO
// restart itself for a baseline. docs/performance.md describes the method.
func BenchmarkPause(b *testing.B) {
	for _, kind := range []changeKind{configChanges, imageChanges, poolChanges} {
		for _, shape := range kind.shapes {
			b.Run(kind.name+","+shape.String(), func(b *testing.B) { comparePauses(b, kind, shape) })
		}
	}
}

func comparePauses(b *testing.B, kind changeKind, shape pauseShape) {
	headline := kind.name == configChanges.name && shape == pauseShape{4, false}
	bench := newPauseBench(b, shape.start(b), kind.mix, load.Fresh, load.KeepAlive, load.Stock)
	edits := kind.edits(bench.tn)
	ours, previous, baseline := seriesOf("Lockstep", edits), seriesOf("The previous release", edits), &series{name: "mc admin service restart"}
	for b.Loop() {
		bench.measureEach(ours, edits)
	}
	bench.finish(ours...)
	if headline {
		reportFootprint(b, bench.tn)
	}
	bench.tn.Kubectl("delete", "tenant", bench.tn.Name, "--cascade=foreground")

	lab.LoadArchive(b, repository+":previous", previousRelease+"lockstep-image.tar", nil)
	b.Cleanup(func() { upgradeChart(b) })
	installChart(b, previousRelease+"lockstep.tgz", "image.tag=previous")
	bench = newPauseBench(b, shape.start(b), kind.mix, load.Fresh, load.KeepAlive, load.Stock)
	edits = kind.edits(bench.tn)
	compared := min(b.N, comparedRestarts)
	for range compared {
		bench.measure(baseline, bench.restartByAdmin)
	}
	for range compared {
		bench.measureEach(previous, edits)
	}
	// What these two have stored is not checked, since both can destroy a key in the middle of an overwrite.
	bench.report(append(previous, baseline)...)
	for i, edit := range edits {
		b.ReportMetric(ours[i].medianPause()/previous[i].medianPause(), edit.name+"/previous")
		b.ReportMetric(ours[i].medianPause()/baseline.medianPause(), edit.name+"/baseline")
	}
	if headline {
		dir, plot := filepath.Join("..", "artifacts"), load.Plot(baseline.median(), previous[0].median(), ours[0].median())
		lab.Must(b, errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "pause.svg"), plot, 0o644)))
	}
}

// comparedRestarts is few, because each of the baseline's takes a quarter of a minute.
const comparedRestarts = 3

type pauseShape struct {
	servers int32
	tls     bool
}

func (s pauseShape) String() string { return fmt.Sprintf("servers=%d,tls=%t", s.servers, s.tls) }

func (s pauseShape) start(b *testing.B) *lab.Tenant {
	tn := lab.NewTenant(b, lab.Pool("a", s.servers, 1))
	tn.Object.Spec.RequestAutoCert = &s.tls
	tn.Start().WaitAllDrivesSeen()
	return tn
}

// BenchmarkLargeTenant compares the pause of one tenant before and after it has grown.
func BenchmarkLargeTenant(b *testing.B) {
	b.Run("5000 buckets", func(b *testing.B) {
		tn := pauseShape{servers: 4}.start(b)
		compareWithEmpty(b, tn, func() {
			s3 := tn.S3(lab.Service)
			for i := range 5000 {
				lab.Must(b, s3.MakeBucket(b.Context(), fmt.Sprint("bucket-", i), minio.MakeBucketOptions{}))
			}
		})
	})
	b.Run("100000 objects", func(b *testing.B) {
		tn, drives := tenantOnDisk(b)
		tn.WaitAllDrivesSeen()
		compareWithEmpty(b, tn, func() { storeMany(tn, drives, "many", 0, 100_000) })
	})
}

func compareWithEmpty(b *testing.B, tn *lab.Tenant, grow func()) {
	bench, empty, large := newPauseBench(b, tn, brief, load.Fresh), &series{name: "empty"}, &series{name: "large"}
	change := func() {
		c := configChange(tn)
		c.edit()
		lab.Within(b, 5*lab.Patience, "the change is in effect", c.inEffect)
	}
	for b.Loop() {
		bench.measure(empty, change)
	}
	grow()
	bench.awaitCalm()
	before := readySince(tn)
	for range b.N {
		bench.measure(large, change)
	}
	lab.Must(b, lab.Equal("when the pods turned ready", readySince(tn), before))
	bench.finish(empty, large)
	b.ReportMetric(large.medianPause()/empty.medianPause(), "large/empty")
}

func readySince(tn *lab.Tenant) (times string) {
	for _, pod := range tn.Pods() {
		i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
		times += pod.Status.Conditions[i].LastTransitionTime.String()
	}
	return times
}

type pauseBench struct {
	b      *testing.B
	tn     *lab.Tenant
	habits []load.Habit
	loads  map[load.Habit]lab.Load
}

func newPauseBench(b *testing.B, tn *lab.Tenant, mix load.Mix, habits ...load.Habit) pauseBench {
	bench, pace := pauseBench{b, tn, habits, map[load.Habit]lab.Load{}}, mainPace
	for _, habit := range habits {
		bench.loads[habit] = tn.NewLoadWith(mix, habit)
		lab.Must(b, bench.loads[habit].Fill(context.Background(), 8))
		bench.loads[habit].StartEvery(pace)
		pace = otherPace
	}
	bench.awaitCalm()
	return bench
}

func (p pauseBench) restartByAdmin() {
	began, admin := time.Now(), p.tn.Admin(lab.Service)
	p.tn.MC("admin", "service", "restart", "lab")
	lab.Eventually(p.b, "every server has restarted", func() error {
		info, err := admin.ServerInfo(context.Background())
		for _, server := range info.Servers {
			if server.State != "online" || time.Duration(server.Uptime)*time.Second > time.Since(began) {
				return fmt.Errorf("%s is %s for %d s", server.Endpoint, server.State, server.Uptime)
			}
		}
		return err
	})
}

// awaitCalm returns once all that the clients sent before has ended, and a second has passed without a failure.
func (p pauseBench) awaitCalm() {
	for _, l := range p.loads {
		l.AwaitCalm()
	}
}

func (p pauseBench) measureEach(into []*series, edits []timedEdit) {
	for i, edit := range edits {
		p.measure(into[i], edit.make)
	}
}

func (p pauseBench) measure(into *series, restart func()) {
	began, pods := time.Now(), p.tn.PodNames()
	restart()
	p.tn.WaitAllDrivesSeen()
	s := sample{spans: map[load.Habit]load.Span{}}
	if slices.Equal(pods, p.tn.PodNames()) {
		s.phases = pausePhases(p.b, p.tn, began)
	}
	p.awaitCalm()
	for habit, l := range p.loads {
		s.spans[habit] = l.Since(began.Add(-time.Second))
	}
	into.samples = append(into.samples, s)
	main := s.spans[load.Fresh]
	p.b.Logf("%s: no write for %.2f s; %d failed; phases %.2f", into.name, pause(main), len(main.Failed()), s.phases)
}

func (p pauseBench) finish(all ...*series) {
	p.report(all...)
	for _, l := range p.loads {
		lab.Must(p.b, l.VerifyStored(context.Background(), p.tn.S3(lab.Service)))
	}
}

func (p pauseBench) report(all ...*series) {
	for _, l := range p.loads {
		l.Stop()
	}
	for _, s := range all {
		p.b.Log(s.describe(p.habits))
	}
}
