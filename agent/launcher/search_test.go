package launcher

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"lockstep.local/lockstep/agent/launcher/control"
)

func podWithDrive(t *testing.T, files ...string) (p *pod, store string) {
	t.Helper()
	mount, content := t.TempDir(), fstest.MapFS{"data/empty/folder": {Mode: fs.ModeDir}}
	for _, name := range files {
		content["data/"+name] = &fstest.MapFile{Data: []byte("{}")}
	}
	if err := os.CopyFS(mount, content); err != nil {
		t.Fatal(err)
	}
	return newPod(t, func(c *Config) { c.pod.Drives, c.pod.SubPath = []string{mount}, "/data" }), filepath.Join(mount, "data")
}

func (p *pod) search(harmless ...control.Find) control.SearchedDrive {
	p.t.Helper()
	search := control.Search{Number: p.state.Seq + 1}
	for _, find := range harmless {
		search.Harmless = append(search.Harmless, find.Fingerprint)
	}
	must(p.conn.Send(control.Command{Op: control.OpSearch, Search: &search}))
	p.await("the search ends", func(s control.State) bool { return s.Searched != nil && s.Searched.Number == search.Number })
	return p.state.Searched.Drives[0]
}

func namesOf(finds []control.Find) (all []string) {
	for _, find := range finds {
		all = append(all, find.Bucket+"/"+find.File)
	}
	slices.Sort(all)
	return all
}

func TestASearchFindsObjectsAndSettingsOnly(t *testing.T) {
	matter := []string{
		".minio.sys/buckets/photos/.metadata.bin/xl.meta", ".minio.sys/config/iam/users/ann/identity.json/xl.meta",
		"photos/2026/a.jpg/thumbnail/xl.meta", "photos/2026/a.jpg/xl.meta", "photos/legacy/xl.json",
	}
	p, _ := podWithDrive(t, slices.Concat(matter, []string{
		".minio.sys/format.json", ".minio.sys/pool.bin/xl.meta", ".minio.sys/multipart/1f/9a/xl.meta", ".minio.sys/tmp/.trash/1/xl.meta",
		".minio.sys/buckets/.usage.json/xl.meta", ".minio.sys/buckets/.healing.bin", ".minio.sys/buckets/photos/.usage-cache.bin/xl.meta",
		"lost+found/1/xl.meta", "photos/gone/4c1d/part.1", "notes.txt",
	})...)
	if drive := p.search(); !slices.Equal(namesOf(drive.Finds), matter) || drive.Problem != "" || drive.Blank {
		t.Errorf("found %+v", drive)
	}
}

func TestAnExcusedFileCountsAgainOnceWritten(t *testing.T) {
	p, store := podWithDrive(t, ".minio.sys/format.json", "photos/a/xl.meta", "photos/b/xl.meta")
	if drive := p.search(p.search().Finds...); drive.Finds != nil {
		t.Fatalf("found %+v", drive)
	}
	if err := os.WriteFile(filepath.Join(store, "photos/b/xl.meta"), []byte("a new version"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := namesOf(p.search().Finds); !slices.Equal(got, []string{"photos/b/xl.meta"}) {
		t.Errorf("found %q", got)
	}
}

func TestAFullDriveIsSearchedInBatches(t *testing.T) {
	files := []string{".minio.sys/format.json"}
	for i := range 700 {
		// JSON takes six bytes for each of these.
		files = append(files, fmt.Sprint("photos/", strings.Repeat("<", 240), i, "/xl.meta"))
	}
	p, _ := podWithDrive(t, files...)
	batches, found := 0, 0
	for finds := p.search().Finds; finds != nil; finds = p.search(finds...).Finds {
		batches, found = batches+1, found+len(finds)
	}
	if batches < 2 || found != 700 {
		t.Errorf("%d batches found %d files", batches, found)
	}
}

func TestASearchOwnsUpToWhatItCannotSee(t *testing.T) {
	p, store := podWithDrive(t, "photos/a/xl.meta")
	if drive := p.search(); !drive.Blank {
		t.Errorf("a drive without a format gives %+v", drive)
	}
	if err := os.CopyFS(store, fstest.MapFS{".minio.sys/format.json": {}}); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("secret-name", filepath.Join(store, "secret-name")); err != nil {
		t.Fatal(err)
	}
	if drive := p.search(); drive.Problem == "" || strings.Contains(drive.Problem, "secret-name") {
		t.Errorf("a folder that cannot be opened gives %+v", drive)
	}
}
