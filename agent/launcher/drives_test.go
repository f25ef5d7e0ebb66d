package launcher

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/internal/names"
)

func TestInspectionReportsAndChangesNothing(t *testing.T) {
	root := t.TempDir()
	if err := os.CopyFS(root, fstest.MapFS{
		"blank/lost+found":                              {Mode: fs.ModeDir},
		"used/data/.minio.sys/format.json":              {Data: []byte(`{"version":"1","format":"xl","id":"d-1","xl":{}}`)},
		"damaged/data/.minio.sys/format.json":           {Data: []byte(`{"vers`)},
		"placed/data/.minio.sys/format.json":            {Data: []byte(`{"id":"d-1","xl":{"this":"c","sets":[["a","b"],["c","d"]]}}`)},
		"above/.minio.sys/format.json":                  {},
		"beside/srv/minio/.minio.sys/format.json":       {},
		"blank/.snapshot/monday/.minio.sys/format.json": {},
		"file/data": {},
	}); err != nil {
		t.Fatal(err)
	}
	listing := func() (entries []string) {
		_ = filepath.Walk(root, func(path string, info fs.FileInfo, _ error) error {
			entries = append(entries, fmt.Sprint(path, info.Size(), info.ModTime()))
			return nil
		})
		return entries
	}
	before := listing()
	for name, want := range map[string]control.Drive{
		"blank":   {},
		"used":    {Formatted: true, Deployment: "d-1"},
		"placed":  {Formatted: true, Deployment: "d-1", Place: names.Place{Pool: "a", Index: 2, Of: 4}},
		"above":   {Elsewhere: "/"},
		"beside":  {Elsewhere: "/srv/minio"},
		"damaged": {Formatted: true},
		"file":    {Problem: "open " + root + "/file/data/.minio.sys/format.json: not a directory"},
		"absent":  {Problem: "open " + root + "/absent: no such file or directory"},
	} {
		want.Path = filepath.Join(root, name)
		if got := inspectDrive(want.Path, "/data"); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if after := listing(); !slices.Equal(before, after) {
		t.Errorf("the drives changed from %q to %q", before, after)
	}
}

func TestInspectLooksAgain(t *testing.T) {
	drive := filepath.Join(t.TempDir(), "export")
	p := newPod(t, func(c *Config) { c.pod.Drives = []string{drive} })
	if p.state.Drives[0].Problem == "" {
		t.Error("a missing drive has no problem")
	}
	if err := os.Mkdir(drive, 0o700); err != nil {
		t.Fatal(err)
	}
	if p.do(control.OpInspect, nil); p.state.Drives[0] != (control.Drive{Path: drive}) {
		t.Errorf("drives %+v", p.state.Drives)
	}
}

func TestAHungDriveHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var looks atomic.Int32
		fixed := make(chan struct{})
		defer close(fixed)
		in := newInspector([]string{"hung", "fine"}, "", time.Second)
		in.look = func(path string) control.Drive {
			if path == "hung" {
				looks.Add(1)
				<-fixed
			}
			return control.Drive{Path: path}
		}
		for range 2 {
			if drives := in.inspect(); drives[0].Problem == "" || drives[1].Problem != "" {
				t.Errorf("drives %+v", drives)
			}
		}
		if looks.Load() != 1 {
			t.Errorf("%d threads wait for one drive", looks.Load())
		}
	})
}

func FuzzParseFormat(f *testing.F) {
	f.Add(`{"id":"d-1","xl":{"this":"c","sets":[["a","b"],["c","d"]]}}`)
	f.Fuzz(func(t *testing.T, content string) {
		drive := parseFormat(strings.NewReader(content))
		place := drive.Place
		if !drive.Formatted || len(drive.Deployment) > uuidLength || len(place.Pool) > uuidLength || (place != names.Place{} && place.Index >= place.Of) {
			t.Errorf("it is read as %+v", drive)
		}
	})
}
