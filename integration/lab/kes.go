//go:build integration

package lab

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

// LoadStandInKES builds the program in standinkes, gives the node an image of it, and returns its tag.
func LoadStandInKES(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kes")
	Run(t, "env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./lab/standinkes")
	program, err := os.ReadFile(path)
	Must(t, err)
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Entrypoint: []string{"/kes"}},
	})
	Must(t, err)
	return loadImage(t, "lab.local/standin-kes:latest", image, map[string][]byte{"/kes": program})
}
