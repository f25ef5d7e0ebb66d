package launcher

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/internal/names"
)

const (
	formatFile = "format.json"
	// maxFormatSize is far above the 40 bytes that format.json takes for each drive of a pool.
	maxFormatSize = 4 << 20
	uuidLength    = 36
)

// inspector looks at drives without letting one that hangs hold up commands.
type inspector struct {
	paths    []string
	look     func(path string) control.Drive
	patience time.Duration
	// looking keeps a hung drive to one blocked thread.
	looking map[string]chan control.Drive
}

func newInspector(paths []string, subPath string, patience time.Duration) *inspector {
	return &inspector{
		paths:    paths,
		look:     func(path string) control.Drive { return inspectDrive(path, subPath) },
		patience: patience,
		looking:  map[string]chan control.Drive{},
	}
}

func (in *inspector) inspect() []control.Drive {
	for _, path := range in.paths {
		// An answer that came late is out of date.
		if in.looking[path] == nil || len(in.looking[path]) > 0 {
			answer := make(chan control.Drive, 1)
			in.looking[path] = answer
			go func() { answer <- in.look(path) }()
		}
	}
	deadline := time.Now().Add(in.patience)
	var drives []control.Drive
	for _, path := range in.paths {
		select {
		case drive := <-in.looking[path]:
			delete(in.looking, path)
			drives = append(drives, drive)
		case <-time.After(max(time.Until(deadline), 10*time.Millisecond)):
			drives = append(drives, control.Drive{Path: path, Problem: "the drive does not answer"})
		}
	}
	return drives
}

func inspectDrive(mount, subPath string) control.Drive {
	dir := filepath.Join(mount, subPath)
	drive, err := readFormat(dir)
	drive.Path = mount
	if err == nil && !drive.Formatted {
		drive.Elsewhere = findStore(mount)
	}
	if err == nil {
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

func readFormat(dir string) (control.Drive, error) {
	file, err := os.Open(filepath.Join(dir, MetaBucket, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return control.Drive{}, nil
	} else if err != nil {
		return control.Drive{}, err
	}
	defer func() { _ = file.Close() }()
	return parseFormat(io.LimitReader(file, maxFormatSize)), nil
}

// parseFormat takes a drive whose format is damaged for one that is still not blank.
func parseFormat(content io.Reader) control.Drive {
	var format struct {
		ID string `json:"id"`
		XL struct {
			This string     `json:"this"`
			Sets [][]string `json:"sets"`
		} `json:"xl"`
	}
	err := json.NewDecoder(content).Decode(&format)
	if err != nil || len(format.ID) > uuidLength {
		return control.Drive{Formatted: true}
	}
	drive, all := control.Drive{Formatted: true, Deployment: format.ID}, slices.Concat(format.XL.Sets...)
	if index := slices.Index(all, format.XL.This); index >= 0 && len(all[0]) <= uuidLength {
		drive.Place = names.Place{Pool: all[0], Index: index, Of: len(all)}
	}
	return drive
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
