package launcher

import (
	"errors"
	"os"
)

// Install copies the running program to path, for any user to run. The rename
// makes a second attempt safe while the first copy runs.
func Install(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	const mode = 0o755
	staged := path + ".new"
	// Chmod undoes the umask.
	if err := errors.Join(os.WriteFile(staged, program, mode), os.Chmod(staged, mode)); err != nil {
		return err
	}
	return os.Rename(staged, path)
}
