package drives

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"syscall"
	"time"
)

// maxMeta holds the 10,000 versions at which MinIO's own advice ends, of many parts each.
const maxMeta = 32 << 20

// metaMagic begins an xl.meta of format 1.3, and is followed by the length of its versions.
var metaMagic = []byte("XL2 \x01\x00\x03\x00\xc6")

var dataFolder, partFile = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`), regexp.MustCompile(`^part\.\d+$`)

func identify(info fs.FileInfo) string {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%x.%x.%x", stat.Ino, info.ModTime().UnixNano(), info.Size())
}

func readCopy(root *os.Root, o Object) (Copy, error) {
	file, err := root.Open(o.metaPath())
	if err != nil {
		return Copy{}, unlessGone(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || info.IsDir() {
		return Copy{}, err
	}
	found, head := Copy{File: identify(info), Written: info.ModTime()}, make([]byte, len(metaMagic)+4)
	if info.Size() < int64(len(head)) {
		return found, nil
	}
	if _, err := io.ReadFull(file, head); err != nil {
		return found, err
	}
	size := int64(binary.BigEndian.Uint32(head[len(metaMagic):]))
	if !bytes.HasPrefix(head, metaMagic) || size > min(maxMeta, info.Size()-int64(len(head))) {
		return found, nil
	}
	found.Meta = make([]byte, size)
	_, err = io.ReadFull(file, found.Meta)
	found.NullData = hasNullData(file, int64(len(head))+size)
	found.Parts = countParts(root, path.Join(o.Bucket, o.Key))
	return found, err
}

// countParts passes over what it cannot read, which then counts as missing.
func countParts(root *os.Root, folder string) map[string]int {
	parts := map[string]int{}
	eachName(root, folder, func(name string) {
		if dataFolder.MatchString(name) {
			eachName(root, path.Join(folder, name), func(file string) {
				if partFile.MatchString(file) {
					parts[name]++
				}
			})
		}
	})
	return parts
}

func eachName(root *os.Root, folder string, visit func(string)) {
	dir, err := root.Open(folder)
	if err != nil {
		return
	}
	defer func() { _ = dir.Close() }()
	for err == nil {
		var names []string
		names, err = dir.Readdirnames(entriesAtOnce)
		for _, name := range names {
			visit(name)
		}
	}
}

// hasNullData reads what follows the versions: a checksum, the number 1, and a
// MessagePack map from each small version's ID, which is "null" or a UUID, to its shard.
func hasNullData(file io.ReaderAt, at int64) bool {
	const beforeMap, uuidKey = 5 + 1, 2 + 36
	head := make([]byte, uuidKey+5)
	read := func() {
		n, _ := file.ReadAt(head, at)
		clear(head[n:])
	}
	at += beforeMap
	read()
	at += 1 + map[byte]int64{0xde: 2, 0xdf: 4}[head[0]]
	for read(); head[0] == 0xd9; read() {
		width := map[byte]int{0xc4: 1, 0xc5: 2, 0xc6: 4}[head[uuidKey]]
		var size int64
		for _, b := range head[uuidKey+1:][:width] {
			size = size<<8 | int64(b)
		}
		at += int64(uuidKey+1+width) + size
	}
	return bytes.HasPrefix(head, []byte("\xa4null"))
}

// setAside moves the files to MinIO's folder of temporary ones, which it clears by itself if we die.
func (s Server) setAside(root *os.Root, outdated []Outdated) error {
	moved := map[string]Object{}
	defer func() {
		if len(moved) > 0 {
			time.AfterFunc(s.AsideFor, func() { putAllBack(root.Name(), moved) })
		}
	}()
	for _, o := range outdated {
		if !isFile(root, o.metaPath(), o.File) {
			continue
		}
		aside := path.Join(tmpFolder, "lockstep-"+rand.Text())
		if err := root.Rename(o.metaPath(), aside); unlessGone(err) != nil {
			return err
		}
		// MinIO may have put a newer file there in the last moment.
		if isFile(root, aside, o.File) {
			moved[aside] = o.Object
		} else if err := putBack(root, aside, o.Object); err != nil {
			return err
		}
	}
	return nil
}

func isFile(root *os.Root, name, file string) bool {
	info, err := root.Lstat(name)
	return err == nil && identify(info) == file
}

// putBack links the file, which unlike a rename never replaces a successor.
func putBack(root *os.Root, aside string, o Object) error {
	if err := unlessGone(root.Link(aside, o.metaPath())); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return unlessGone(root.Remove(aside))
}

// putAllBack may fail: the other drives were shown to rebuild each of these objects.
func putAllBack(dir string, moved map[string]Object) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	for aside, o := range moved {
		_ = putBack(root, aside, o)
	}
}
