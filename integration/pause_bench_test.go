//go:build integration && long

package integration

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

var benchRelease = flag.String("bench.release", "", "another release of MinIO for BenchmarkPause, such as "+lab.MinIO2024February)

const (
	// mainPace is that of the client whose figures are compared. The others only add load.
	mainPace, otherPace = 50 * time.Millisecond, 200 * time.Millisecond
	// trapAfter tells a server that waits for MinIO's 15-second timer from one that is slow.
	trapAfter = 10 * time.Second
)

// BenchmarkPause alternates a change of configuration with MinIO's own restart,
// on one tenant under load. docs/performance.md describes the method.
func BenchmarkPause(b *testing.B) {
	var panels []load.Panel
	for _, servers := range []int32{4, 8} {
		b.Run(fmt.Sprint(servers, " servers"), func(b *testing.B) {
			bench := newPauseBench(b, servers, nil, load.Restartable, load.Fresh, load.Stock)
			baseline, ours := &series{name: "mc admin service restart"}, &series{name: "Lockstep"}
			for b.Loop() {
				bench.measure(baseline, bench.restartByAdmin)
				bench.measure(ours, bench.change)
			}
			bench.finish(baseline, ours)
			b.ReportMetric(slices.Max(ours.each(load.Fresh, window))/slices.Max(baseline.each(load.Fresh, window)), "worst-window/baseline")
			b.ReportMetric(sum(ours.each(load.Fresh, failures))/sum(baseline.each(load.Fresh, failures)), "failed/baseline")
			if servers == 4 {
				panels = append(panels, baseline.median(), ours.median())
				reportFootprint(b, bench.tn)
			}
		})
	}
	b.Run("4 servers, hold, TLS", func(b *testing.B) {
		bench, held := newPauseBench(b, 4, holdWithTLS, load.Everything, load.Fresh, load.KeepAlive), &series{name: "Lockstep with holdConnections"}
		for b.Loop() {
			bench.measure(held, bench.change)
		}
		bench.finish(held)
		b.ReportMetric(sum(held.each(load.Fresh, failures))+sum(held.each(load.KeepAlive, failures)), "failed")
		panels = append(panels, held.median())
	})
	dir := filepath.Join("..", "artifacts")
	lab.Must(b, errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "pause.svg"), load.Plot(panels...), 0o644)))
}

func holdWithTLS(t *v2.Tenant) {
	t.Spec.Restart, t.Spec.RequestAutoCert = &v2.Restart{HoldConnections: true}, new(true)
}

type pauseBench struct {
	b      *testing.B
	tn     *lab.Tenant
	habits []load.Habit
	loads  map[load.Habit]lab.Load
}

func newPauseBench(b *testing.B, servers int32, adjust func(*v2.Tenant), mix load.Mix, habits ...load.Habit) pauseBench {
	tn := lab.NewTenant(b, lab.Pool("a", servers, 1))
	if adjust != nil {
		adjust(tn.Object)
	}
	if *benchRelease != "" {
		tn.Object.Spec.Image = lab.LoadImage(b, "lab.local/minio:"+*benchRelease, lab.MinIORelease(b, *benchRelease))
	}
	tn.Start().WaitAllDrivesSeen()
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
	s := sample{spans: map[load.Habit]load.Span{}}
	stopped, phases := pausePhases(p.b, p.tn, began)
	s.phases, s.trapped = phases, time.Since(cmp.Or(stopped, began)) > trapAfter
	p.awaitCalm()
	for habit, l := range p.loads {
		s.spans[habit] = l.Since(began)
	}
	into.samples = append(into.samples, s)
	main := s.spans[load.Fresh]
	p.b.Logf("%s: %d failed in %.2f s; trapped: %t; phases %.2f", into.name, len(main.Failed()), window(main), s.trapped, phases)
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
