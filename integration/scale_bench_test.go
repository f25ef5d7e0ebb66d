//go:build integration && long

package integration

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/agent"
	"lockstep.local/lockstep/agent/gossip"
	"lockstep.local/lockstep/agent/kube"
	"lockstep.local/lockstep/agent/metrics"
	"lockstep.local/lockstep/agent/stage"
	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/internal/record"
	"lockstep.local/lockstep/protocol"
)

// BenchmarkBarrier runs real agents with real memberlist, all in this process,
// against the real API server. Their launchers and MinIO are stand-ins that take
// no time, and the benchmark plays the operator.
func BenchmarkBarrier(b *testing.B) {
	for _, members := range []int{16, 64, 128} {
		b.Run(fmt.Sprint(members, " agents"), func(b *testing.B) {
			f := startFleet(b, members)
			f.change()
			var seconds, callsInPause []float64
			before, calls := f.traffic(), f.servers.calls()
			for b.Loop() {
				pause := f.change()
				seconds, callsInPause = append(seconds, pause.lasted.Seconds()), append(callsInPause, float64(pause.apiCalls))
			}
			after, changes := f.traffic(), float64(len(seconds))
			var messages, bytes []float64
			for i := range after {
				messages = append(messages, (after[i].messages-before[i].messages)/changes)
				bytes = append(bytes, (after[i].bytes-before[i].bytes)/changes)
			}
			b.ReportMetric(1000*median(seconds), "ms-barrier")
			b.ReportMetric(1000*slices.Max(seconds), "ms-worst")
			b.ReportMetric(median(messages), "messages/agent")
			b.ReportMetric(median(bytes)/1024, "KiB/agent")
			b.ReportMetric(slices.Max(messages), "messages/leader")
			b.ReportMetric(slices.Max(bytes)/1024, "KiB/leader")
			b.ReportMetric(slices.Max(callsInPause), "API-calls-in-pause")
			b.ReportMetric(float64(f.servers.calls()-calls)/changes, "API-calls/change")
		})
	}
}

type fleet struct {
	tn      *lab.Tenant
	pools   protocol.Pools
	servers *standInServers
	metrics []*metrics.Metrics
	// secretDir is every agent's mounted Secret.
	secretDir string
	files     map[string][]byte
	number    uint64
}

func startFleet(b *testing.B, members int) *fleet {
	tn := lab.NewTenant(b)
	dir, err := os.MkdirTemp(filepath.Join(os.Getenv("LAB_DIR"), "ram"), "fleet")
	lab.Must(b, err)
	f := &fleet{
		tn: tn, secretDir: dir, servers: newStandInServers(b, members), files: map[string][]byte{names.GossipKey: []byte(rand.Text() + "......")},
		pools: protocol.Pools{{Name: "a", StatefulSet: tn.Name + "-a", Servers: members, Drives: 1, SetSize: 16, Parity: 4}},
	}
	ctx, stop := context.WithCancel(context.Background())
	var agents sync.WaitGroup
	b.Cleanup(func() { stop(); agents.Wait() })

	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: tn.Namespace, Name: names.Record(tn.Name)}}
	// The API server tracks field managers only for an object that has one from the start.
	cm.Data = map[string]string{names.RecordKey: ""}
	lab.Must(b, lab.Client.Create(ctx, cm))
	lab.Must(b, f.write(protocol.NewRecord(string(cm.UID), cm.ResourceVersion, nil)))
	f.mount()
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	lab.Must(b, err)

	addresses := map[string]netip.Addr{}
	host := func(pod string) string { return names.PodHost(pod, tn.Name, tn.Namespace, "invalid") }
	for i, pod := range f.pools.Members() {
		addresses[host(pod)] = netip.AddrFrom4([4]byte{127, 1, byte(members), byte(i + 1)})
	}
	for _, name := range f.pools.Members() {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: tn.Namespace, Name: name},
			Spec:       corev1.PodSpec{SchedulerName: "nobody", Containers: []corev1.Container{{Name: "none", Image: "none"}}},
		}
		lab.Eventually(b, "the pod exists", func() error { return lab.Client.Create(ctx, pod) })
		id, own, m := kube.Identity{Namespace: tn.Namespace, Tenant: tn.Name, Pod: name, PodUID: string(pod.UID)}, filepath.Join(dir, name), metrics.New()
		api, err := kube.New(config, id, func(string) { f.servers.onAPICall() })
		lab.Must(b, errors.Join(err, os.Mkdir(own, 0o700)))
		cfg := agent.Config{
			Identity: id, ClusterDomain: "invalid", Gossip: netip.AddrPortFrom(addresses[host(name)], names.GossipPort),
			SecretDir: dir, Dirs: stage.Dirs{State: own, Config: own, Certs: filepath.Join(own, "certs")},
			Socket: f.servers.addLauncher(b, own), MinIO: f.servers.address, API: api, Metrics: m, Log: slog.New(slog.DiscardHandler),
			Lookup: func(_ context.Context, host string) ([]netip.Addr, error) { return []netip.Addr{addresses[host]}, nil },
		}
		f.metrics = append(f.metrics, m)
		agents.Go(func() {
			if err := agent.Run(ctx, cfg); err != nil {
				b.Error(err)
			}
		})
	}
	return f
}

// mount publishes the files as kubelet does.
func (f *fleet) mount() {
	version, link := fmt.Sprint("..", f.number), filepath.Join(f.secretDir, "..data")
	lab.Must(f.tn.T, os.Mkdir(filepath.Join(f.secretDir, version), 0o700))
	for name, data := range f.files {
		lab.Must(f.tn.T, os.WriteFile(filepath.Join(f.secretDir, version, name), data, 0o600))
	}
	lab.Must(f.tn.T, errors.Join(os.Symlink(version, link+"_tmp"), os.Rename(link+"_tmp", link)))
}

func (f *fleet) write(rec protocol.Record) error {
	patch, err := record.Patch(rec)
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.tn.Namespace, Name: names.Record(f.tn.Name)}}
	return errors.Join(err, lab.Client.Patch(context.Background(), cm, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(names.FieldManager)))
}

// change returns once the new generation is verified and every pod says so.
func (f *fleet) change() standInPause {
	f.number++
	gen := protocol.Generation{Number: f.number, ID: protocol.ID(fmt.Sprint("g", f.number)), Content: protocol.Content{
		Env: []protocol.Var{{Name: "MINIO_ROOT_PASSWORD", Value: f.tn.Password}, {Name: "MINIO_ROOT_USER", Value: f.tn.User}}, Pools: f.pools, Image: standInImage,
	}}
	data, err := gen.Encode()
	lab.Must(f.tn.T, err)
	maps.DeleteFunc(f.files, func(name string, _ []byte) bool {
		return name == fmt.Sprint(names.GenerationKeyPrefix, "g", f.number-2)
	})
	f.files[names.GenerationKeyPrefix+string(gen.ID)] = data
	f.mount()
	next := f.tn.Record().Next()
	next.Proposed = new(gen.Ref())
	lab.Must(f.tn.T, f.write(next))

	awaitRecord(f.tn, "the generation is verified", func(r protocol.Record) bool { return r.Verified.Is(next.Proposed) })
	lab.Eventually(f.tn.T, "every pod runs it", func() (err error) {
		var pods corev1.PodList
		lab.Must(f.tn.T, lab.Client.List(context.Background(), &pods, client.InNamespace(f.tn.Namespace)))
		for _, pod := range pods.Items {
			err = errors.Join(err, lab.Equal(pod.Name, pod.Annotations[names.RunningGeneration], fmt.Sprint(f.number)))
		}
		return err
	})
	pause := f.servers.lastPause()
	lab.Must(f.tn.T, lab.Equal("rounds", f.tn.Record().Last.Number, f.number))
	// An edit that came sooner would count as part of a burst, and its wait would add polls.
	lab.Consistently(f.tn.T, protocol.Quiet, "nothing restarts", func() error { return lab.Equal("the last pause", f.servers.lastPause(), pause) })
	return pause
}

type traffic struct{ messages, bytes float64 }

// traffic is what each agent has sent so far.
func (f *fleet) traffic() (all []traffic) {
	for _, m := range f.metrics {
		var messages, bytes dto.Metric
		sent := string(gossip.Sent)
		lab.Must(f.tn.T, errors.Join(m.Messages.WithLabelValues(sent).Write(&messages), m.Bytes.WithLabelValues(sent).Write(&bytes)))
		all = append(all, traffic{messages.GetCounter().GetValue(), bytes.GetCounter().GetValue()})
	}
	return all
}
