// Package stage owns the agent's files: it reads the mounted Secret, keeps
// each generation and the record on the pod's disk, and lays out the running
// generation where MinIO reads it.
package stage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

// dataLink is the link that kubelet swaps to publish a whole new set of files.
const dataLink = "..data"

// pollInterval covers lost events, and nodes that have run out of inotify instances.
const pollInterval = 2 * time.Second

// Secret is one version of the mounted Secret.
type Secret struct {
	GossipKey   []byte
	Generations []protocol.Generation
	// Invalid says why a generation could not be read. It quotes no value.
	Invalid map[protocol.ID]error
}

// WatchSecret calls deliver with the Secret mounted at dir, and with each later
// version, until ctx ends.
func WatchSecret(ctx context.Context, dir string, log *slog.Logger, deliver func(Secret)) {
	watchSecret(ctx, dir, pollInterval, log, deliver)
}

func watchSecret(ctx context.Context, dir string, poll time.Duration, log *slog.Logger, deliver func(Secret)) {
	var hints <-chan fsnotify.Event
	var overflows <-chan error
	// The directory is watched, because a watch on a key dies with the first swap.
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer func() { _ = watcher.Close() }()
		hints, overflows, err = watcher.Events, watcher.Errors, watcher.Add(dir)
	}
	if err != nil {
		log.Warn("cannot watch the mounted Secret, and will only poll it", "error", err)
	}
	ticker := time.NewTicker(poll)
	defer ticker.Stop()
	for delivered := ""; ; {
		version, secret, err := readIfNew(dir, delivered)
		if err != nil {
			log.Warn("cannot read the mounted Secret", "error", err)
		} else if secret != nil {
			delivered = version
			deliver(*secret)
		}
		select {
		case <-ctx.Done():
			return
		case <-hints:
		case <-overflows:
		case <-ticker.C:
		}
	}
}

// readIfNew reads every key from one target of the link, and starts again if
// the link moves meanwhile: kubelet then empties the old target.
func readIfNew(dir, known string) (string, *Secret, error) {
	link := filepath.Join(dir, dataLink)
	for {
		version, err := os.Readlink(link)
		if err != nil || version == known {
			return "", nil, err
		}
		secret, err := readSecret(os.DirFS(filepath.Join(dir, version)))
		if after, _ := os.Readlink(link); after == version {
			return version, secret, err
		}
	}
}

func readSecret(files fs.FS) (*Secret, error) {
	entries, err := fs.ReadDir(files, ".")
	if err != nil {
		return nil, err
	}
	secret := &Secret{Invalid: map[protocol.ID]error{}}
	for _, entry := range entries {
		data, err := fs.ReadFile(files, entry.Name())
		if err != nil {
			return nil, err
		}
		if entry.Name() == names.GossipKey {
			secret.GossipKey = data
		}
		if id, found := strings.CutPrefix(entry.Name(), names.GenerationKeyPrefix); found {
			secret.add(protocol.ID(id), data)
		}
	}
	return secret, nil
}

func (s *Secret) add(id protocol.ID, data []byte) {
	gen, err := protocol.DecodeGeneration(data)
	if err == nil && gen.ID != id {
		err = errors.New("it is stored under another generation's key")
	}
	if err != nil {
		s.Invalid[id] = fmt.Errorf("the mounted Secret: %w", err)
		return
	}
	s.Generations = append(s.Generations, gen)
}
