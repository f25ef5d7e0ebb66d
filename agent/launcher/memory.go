package launcher

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// roomForAnother is several times what MinIO needs to load.
const roomForAnother = 256 << 20

// hasRoomForAnother reports whether a second MinIO fits under the container's
// memory limit. If it did not, the kernel would kill the one that serves.
func hasRoomForAnother(cgroupDir string) bool {
	for _, layout := range []struct{ limit, stat, used string }{
		{"memory.max", "memory.stat", "anon"},
		{"memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"},
	} {
		if limit, limited := readNumber(filepath.Join(cgroupDir, layout.limit), ""); limited {
			used, _ := readNumber(filepath.Join(cgroupDir, layout.stat), layout.used+" ")
			return limit-used >= roomForAnother
		}
	}
	return true
}

// readNumber returns the number that follows prefix on a line of the file.
func readNumber(path, prefix string) (int64, bool) {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if value, found := strings.CutPrefix(line, prefix); found {
			number, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
			return number, err == nil
		}
	}
	return 0, false
}
