package launcher

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// maxFormatSize is far above the 40 bytes that format.json takes for each drive of a pool.
const maxFormatSize = 4 << 20

// inspector looks at drives without letting one that hangs hold up commands.
type inspector struct {
	paths    []string
	look     func(path string) Drive
	patience time.Duration
	// looking keeps a hung drive to one blocked thread.
	looking map[string]chan Drive
}

func newInspector(paths []string, subPath string, patience time.Duration) *inspector {
	return &inspector{
		paths:    paths,
		look:     func(path string) Drive { return inspectDrive(path, subPath) },
		patience: patience,
		looking:  map[string]chan Drive{},
	}
}

func (in *inspector) inspect() []Drive {
	for _, path := range in.paths {
		// An answer that came late is out of date.
		if in.looking[path] == nil || len(in.looking[path]) > 0 {
			answer := make(chan Drive, 1)
			in.looking[path] = answer
			go func() { answer <- in.look(path) }()
		}
	}
	deadline := time.Now().Add(in.patience)
	var drives []Drive
	for _, path := range in.paths {
		select {
		case drive := <-in.looking[path]:
			delete(in.looking, path)
			drives = append(drives, drive)
		case <-time.After(max(time.Until(deadline), 10*time.Millisecond)):
			drives = append(drives, Drive{Path: path, Problem: "the drive does not answer"})
		}
	}
	return drives
}

func inspectDrive(mount, subPath string) Drive {
	drive := Drive{Path: mount}
	dir := filepath.Join(mount, subPath)
	var err error
	if drive.Formatted, drive.Deployment, err = readFormat(dir); err == nil {
		// MinIO makes the directory if it is missing, but not the mount point.
		for err = tryWrite(dir); errors.Is(err, fs.ErrNotExist) && len(dir) > len(filepath.Clean(mount)); err = tryWrite(dir) {
			dir = filepath.Dir(dir)
		}
	}
	if err != nil {
		drive.Problem = err.Error()
	}
	return drive
}

func readFormat(dir string) (formatted bool, deployment string, err error) {
	file, err := os.Open(filepath.Join(dir, ".minio.sys", "format.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return false, "", nil
	} else if err != nil {
		return false, "", err
	}
	defer func() { _ = file.Close() }()
	var format struct {
		ID string `json:"id"`
	}
	// A drive whose format is damaged is still not blank.
	const uuidLength = 36
	if json.NewDecoder(io.LimitReader(file, maxFormatSize)).Decode(&format) != nil || len(format.ID) > uuidLength {
		return true, "", nil
	}
	return true, format.ID, nil
}

// tryWrite writes to a file that has no name, so that nothing on the drive
// changes, even if we are killed meanwhile.
func tryWrite(dir string) error {
	const tmpFile, writeAndSearch = 0x400000 | syscall.O_DIRECTORY, 0o3
	file, err := os.OpenFile(dir, os.O_WRONLY|tmpFile, 0o600)
	if errors.Is(err, errors.ErrUnsupported) {
		// NFS, for one, has no such files.
		if err := syscall.Access(dir, writeAndSearch); err != nil {
			return &fs.PathError{Op: "access", Path: dir, Err: err}
		}
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.Write([]byte{0})
	return errors.Join(err, file.Close())
}
