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

// BenchmarkPause changes the configuration of a tenant under load, with the previous release and with
// this one, and has MinIO restart itself for a baseline. docs/performance.md describes the method.
func BenchmarkPause(b *testing.B) {
	for _, shape := range []pauseShape{{4, false}, {4, true}, {8, false}, {8, true}} {
		b.Run(shape.String(), func(b *testing.B) {
			baseline, previous, ours := &series{name: "mc admin service restart"}, &series{name: "The previous release"}, &series{name: "Lockstep"}
			bench := newPauseBench(b, shape.start(b), brief, load.Fresh, load.KeepAlive, load.Stock)
			for b.Loop() {
				bench.measure(ours, bench.change)
			}
			bench.finish(ours)
			if shape == (pauseShape{4, false}) {
				reportFootprint(b, bench.tn)
			}
			bench.tn.Kubectl("delete", "tenant", bench.tn.Name, "--cascade=foreground")

			lab.LoadArchive(b, repository+":previous", previousRelease+"lockstep-image.tar", nil)
			b.Cleanup(func() { upgradeChart(b) })
			installChart(b, previousRelease+"lockstep.tgz", "image.tag=previous")
			// The baseline can destroy a key in the middle of an overwrite.
			bench = newPauseBench(b, shape.start(b), load.Mix{Buckets: load.Restartable.Buckets, Brief: true}, load.Fresh, load.KeepAlive, load.Stock)
			for range min(len(ours.samples), comparedRestarts) {
				bench.measure(previous, bench.change)
				bench.measure(baseline, bench.restartByAdmin)
			}
			bench.finish(baseline, previous)
			b.ReportMetric(median(ours.each(load.Fresh, pause))/median(previous.each(load.Fresh, pause)), "pause/previous")
			b.ReportMetric(median(ours.each(load.Fresh, pause))/median(baseline.each(load.Fresh, pause)), "pause/baseline")
			b.ReportMetric(sum(ours.each(load.Fresh, failures)), "failed")
			if dir := filepath.Join("..", "artifacts"); shape == (pauseShape{4, false}) {
				plot := load.Plot(baseline.median(), previous.median(), ours.median())
				lab.Must(b, errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "pause.svg"), plot, 0o644)))
			}
		})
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

// BenchmarkManyBuckets compares the pause of one tenant before and after it gets 5,000 buckets.
func BenchmarkManyBuckets(b *testing.B) {
	const buckets = 5000
	tn := pauseShape{servers: 4}.start(b)
	bench, few, many := newPauseBench(b, tn, brief, load.Fresh), &series{name: "3 buckets"}, &series{name: "5,003 buckets"}
	for b.Loop() {
		bench.measure(few, bench.change)
	}
	s3 := tn.S3(lab.Service)
	for i := range buckets {
		lab.Must(b, s3.MakeBucket(b.Context(), fmt.Sprint("bucket-", i), minio.MakeBucketOptions{}))
	}
	readySince := func() (times string) {
		for _, pod := range tn.Pods() {
			i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
			times += pod.Status.Conditions[i].LastTransitionTime.String()
		}
		return times
	}
	before := readySince()
	for range min(len(few.samples), comparedRestarts) {
		bench.measure(many, func() {
			c := configChange(tn)
			c.edit()
			lab.Within(b, 5*lab.Patience, "every bucket is loaded", c.inEffect)
		})
	}
	lab.Must(b, lab.Equal("when the pods turned ready", readySince(), before))
	bench.finish(few, many)
	b.ReportMetric(median(many.each(load.Fresh, pause))/median(few.each(load.Fresh, pause)), "pause/few")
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

func (p pauseBench) change() {
	c := configChange(p.tn)
	p.tn.Change(c.edit)
	lab.Must(p.b, c.inEffect())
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

func (p pauseBench) measure(into *series, restart func()) {
	began := time.Now()
	restart()
	p.tn.WaitAllDrivesSeen()
	s := sample{spans: map[load.Habit]load.Span{}, phases: pausePhases(p.b, p.tn, began)}
	p.awaitCalm()
	for habit, l := range p.loads {
		s.spans[habit] = l.Since(began.Add(-time.Second))
	}
	into.samples = append(into.samples, s)
	main := s.spans[load.Fresh]
	p.b.Logf("%s: no write for %.2f s; %d failed; phases %.2f", into.name, pause(main), len(main.Failed()), s.phases)
}

func (p pauseBench) finish(all ...*series) {
	for _, l := range p.loads {
		l.Stop()
	}
	for _, l := range p.loads {
		// The baseline restarts servers with no barrier, so its reads meanwhile may be wrong.
		lab.Must(p.b, l.VerifyStored(context.Background(), p.tn.S3(lab.Service)))
	}
	for _, s := range all {
		p.b.Log(s.describe(p.habits))
	}
}
