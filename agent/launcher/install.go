package launcher

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// forAnyUser is the mode of what one container leaves for another.
const forAnyUser = 0o755

// Install copies the running program to path, for any user to run.
func Install(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return copyFile(self, path)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	return errors.Join(place(to, source), source.Close())
}

func writeFile(path string, data []byte) error { return place(path, bytes.NewReader(data)) }

// place writes by rename, so that a file is whole or absent, and a second
// attempt is safe while the first copy runs.
func place(path string, content io.Reader) error {
	staged, err := os.CreateTemp(filepath.Dir(path), ".staged")
	if err != nil {
		return err
	}
	_, err = io.Copy(staged, content)
	if err = errors.Join(err, staged.Chmod(forAnyUser), staged.Sync(), staged.Close()); err != nil {
		return errors.Join(err, os.Remove(staged.Name()))
	}
	return os.Rename(staged.Name(), path)
}
