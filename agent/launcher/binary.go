package launcher

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

const versionTimeout = time.Minute

// binary is a MinIO server, with the environment that its image gives it.
type binary struct {
	path     string
	checksum string
	env      []string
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
		ctx, cancel := context.WithTimeout(ctx, versionTimeout)
		err = runToEnd(ctx, []string{path, "--version"}, os.Environ(), output)
		cancel()
		if err != nil {
			return binary{}, fmt.Errorf("%s --version failed: %w", path, err)
		}
		sum, err := checksum(path)
		if err != nil {
			return binary{}, err
		}
		return binary{path: path, checksum: sum, env: os.Environ()}, nil
	}
	return binary{}, fmt.Errorf("the image has no MinIO server: looked for %s", strings.Join(candidates, ", "))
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
