package launcher

import (
	"os"
	"path"
	"path/filepath"
	"slices"
)

// maxFolders bounds the look around a volume that holds other things too.
const maxFolders = 4096

// notStores are MinIO's own folder, and those in which file servers show snapshots.
var notStores = []string{MetaBucket, ".snapshot", ".zfs"}

// findStore returns the sub-path of the shallowest MinIO store on a volume, or "".
func findStore(mount string) string {
	queue := []string{"/"}
	for i := 0; i < len(queue); i++ {
		dir := filepath.Join(mount, queue[i])
		_, err := os.Stat(filepath.Join(dir, MetaBucket, formatFile))
		if err == nil {
			return queue[i]
		}
		for _, name := range folders(dir, maxFolders-len(queue)) {
			queue = append(queue, path.Join(queue[i], name))
		}
	}
	return ""
}

// folders passes over what cannot be read, such as lost+found: MinIO, as the same user, did not write there.
func folders(dir string, limit int) (found []string) {
	if limit <= 0 {
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	entries, _ := file.ReadDir(limit)
	for _, entry := range entries {
		if entry.IsDir() && !slices.Contains(notStores, entry.Name()) {
			found = append(found, entry.Name())
		}
	}
	return found
}
