package drives

import (
	"crypto/rand"
	"os"
	"path"
)

// discard moves copies to MinIO's trash, which leaves the time of the drive's last write as it is.
func discard(root *os.Root, superseded []Superseded) error {
	if err := root.MkdirAll(trashFolder, 0o755); err != nil {
		return err
	}
	for _, s := range superseded {
		if !isFile(root, s.metaPath(), s.File) {
			continue
		}
		folder, trash := path.Join(s.Bucket, s.Key), path.Join(trashFolder, "lockstep-"+rand.Text())
		if s.Data != "" {
			if err := root.Rename(path.Join(folder, s.Data), trash+"-data"); unlessGone(err) != nil {
				return err
			}
		}
		// The file waits beside its place until it is known to be the one that was read, since MinIO may empty the trash at any time.
		aside := path.Join(folder, path.Base(trash))
		if err := root.Rename(s.metaPath(), aside); unlessGone(err) != nil {
			return err
		}
		if !isFile(root, aside, s.File) {
			if err := putBack(root, aside, s.Object); err != nil {
				return err
			}
			continue
		}
		if err := root.Rename(aside, trash); unlessGone(err) != nil {
			return err
		}
		// As after a delete, empty folders go, and the first that holds anything stays.
		for folder != s.Bucket && root.Remove(folder+"/") == nil {
			folder = path.Dir(folder)
		}
	}
	return nil
}
