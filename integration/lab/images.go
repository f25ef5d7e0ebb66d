//go:build integration

package lab

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The releases of MinIO that tools.sh installs.
const (
	MinIO2025January  = "RELEASE.2025-01-20T14-49-07Z"
	MinIO2024December = "RELEASE.2024-12-18T13-15-44Z"
	MinIO2024February = "RELEASE.2024-02-06T21-36-22Z"
)

// MinIORelease returns the server's binary.
func MinIORelease(t testing.TB, release string) []byte {
	t.Helper()
	dir := os.Getenv("LAB_BIN")
	if release != MinIO2025January {
		dir = filepath.Join(dir, "..", release, "bin")
	}
	binary, err := os.ReadFile(filepath.Join(dir, "minio"))
	Must(t, err)
	return binary
}

// LoadImage gives the node an image that holds the server and nothing else, not
// even a shell, and that presets env. It returns the tag.
func LoadImage(t testing.TB, tag string, server []byte, env ...string) string {
	t.Helper()
	return LoadFiles(t, tag, map[string][]byte{MinIOBinary: server}, env...)
}

// LoadFiles is LoadImage for several programs, by their paths.
func LoadFiles(t testing.TB, tag string, programs map[string][]byte, env ...string) string {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{MinIOBinary}, Env: env},
	})
	Must(t, err)
	return loadImage(t, tag, image, programs)
}

// LoadArchive gives the node the image in a tar file under another tag, with the programs laid over it.
func LoadArchive(t testing.TB, tag, path string, programs map[string][]byte) string {
	t.Helper()
	image, err := tarball.ImageFromPath(path, nil)
	Must(t, err)
	return loadImage(t, tag, image, programs)
}

func loadImage(t testing.TB, tag string, image v1.Image, programs map[string][]byte) string {
	t.Helper()
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	for path, program := range programs {
		Must(t, files.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o755, Size: int64(len(program))}))
		_, err := files.Write(program)
		Must(t, err)
	}
	Must(t, files.Close())
	image, err := mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
	Must(t, err)
	ref, err := name.NewTag(tag)
	Must(t, err)
	archive := filepath.Join(t.TempDir(), "image.tar")
	Must(t, tarball.WriteToFile(archive, ref, image))
	Run(t, "ctr", "-n", "k8s.io", "images", "import", "--digests", "--base-name", ref.Context().Name(), archive)
	Must(t, os.Remove(archive))
	return tag
}
