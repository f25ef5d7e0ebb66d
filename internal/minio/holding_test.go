package minio

import (
	"archive/zip"
	"bytes"
	"os"
	"reflect"
	"testing"

	"github.com/minio/madmin-go/v3"
	"github.com/tinylib/msgp/msgp"

	"lockstep.local/lockstep/protocol"
)

// written returns an xl.meta as RELEASE.2025-01-20 wrote it for such an object.
func written(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/drain/" + name + ".xl.meta")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// inspection is the answer of Inspect for one drive in each of the pools a and b.
func inspection(t *testing.T, files map[string][]byte) *zip.Reader {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	files["a-0.hl:9000/export/.minio.sys/format.json"], files["b-0.hl:9000/export0/data/.minio.sys/format.json"] = nil, nil
	for name, data := range files {
		entry, err := archive.Create(name)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = entry.Write(data)
	}
	_ = archive.Close()
	reader, err := zip.NewReader(bytes.NewReader(buffer.Bytes()), int64(buffer.Len()))
	if err != nil {
		t.Fatal(err)
	}
	return reader
}

func TestWhatAPoolHolds(t *testing.T) {
	const inside, outside = "a-0.hl:9000/export/bucket/", "b-0.hl:9000/export0/data/bucket/"
	pool := protocol.Pool{StatefulSet: "a", Servers: 1}
	null := func(losses ...Loss) Holding { return Holding{Any: true, Null: true, Losses: losses} }
	// The tagged object was written before the plain one.
	older, newer := written(t, "tags"), written(t, "plain")
	for name, c := range map[string]struct {
		files map[string][]byte
		want  Holding
	}{
		"metadata that is kept":     {map[string][]byte{inside + "k/xl.meta": newer}, null()},
		"tags":                      {map[string][]byte{inside + "k/xl.meta": older}, null(LostTags)},
		"tags in another pool":      {map[string][]byte{outside + "k/xl.meta": older}, Holding{}},
		"Expires":                   {map[string][]byte{inside + "k/xl.meta": written(t, "expires")}, null(LostExpires)},
		"parts":                     {map[string][]byte{inside + "k/xl.meta": written(t, "multipart")}, null()},
		"compressed parts":          {map[string][]byte{inside + "k/xl.meta": written(t, "multipart-compressed")}, null(ChangedETags)},
		"encrypted parts":           {map[string][]byte{inside + "k/xl.meta": written(t, "multipart-encrypted")}, null(ChangedETags)},
		"a version and its marker":  {map[string][]byte{inside + "k/xl.meta": written(t, "deleted")}, Holding{Any: true}},
		"overwritten in another":    {map[string][]byte{inside + "k/xl.meta": older, outside + "k/xl.meta": newer}, null(StaleCopies, LostTags)},
		"older in another":          {map[string][]byte{inside + "k/xl.meta": newer, outside + "k/xl.meta": older}, null()},
		"half moved":                {map[string][]byte{inside + "k/xl.meta": newer, outside + "k/xl.meta": newer}, null()},
		"a newer key of other name": {map[string][]byte{inside + "k/xl.meta": older, outside + "l/xl.meta": newer}, null(LostTags)},
	} {
		got, err := holdingIn(inspection(t, c.files), pool)
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
	_, err := holdingIn(inspection(t, map[string][]byte{inside + "k/xl.meta": []byte("XL2 \x02\x00\x00\x00")}), pool)
	if err == nil {
		t.Error("an xl.meta of an unknown format counts as read")
	}
}

func TestWhichCopiesAreStale(t *testing.T) {
	data := func(id byte, at int64, etag string) storedVersion {
		return storedVersion{ID: [16]byte{id}, Modified: at, etag: etag}
	}
	marker := storedVersion{ID: [16]byte{9}, Modified: 5, marker: true}
	type versions = []storedVersion
	for name, c := range map[string]struct {
		inside, outside versions
		system, stale   bool
	}{
		"a lone marker over another pool's version": {inside: versions{marker}, outside: versions{data(1, 4, "")}, stale: true},
		"a lone marker that hides nothing":          {inside: versions{marker}, outside: versions{data(1, 6, "")}},
		"a lone marker that was moved":              {inside: versions{marker}, outside: versions{data(1, 4, ""), marker}},
		"a marker that is moved with its version":   {inside: versions{marker, data(2, 3, "")}, outside: versions{data(1, 4, "")}},
		"a newer version beside the null one":       {inside: versions{data(0, 1, "")}, outside: versions{data(1, 2, "")}},
		"an object that was written again":          {inside: versions{data(0, 1, "x")}, outside: versions{data(0, 2, "x")}, stale: true},
		"a setting that was written again":          {inside: versions{data(0, 1, "x")}, outside: versions{data(0, 2, "x")}, system: true},
		"a setting that was changed":                {inside: versions{data(0, 1, "x")}, outside: versions{data(0, 2, "y")}, system: true, stale: true},
	} {
		got := holdingOf(c.inside, c.outside, c.system)
		if (len(got.Losses) > 0) != c.stale {
			t.Errorf("%s: got %v", name, got.Losses)
		}
	}
}

func TestTheFormatsWithoutAnIndex(t *testing.T) {
	bodies, err := versionBodies(written(t, "tags"))
	if err != nil {
		t.Fatal(err)
	}
	list := append(msgp.AppendArrayHeader(msgp.AppendString(msgp.AppendMapHeader(nil, 1), "Versions"), 2), bytes.Repeat(bodies[0], 2)...)
	for _, file := range [][]byte{append([]byte("XL2 1   "), list...), msgp.AppendBytes([]byte("XL2 \x01\x00\x02\x00"), list)} {
		versions, err := readStoredVersions(file)
		if err != nil || len(versions) != 2 || !versions[1].tagged {
			t.Errorf("%q: got %+v, %v", file[:8], versions, err)
		}
	}
}

func FuzzReadStoredVersions(f *testing.F) {
	f.Add(written(f, "deleted"))
	f.Fuzz(func(t *testing.T, data []byte) {
		versions, _ := readStoredVersions(data)
		if len(versions) > len(data) {
			t.Errorf("%d versions in %d bytes", len(versions), len(data))
		}
	})
}

func TestWhichBuildsLoseWhat(t *testing.T) {
	for _, c := range []struct {
		version, product      string
		overwrites, lifecycle bool
	}{
		{"2025-01-20T14-49-07Z", "MinIO", true, true},
		{"2026-12-01T00:00:00Z", "MinIO", true, true},
		{"DEVELOPMENT.GOGET", "Silo", true, true},
		{"2026-09-16T00:00:00Z", "Silo", true, true},
		{"2026-10-18T00:00:00Z", "Silo", false, true},
		{"RELEASE.2026-11-09T00-00-00Z", "Silo", false, false},
	} {
		build := buildOf(c.version, c.product)
		if build.Has(LostOverwrites) != c.overwrites || build.Has(LostToLifecycle) != c.lifecycle || !build.Has(LostExpires) || build.ExitsWithDrainedPool() {
			t.Errorf("%s of %s is taken for %+v", c.version, c.product, build)
		}
	}
}

func TestADrainIsPastTheSystemAfterTwoFolders(t *testing.T) {
	var steps drainSteps
	for i, path := range []string{".minio.sys config/config.json null", ".minio.sys", ".minio.sys buckets/a/.metadata.bin null", ".minio.sys", "photos a null"} {
		if steps.pastSystem(madmin.TraceInfo{Path: path}) != (i >= 3) {
			t.Errorf("step %d, %s, is misjudged", i, path)
		}
	}
}
