package minio

import (
	"archive/zip"
	"context"
	"fmt"
	"strings"

	"lockstep.local/lockstep/protocol"
)

// multipartFolder has a folder for each key, named by a hash of it and its bucket, and in that one for each upload.
const multipartFolder = "multipart/"

// OpenUploads counts the multipart uploads that have begun in a pool and have not ended. The S3 API
// lists them by key, or from one server's memory, and never by pool, so this looks at the drives.
func (c *Client) OpenUploads(ctx context.Context, pool int) (int, error) {
	archive, err := c.inspectWithQuorum(ctx, SystemBucket, multipartFolder+"*/*/xl.meta")
	if err != nil {
		return 0, fmt.Errorf("look for open uploads: %w", err)
	}
	return openUploadsIn(archive, c.pools[pool]), nil
}

func openUploadsIn(archive *zip.Reader, pool protocol.Pool) (open int) {
	copies := map[string]int{}
	for _, entry := range archive.File {
		_, upload, found := strings.Cut(entry.Name, "/"+SystemBucket+"/"+multipartFolder)
		if found && pool.Has(podOf(entry.Name)) {
			copies[upload]++
		}
	}
	for _, drives := range copies {
		// No quorum is less than half of a set. Fewer copies are what drives kept that missed the end of the upload.
		if 2*drives >= pool.SetSize {
			open++
		}
	}
	return open
}
