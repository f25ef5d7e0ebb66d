package launcher

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"lockstep.local/lockstep/agent/launcher/control"
)

const (
	// MetaBucket is the folder in which MinIO keeps its own state.
	MetaBucket = ".minio.sys"

	// maxFindsSize keeps a State below MaxLineSize even if JSON escapes every byte of every name.
	maxFindsSize = control.MaxLineSize / 8
	findOverhead = 32
	dirBatch     = 256
)

// bucketName admits all that MinIO does. Other folders, such as lost+found, are the file system's.
var bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]{1,61}[A-Za-z0-9]$`)

var errEnough = errors.New("the answer is full")

// searcher looks for the metadata files of objects, without holding up commands.
type searcher struct {
	inspector *inspector
	subPath   string
	done      chan control.Searched

	mu sync.Mutex
	// harmless holds the fingerprints of the files that the agent has excused.
	harmless map[string]bool
}

func newSearcher(in *inspector, subPath string) *searcher {
	return &searcher{inspector: in, subPath: subPath, done: make(chan control.Searched), harmless: map[string]bool{}}
}

// begin answers on done, unless quit comes first.
func (s *searcher) begin(search control.Search, quit <-chan struct{}) {
	s.mu.Lock()
	for _, fingerprint := range search.Harmless {
		s.harmless[fingerprint] = true
	}
	s.mu.Unlock()
	drives := s.inspector.inspect()
	go func() {
		select {
		case s.done <- s.search(search.Number, drives):
		case <-quit:
		}
	}()
}

func (s *searcher) search(number uint64, drives []control.Drive) control.Searched {
	answer := control.Searched{Number: number, Drives: make([]control.SearchedDrive, len(drives))}
	var group sync.WaitGroup
	for i, drive := range drives {
		answer.Drives[i] = control.SearchedDrive{Path: drive.Path, Blank: !drive.Formatted && drive.Problem == ""}
		// A formatted drive that only refuses writes can still be read.
		if !drive.Formatted {
			answer.Drives[i].Problem = drive.Problem
			continue
		}
		group.Go(func() {
			w := walk{searcher: s, root: filepath.Join(drive.Path, s.subPath), room: maxFindsSize / len(drives)}
			err := w.drive()
			answer.Drives[i].Finds = w.finds
			if err != nil && !errors.Is(err, errEnough) {
				answer.Drives[i].Problem = withoutPath(err)
			}
		})
	}
	group.Wait()
	return answer
}

// withoutPath keeps the names of objects out of an error.
func withoutPath(err error) string {
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		return cause.Error()
	}
	return "it cannot be read"
}

// walk is the search of one drive.
type walk struct {
	*searcher
	root  string
	finds []control.Find
	room  int
}

// drive covers what a drain moves and a tenant cannot do without: the buckets,
// users, policies and settings. MinIO rebuilds the rest of its own folder, and
// has already refused the multipart uploads that are open there.
func (w *walk) drive() error {
	err := w.list("", func(entry fs.DirEntry) error {
		if entry.Type().IsRegular() || !bucketName.MatchString(entry.Name()) {
			return nil
		}
		return w.tree(entry.Name())
	})
	if err != nil {
		return err
	}
	if err := w.tree(MetaBucket + "/config"); err != nil {
		return err
	}
	return w.list(MetaBucket+"/buckets", func(entry fs.DirEntry) error {
		if !entry.IsDir() {
			return nil
		}
		return w.tree(path.Join(MetaBucket, "buckets", entry.Name(), ".metadata.bin"))
	})
}

func (w *walk) tree(dir string) error {
	return w.list(dir, func(entry fs.DirEntry) error {
		switch name := entry.Name(); {
		case entry.IsDir():
			return w.tree(dir + "/" + name)
		case name == "xl.meta" || name == "xl.json":
			return w.note(dir+"/"+name, entry)
		}
		return nil
	})
}

// list reads in batches, so that a full drive answers as quickly as an empty one.
func (w *walk) list(dir string, visit func(fs.DirEntry) error) error {
	file, err := os.Open(filepath.Join(w.root, dir))
	if err != nil {
		return unlessGone(err, dir)
	}
	defer func() { _ = file.Close() }()
	for {
		entries, err := file.ReadDir(dirBatch)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return unlessGone(err, dir)
		}
		for _, entry := range entries {
			if err := visit(entry); err != nil {
				return err
			}
		}
	}
}

// unlessGone lets a running MinIO delete things under the search, but not the drive itself.
func unlessGone(err error, name string) error {
	if name != "" && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (w *walk) note(name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return unlessGone(err, name)
	}
	var inode uint64
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		inode = stat.Ino
	}
	sum := sha256.Sum256(fmt.Append(nil, inode, info.Size(), info.ModTime().UnixNano(), " ", w.root, "/", name))
	fingerprint := hex.EncodeToString(sum[:12])
	w.mu.Lock()
	harmless := w.harmless[fingerprint]
	w.mu.Unlock()
	if harmless {
		return nil
	}
	bucket, file, _ := strings.Cut(name, "/")
	w.finds = append(w.finds, control.Find{Bucket: bucket, File: file, Fingerprint: fingerprint})
	w.room -= len(name) + findOverhead
	if w.room <= 0 {
		return errEnough
	}
	return nil
}
