package minio

import (
	"bytes"
	"os"
	"testing"
)

// metaOf reads a file that MinIO 2025-01-20 wrote, on four servers of one drive.
func metaOf(t testing.TB, name string) []byte {
	file, err := os.ReadFile("testdata/" + name + ".xl.meta")
	if err != nil {
		t.Fatal(err)
	}
	return indexOf(file)
}

func TestVersionsShowWhatAHealDoesNot(t *testing.T) {
	found := map[string]Version{}
	for name, attributes := range map[string]string{"tagged": `x-amz-tagging="a=new";`, "held": `x-amz-object-lock-legal-hold="ON";`, "missed-hold": ""} {
		versions, err := ParseVersions(metaOf(t, name))
		if err != nil || len(versions) != 1 || versions[0].Attributes() != attributes || versions[0].Needed != 2 {
			t.Fatalf("%s: %+v, %v", name, versions, err)
		}
		found[name] = versions[0]
	}
	held, missed := found["held"], found["missed-hold"]
	if held.ID != missed.ID || held.Modified != missed.Modified || bytes.Equal(held.Header, missed.Header) {
		t.Errorf("the two drives should have one version with two headers: %+v and %+v", held, missed)
	}
}

func FuzzAttributes(f *testing.F) {
	f.Add(metaOf(f, "held"))
	f.Add(metaOf(f, "tagged"))
	f.Fuzz(func(t *testing.T, meta []byte) {
		versions, err := ParseVersions(meta)
		if len(versions) > len(meta) || (err != nil && versions != nil) {
			t.Errorf("%d versions from %d bytes, and %v", len(versions), len(meta), err)
		}
	})
}

func TestAHealNamesOnlyWhatMinIODecodes(t *testing.T) {
	for key, want := range map[string]HealTarget{
		"a/b=1,c+d.txt": {Key: "a/b=1,c+d.txt", Exact: true},
		"folder/":       {Key: "folder/", Exact: true},
		"a/b c":         {Key: "a/b"},
		"a/é":           {Key: "a/"},
		"a/..?":         {Key: "a/"},
		"100%":          {Key: "100"},
		"#":             {},
	} {
		if got := ObjectTarget(Set{}, "", key); got != want {
			t.Errorf("%q: %+v, want %+v", key, got, want)
		}
	}
}
