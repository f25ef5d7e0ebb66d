package operator

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/internal/catchup"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
)

// fakeHealing knows which servers have really missed writes, and stands in for what heals them.
type fakeHealing struct {
	// missed holds the pods that were made while their peers served.
	missed map[string]bool
	// incapable makes the agents those of the first release, and idle keeps them from answering.
	incapable, idle bool
	// failed is how many objects the agents cannot heal.
	failed    int64
	lockedOut bool
	// slow names a bucket whose heal does not end in slowSet, and pollError is what each poll gives meanwhile.
	slow      string
	slowSet   minio.Set
	pollError error
	// heals lists the buckets whose heal was started, and requests what the agents answered.
	heals    []string
	requests []catchup.Request
}

// runCatchUps has each agent report its server's start, and answer the operator's request.
func (w *world) runCatchUps() {
	var pods corev1.PodList
	w.must(w.api.List(w.t.Context(), &pods))
	for _, pod := range pods.Items {
		running := pod.Annotations[names.RunningGeneration]
		if running == "" || w.healing.incapable {
			continue
		}
		said, _ := catchup.StatusOf(pod.Annotations)
		if start := running + "/" + string(pod.UID); said.Start != start {
			said = catchup.Status{Version: catchup.Version, Start: start}
		}
		if request, _ := catchup.RequestOf(pod.Annotations); request.Start == said.Start && request.ID != said.ID && !w.healing.idle {
			said.ID, said.Done, said.Failed = request.ID, true, w.healing.failed
			w.healing.requests = append(w.healing.requests, request)
			// A server cannot tell what it has missed itself.
			if !w.healing.missed[pod.Name] || len(w.healing.missed) > 1 {
				w.heal(func(missing string) bool { return w.healing.failed == 0 && sameSet(missing, pod.Name) })
			}
		}
		if text := catchup.Encode(said); text != pod.Annotations[catchup.StatusAnnotation] {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, catchup.StatusAnnotation, text)
			w.must(w.api.Update(w.t.Context(), &pod))
		}
	}
}

// sameSet knows that no pool of these tests has ten servers.
func sameSet(pod, other string) bool { return pod[:len(pod)-1] == other[:len(other)-1] }

func (w *world) heal(reaches func(pod string) bool) {
	for pod := range w.healing.missed {
		if reaches(pod) && w.exists(pod, &corev1.Pod{}) {
			delete(w.healing.missed, pod)
		}
	}
}

// judgeDisruption fails the test if a pod that serves goes while another lacks writes.
func (w *world) judgeDisruption(name string) {
	var pod corev1.Pod
	if !w.exists(name, &pod) || pod.Annotations[names.RunningGeneration] == "" {
		return
	}
	for other := range w.healing.missed {
		if other != name && w.minio.running.Pools.Has(other) {
			w.t.Errorf("pod %s is deleted before %s has caught up", name, other)
		}
	}
}

func (s fakeServer) SkipsHealing(_ context.Context, pool int) (bool, error) {
	return s.state(pool) != minio.NotDrained, nil
}

func (s fakeServer) StartHeal(_ context.Context, target minio.HealTarget) (minio.HealRun, error) {
	s.world.healing.heals = append(s.world.healing.heals, target.Bucket)
	return minio.HealRun{HealTarget: target, Token: fmt.Sprint(len(s.world.healing.heals))}, nil
}

func (s fakeServer) StopHeal(context.Context, minio.HealTarget) error { return nil }

func (s fakeServer) PollHeal(_ context.Context, run minio.HealRun) (minio.HealRun, error) {
	if h := s.world.healing; run.Bucket != "" && run.Bucket == h.slow && run.Set == h.slowSet {
		run.Results++
		return run, h.pollError
	}
	members := s.running.Pools[run.Set.Pool : run.Set.Pool+1].Members()
	s.world.heal(func(pod string) bool { return slices.Contains(members, pod) })
	run.Found, run.Finished = s.world.drives().audit(run.Set), true
	return run, nil
}
