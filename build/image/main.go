// Command image packs static programs into a container image, with no Docker
// engine and no base image. The same programs give the same bytes.
package main

import (
	"archive/tar"
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"lockstep.local/lockstep/internal/names"
)

// user is numeric, so that kubelet can check runAsNonRoot.
const user = "65532:65532"

func main() {
	tag := flag.String("tag", "", "name of the image")
	arch := flag.String("arch", runtime.GOARCH, "architecture of the programs")
	version := flag.String("version", "dev", "release that the programs belong to")
	out := flag.String("o", "", "tar file to write")
	flag.Parse()
	if err := write(*out, *tag, *arch, *version, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func write(out, tag, arch, version string, programs []string) error {
	ref, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	layer, err := layerOf(programs)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch,
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       user,
			Entrypoint: []string{names.OperatorBinary},
			Labels:     map[string]string{"org.opencontainers.image.licenses": "AGPL-3.0-only", "org.opencontainers.image.version": version},
		},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	return tarball.WriteToFile(out, ref, image)
}

// layerOf leaves the layer uncompressed: a push compresses it, and a local import has no use for that.
func layerOf(programs []string) (v1.Layer, error) {
	var buf bytes.Buffer
	archive := tar.NewWriter(&buf)
	for _, path := range programs {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if err := archive.WriteHeader(&tar.Header{Name: filepath.Base(path), Mode: 0o755, Size: int64(len(data))}); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if _, err := archive.Write(data); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return static.NewLayer(buf.Bytes(), types.DockerUncompressedLayer), nil
}
