package launcher

import (
	"os"
	"path/filepath"
	"testing"

	"lockstep.local/lockstep/internal/names"
)

func TestTheReleaseOfAnExportIsWhatItsBinarySays(t *testing.T) {
	config := Config{exportDir: t.TempDir(), stdout: os.Stdout}
	for _, c := range []struct{ image, version, want string }{
		{"minio:RELEASE.2025-01-20", "RELEASE.2024-12-18T13-15-44Z", "2024-12-18"},
		{"own-build", "DEVELOPMENT.GOGET", names.UnknownRelease},
	} {
		path := filepath.Join(t.TempDir(), "minio")
		if err := writeFile(path, []byte("#!/bin/sh\necho minio version "+c.version)); err != nil {
			t.Fatal(err)
		}
		if err := exportServer(config.exportDir, c.image, []string{path}); err != nil {
			t.Fatal(err)
		}
		if got, err := config.exportedRelease(c.image); got != c.want || err != nil {
			t.Errorf("%s: got %q and %v, want %s", c.image, got, err, c.want)
		}
	}
	if got, err := config.exportedRelease("absent"); err == nil {
		t.Errorf("an image that was not exported has the release %q", got)
	}
}
