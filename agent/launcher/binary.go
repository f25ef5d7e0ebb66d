package launcher

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"lockstep.local/lockstep/internal/names"
)

const versionTimeout = time.Minute

// binary is a MinIO server, with the environment that its image gives it.
type binary struct {
	path     string
	checksum string
	env      []string
	// released is the day that its version names, such as 2025-01-20, or empty.
	released string
}

func serverPaths() []string {
	return []string{"/usr/bin/minio", "/opt/bin/minio", "/usr/bin/silo", "minio", "silo"}
}

// findBinary returns the first candidate that exists, once it has seen it run.
// A candidate without a slash is looked for on PATH.
func findBinary(ctx context.Context, candidates []string, output *os.File) (binary, error) {
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err != nil {
			continue
		}
		released, err := askRelease(ctx, path, output)
		if err != nil {
			return binary{}, fmt.Errorf("%s --version failed: %w", path, err)
		}
		sum, err := checksum(path)
		if err != nil {
			return binary{}, err
		}
		return binary{path: path, checksum: sum, env: os.Environ(), released: released}, nil
	}
	return binary{}, fmt.Errorf("the image has no MinIO server: looked for %s", strings.Join(candidates, ", "))
}

var releaseDay = regexp.MustCompile(`version [A-Z]+\.(\d{4}-\d\d-\d\d)`)

func askRelease(ctx context.Context, path string, output *os.File) (day string, err error) {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	var printed tail
	var copying sync.WaitGroup
	pipe, err := printed.tee(output, &copying)
	if err != nil {
		return "", err
	}
	if err := errors.Join(runToEnd(ctx, []string{path, "--version"}, os.Environ(), pipe), pipe.Close()); err != nil {
		return "", err
	}
	copying.Wait()
	if match := releaseDay.FindStringSubmatch(printed.String()); match != nil {
		day = match[1]
	}
	return day, nil
}

// redial is how long the release may wait before it dials a peer again, given
// what today's do. holds is false for one that keeps no mesh of connections,
// and so gains nothing from a hold.
func (b binary) redial(today time.Duration) (wait time.Duration, holds bool) {
	switch {
	case b.released == "" || b.released >= "2024-02-09":
		return today, true
	case b.released >= "2023-12-02":
		return 2 * today, true
	}
	return 0, false
}

func checksum(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func runToEnd(ctx context.Context, argv, env []string, output *os.File) error {
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	command, err := spawn(path, argv, env, nil, output, output)
	if err != nil {
		return err
	}
	return command.wait(ctx.Done())
}

// release is empty if there is no server.
func (b binary) release() string {
	if b.checksum == "" {
		return ""
	}
	return cmp.Or(b.released, names.UnknownRelease)
}
