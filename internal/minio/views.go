package minio

import (
	"context"
	"sync"
)

// Viewer is a server that tells which drives it is connected to.
type Viewer interface {
	SeenDrives(ctx context.Context) (View, error)
}

// PodView is the View of one pod's server, or why there is none.
type PodView struct {
	View
	Pod string
	Err error
}

// AskEach asks all the pods' servers at once. Each has its own connections to
// the drives, and neither its readiness nor a peer's answer shows them.
func AskEach[V Viewer](ctx context.Context, pods []string, dial func(pod string) (V, error)) []PodView {
	views := make([]PodView, len(pods))
	var group sync.WaitGroup
	for i, pod := range pods {
		group.Go(func() {
			var view View
			server, err := dial(pod)
			if err == nil {
				view, err = server.SeenDrives(ctx)
			}
			views[i] = PodView{view, pod, err}
		})
	}
	group.Wait()
	return views
}
