package minio

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Copies returns, by a drive's position in the set, what ParseVersions takes of the
// xl.meta in that folder; nil stands for another format.
func (c *Client) Copies(ctx context.Context, set Set, bucket, folder string) (map[int][]byte, error) {
	archive, err := c.inspect(ctx, bucket, globEscaper.Replace(folder)+"/xl.meta")
	if err != nil {
		return nil, fmt.Errorf("inspect an object: %w", WithoutURL(err))
	}
	files := map[string][]byte{}
	for _, entry := range archive.File {
		if files[entry.Name], err = readEntry(entry); err != nil {
			return nil, fmt.Errorf("inspect an object: %w", err)
		}
	}
	found := map[int][]byte{}
	for name, data := range files {
		var format driveFormat
		drive, isFormat := strings.CutSuffix(name, "/.minio.sys/format.json")
		if !isFormat || !c.pools[set.Pool:set.Pool+1].Has(podOf(name)) || json.Unmarshal(data, &format) != nil || set.Index >= len(format.XL.Sets) {
			continue
		}
		position := slices.Index(format.XL.Sets[set.Index], format.XL.This)
		if file, has := files[path.Join(drive, bucket, folder, "xl.meta")]; has && position >= 0 {
			found[position] = indexOf(file)
		}
	}
	return found, nil
}
