package drives

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// entriesAtOnce keeps a folder of millions of objects out of memory.
const entriesAtOnce = 256

// walk finds the objects whose xl.meta is newer than a time. Every write, tag and
// lock rewrites that file. A folder's own time tells nothing of what lies deeper.
type walk struct {
	ctx       context.Context
	dir       string
	since     time.Time
	unaudited bool
	found     func(Object) error
	// moved is called for every read of a folder.
	moved func() error
}

func (w walk) drive() error {
	// A drive that is not mounted would look like one on which nothing has changed.
	if _, err := os.Stat(filepath.Join(w.dir, SystemBucket)); err != nil {
		return err
	}
	return w.list("", func(entry fs.DirEntry) error {
		switch name := entry.Name(); {
		case name == SystemBucket:
			return w.tree(Object{Bucket: SystemBucket, Key: configPrefix})
		case !entry.IsDir() || name == "lost+found" || name[0] == '.':
			return nil
		default:
			if err := w.tree(settingsOf(name)); err != nil {
				return err
			}
			return w.tree(Object{Bucket: name})
		}
	})
}

// tree goes on below an object, since "a" and "a/b" may both be keys.
func (w walk) tree(o Object) error {
	below := sync.OnceValue(func() bool {
		_, err := os.Lstat(w.dir + "/" + o.metaPath())
		return o.Unlisted || err == nil
	})
	return w.list(o.Bucket+"/"+o.Key, func(entry fs.DirEntry) error {
		if entry.IsDir() {
			return w.tree(Object{Bucket: o.Bucket, Key: path.Join(o.Key, entry.Name()), Unlisted: below()})
		}
		if entry.Name() != metaFile {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return unlessGone(err)
		}
		if !info.ModTime().Before(w.since) || (w.unaudited && (o.Unlisted || o.SettingsOf() != "")) {
			return w.found(o)
		}
		return nil
	})
}

func (w walk) list(folder string, visit func(fs.DirEntry) error) error {
	dir, err := os.OpenFile(w.dir+"/"+folder, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return unlessGone(err)
	}
	defer func() { _ = dir.Close() }()
	for w.ctx.Err() == nil {
		entries, err := dir.ReadDir(entriesAtOnce)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return unlessGone(err)
		}
		if err := w.moved(); err != nil {
			return err
		}
		for _, entry := range entries {
			if err := visit(entry); err != nil {
				return err
			}
		}
	}
	return w.ctx.Err()
}

// unlessGone lets clients delete what is being read.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}
