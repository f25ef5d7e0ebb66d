package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lockstep.local/lockstep/agent/launcher/control"
)

// exportFrom plays a container of another image, whose server differs by a trailing byte.
func (p *pod) exportFrom(image string, server []byte) control.Export {
	p.t.Helper()
	path := filepath.Join(p.t.TempDir(), "minio")
	if server != nil {
		if err := writeFile(path, server); err != nil {
			p.t.Fatal(err)
		}
	}
	if err := exportServer(p.config.exportDir, image, []string{path}); err != nil {
		p.t.Fatal(err)
	}
	from := func(e control.Export) bool { return e.Image == image }
	p.await("the export shows", func(s control.State) bool { return slices.ContainsFunc(s.Exports, from) })
	return p.state.Exports[slices.IndexFunc(p.state.Exports, from)]
}

func TestAnExportedServerRunsWithItsOwnImagesPresets(t *testing.T) {
	t.Setenv("MINIO_PRESET", "new")
	p := newPod(t, nil)
	e := p.exportFrom("registry:5000/minio@sha256:1", append(must(os.ReadFile(must(os.Executable()))), 0))
	if e.Problem != "" || e.Binary == "" || e.Binary == p.state.Binary {
		t.Fatalf("got %+v beside %s", e, p.state.Binary)
	}
	t.Setenv("MINIO_PRESET", "old")
	start := p.generation("a")
	start.Image, start.Binary = e.Image, e.Binary
	report := p.start(start)
	ran := must(os.Readlink(fmt.Sprintf("/proc/%d/exe", report.PID)))
	if want := filepath.Join(p.config.exportDir, e.Binary, "minio"); ran != want || !slices.Contains(report.Env, "MINIO_PRESET=new") {
		t.Fatalf("ran %s with %q", ran, slices.DeleteFunc(report.Env, func(v string) bool { return !isCompared(v) }))
	}
}

func TestAnImageWithoutAServerThatRunsIsReported(t *testing.T) {
	p := newPod(t, nil)
	for image, c := range map[string]struct {
		server []byte
		want   string
	}{"empty": {nil, "has no MinIO server"}, "foreign": {[]byte("not a program"), "--version failed"}} {
		if e := p.exportFrom(image, c.server); !strings.Contains(e.Problem, c.want) {
			t.Errorf("%s: got %+v", image, e)
		}
	}
	start := p.generation("a")
	start.Image, start.Binary = "empty", "0123"
	if p.do(control.OpStart, start); p.state.Exit == nil || p.state.Generation != "" {
		t.Fatalf("another binary than the one asked for started: %+v", p.state)
	}
}
