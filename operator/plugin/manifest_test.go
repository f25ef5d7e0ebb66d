package plugin

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const twoObjects = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  config.env: |\n    A=1\n    B=2\n---\n# nothing\n---\n" +
	`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}]}` + "\n"

func TestFilesAsUsersSaveThem(t *testing.T) {
	want, err := readManifests(strings.NewReader(twoObjects))
	if err != nil || len(want) != 2 || want[1].GetName() != "b" {
		t.Fatalf("%v, %v", want, err)
	}
	windows := strings.ReplaceAll(twoObjects, "\n", "\r\n")
	powerShell, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for name, text := range map[string]string{"CRLF": windows, "BOM": "\uFEFF" + twoObjects, "UTF-16": powerShell, "padded": "\n---\n" + twoObjects + "---\n\n"} {
		if got, err := readManifests(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
}

func TestErrorsQuoteNothing(t *testing.T) {
	for _, text := range []string{
		"export MINIO_ROOT_PASSWORD=hunter2", "stringData: {p: hunter2}", "a: *hunter2", "a: b\n--- hunter2\n", "a: !!int hunter2", "a: b\nc: hunter2: d\n", "kind: hunter2",
	} {
		if _, err := readManifests(strings.NewReader(text)); err == nil || strings.Contains(err.Error(), "hunter") || !strings.Contains(err.Error(), "document 1") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzReadManifests(f *testing.F) {
	f.Add(twoObjects)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := readManifests(strings.NewReader(strings.ReplaceAll(text, "A", "hunter2"))); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Fatal(err)
		}
	})
}

func TestARefusalDoesNotQuoteTheObject(t *testing.T) {
	const cause = `strict decoding error: unknown field "spec.requestAutoSert"`
	refusal := apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Invalid(field.NewPath("patch"), `{"env":[{"value":"a\": hunter2"}]}`, cause)})
	if got := withoutObject(refusal.Error()); got != cause {
		t.Errorf("got %s", got)
	}
}
