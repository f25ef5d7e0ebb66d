package minio

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/minio/madmin-go/v3"
	"github.com/secure-io/sio-go"

	"lockstep.local/lockstep/protocol"
)

// maxFormatRatio is how far the format.json files may outgrow their archive. They are mostly UUIDs, which shrink to half.
const maxFormatRatio = 8

// View is the drives that one server itself is connected to.
type View struct {
	Seen, Total int
	// Writable says that they make write quorum in every erasure set.
	Writable bool
}

func (v View) lacksQuorum() error {
	if v.Writable {
		return nil
	}
	return fmt.Errorf("the server sees %d of %d drives, too few for writes", v.Seen, v.Total)
}

// SeenDrives returns the server's own view.
func (c *Client) SeenDrives(ctx context.Context) (View, error) {
	formats, err := c.formats(ctx)
	if err != nil {
		return View{}, err
	}
	return viewOf(formats, c.pools), nil
}

// formats has one entry for each drive that the server itself is connected to. Health checks and ServerInfo ask
// each peer about its local drives, so they pass while this server, having missed drives at its start,
// still refuses writes. Inspect is the one call that reads through the server's own connections.
func (c *Client) formats(ctx context.Context) ([]driveFormat, error) {
	archive, err := c.inspect(ctx, ".minio.sys", "format.json")
	if err != nil {
		return nil, fmt.Errorf("inspect the drives: %w", err)
	}
	return formatsIn(archive), nil
}

// inspect returns each drive's copy of the files that match the pattern, and its format.json.
func (c *Client) inspect(ctx context.Context, volume, pattern string) (*zip.Reader, error) {
	key, body, err := c.admin.Inspect(ctx, madmin.InspectOptions{Volume: volume, File: pattern})
	if adminCode(err) == "403 Forbidden" {
		// Inspect drops the response's body, which tells a lock-out from a wrong password.
		_, cause := c.admin.ServerInfo(ctx)
		err = cmp.Or(cause, err)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	stream, err := sio.AES_256_GCM.Stream(key)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(stream.DecryptReader(body, make([]byte, stream.NonceSize()), nil))
	if err != nil {
		return nil, err
	}
	return openArchive(data)
}

// inspectWithQuorum is for proving that files are absent, since Inspect passes over a drive that does not answer.
func (c *Client) inspectWithQuorum(ctx context.Context, bucket, pattern string) (*zip.Reader, error) {
	archive, err := c.inspect(ctx, bucket, pattern)
	if err != nil {
		return nil, fmt.Errorf("inspect bucket %s: %w", bucket, WithoutURL(err))
	}
	formats := formatsIn(archive)
	view := viewOf(formats, c.pools)
	if formats == nil {
		// It adds no format.json if nothing has matched.
		view, err = c.SeenDrives(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case !view.Writable:
		return nil, fmt.Errorf("inspect bucket %s: only %d of %d drives answer", bucket, view.Seen, view.Total)
	}
	return archive, nil
}

// openArchive refuses one that would inflate beyond the limits. Package zip holds each entry to the size that it declares.
func openArchive(data []byte) (*zip.Reader, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	var formats uint64
	for _, entry := range archive.File {
		if isFormat(entry) {
			formats += entry.UncompressedSize64
		}
		if entry.UncompressedSize64 > maxReply || formats > maxFormatRatio*uint64(len(data)) {
			return nil, errTooLarge
		}
	}
	return archive, nil
}

func isFormat(entry *zip.File) bool { return strings.HasSuffix(entry.Name, "/.minio.sys/format.json") }

func readEntry(entry *zip.File) ([]byte, error) {
	content, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	return io.ReadAll(content)
}

// podOf takes the pod from the host name with which an entry's name or an endpoint begins.
func podOf(entry string) string {
	pod, _, _ := strings.Cut(entry, ".")
	return pod
}

// driveFormat is the part of format.json that places a drive.
type driveFormat struct {
	pod string
	XL  struct {
		This string     `json:"this"`
		Sets [][]string `json:"sets"`
	} `json:"xl"`
}

// set lists the drives of this one's erasure set, or is nil.
func (f driveFormat) set() []string {
	i := slices.IndexFunc(f.XL.Sets, func(set []string) bool { return slices.Contains(set, f.XL.This) })
	if i < 0 {
		return nil
	}
	return f.XL.Sets[i]
}

func formatsIn(archive *zip.Reader) []driveFormat {
	var formats []driveFormat
	for _, entry := range archive.File {
		if !isFormat(entry) {
			continue
		}
		format := driveFormat{pod: podOf(entry.Name)}
		data, err := readEntry(entry)
		// A drive with a broken format.json takes no writes, so it counts as unseen.
		if err == nil && json.Unmarshal(data, &format) == nil {
			formats = append(formats, format)
		}
	}
	return formats
}

func viewOf(formats []driveFormat, pools protocol.Pools) View {
	view, sets, quorumBySize := View{}, 0, map[int]int{}
	for _, p := range pools {
		view.Total += p.Servers * p.Drives
		sets += p.Servers * p.Drives / p.SetSize
		quorumBySize[p.SetSize] = p.WriteQuorum()
	}
	seenInSet := map[string]int{}
	for _, format := range formats {
		set := format.set()
		if set == nil {
			continue
		}
		view.Seen++
		if seenInSet[set[0]]++; seenInSet[set[0]] == quorumBySize[len(set)] {
			sets--
		}
	}
	view.Writable = sets <= 0
	return view
}
