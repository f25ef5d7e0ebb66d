package launcher

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"lockstep.local/lockstep/internal/names"
)

// terminationLog is the file whose content kubelet shows in the status of a container that has ended.
const terminationLog = "/dev/termination-log"

// ReportRelease runs in a container of its own, beside an agent that reports no
// releases. It leaves that of the server that was exported from the image as its last message.
func ReportRelease(image string) error {
	release, err := Config{exportDir: ExportDir, stdout: os.Stdout}.exportedRelease(image)
	if err != nil {
		return err
	}
	return os.WriteFile(terminationLog, []byte(release), 0o644)
}

// exportedRelease returns the oldest, if a tag that moved was exported more than once.
func (c Config) exportedRelease(image string) (string, error) {
	files, err := filepath.Glob(filepath.Join(c.exportDir, "*.json"))
	if err != nil {
		return "", err
	}
	oldest := ""
	for _, file := range files {
		e := c.readExport(context.Background(), file)
		if release := cmp.Or(e.binary.released, names.UnknownRelease); e.Image == image && e.Problem == "" {
			oldest = min(cmp.Or(oldest, release), release)
		}
	}
	if oldest == "" {
		return "", fmt.Errorf("the pod has no server of image %s that runs", image)
	}
	return oldest, nil
}
