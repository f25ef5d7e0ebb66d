package launcher

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/internal/names"
)

// ExportDir holds the servers of other images than the minio container's. With
// them all pods switch to a new image at once, and are replaced later (rule 8).
const ExportDir = names.StateDir + "/exports"

// manifest is the file that announces an export. It is written last, and never changed.
type manifest struct {
	Version int `json:"version"`
	control.Export
	// Presets are the MINIO_ variables that the image sets.
	Presets []string `json:"presets,omitempty"`
}

type export struct {
	control.Export
	binary binary
}

// ExportServer runs in a container of the given image, and copies its server
// into the pod. An image without one is a finding to report, not a failure.
func ExportServer(image string) error { return exportServer(ExportDir, image, serverPaths()) }

func exportServer(dir, image string, candidates []string) error {
	if err := os.Mkdir(dir, forAnyUser); err == nil {
		// The next image may run as another user. Only the pod's containers mount this.
		if err := os.Chmod(dir, fs.ModePerm); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	m := manifest{Version: control.Version, Export: control.Export{Image: image}}
	if server, err := findBinary(context.Background(), candidates, os.Stdout); err != nil {
		m.Problem = err.Error()
	} else {
		m.Binary = server.checksum
		m.Presets = slices.DeleteFunc(server.env, func(entry string) bool { return !isCompared(entry) })
		if err := os.MkdirAll(filepath.Dir(m.path(dir)), forAnyUser); err != nil {
			return err
		}
		if err := copyFile(server.path, m.path(dir)); err != nil {
			return err
		}
	}
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(dir, fmt.Sprintf("%x.json", sha256.Sum256(data))), data)
}

// path keeps the name minio, which people look for in a process list.
func (m manifest) path(dir string) string {
	return filepath.Join(dir, filepath.Base(m.Binary), "minio")
}

// isCompared reports whether servers that start compare this variable.
func isCompared(entry string) bool { return strings.HasPrefix(entry, "MINIO_") }

// watchExports takes in what is there, and then delivers each new export.
func (r *runner) watchExports(ctx context.Context) <-chan export {
	seen, found := map[string]bool{}, make(chan export)
	scan := func(deliver func(export)) {
		files, _ := filepath.Glob(filepath.Join(r.exportDir, "*.json"))
		for _, file := range files {
			if !seen[file] {
				seen[file] = true
				deliver(r.readExport(ctx, file))
			}
		}
	}
	scan(r.addExport)
	go func() {
		for sleep(ctx, r.timing.poll/2) {
			scan(func(e export) {
				select {
				case found <- e:
				case <-ctx.Done():
				}
			})
		}
	}()
	return found
}

// readExport runs the copy here, where it may lack the libraries of its own image.
func (c Config) readExport(ctx context.Context, file string) export {
	var m manifest
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	e := export{Export: m.Export}
	if err == nil && m.Problem == "" {
		e.binary, err = findBinary(ctx, []string{m.path(c.exportDir)}, c.stdout)
		if err == nil && e.binary.checksum != m.Binary {
			err = errors.New("the copy is damaged")
		}
	}
	if err != nil {
		e.Problem = "its server does not run in the present image: " + err.Error()
	}
	e.Release = e.binary.release()
	// Pods that already have the new image must find that the rest agree with them.
	e.binary.env = slices.Concat(slices.DeleteFunc(os.Environ(), isCompared), m.Presets)
	return e
}

func (r *runner) addExport(e export) {
	r.exports = append(r.exports, e)
	r.state.Exports = append(r.state.Exports, e.Export)
}

// choose returns the server that a start asks for, or why there is none.
func (r *runner) choose(start control.Start) (server binary, problem string) {
	own := start.Binary == "" || start.Binary == r.binary.checksum
	if own && start.Image == r.pod.Image {
		return r.binary, r.state.Problem
	}
	for _, e := range r.exports {
		if e.Image == start.Image && e.Binary == start.Binary && e.Problem == "" {
			return e.binary, ""
		}
	}
	if own {
		return r.binary, r.state.Problem
	}
	return binary{}, "the pod has no server with the checksum " + start.Binary
}
