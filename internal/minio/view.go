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

// maxInspection holds the format.json of some thousands of drives.
const maxInspection = 64 << 20

// View is the drives that one server itself is connected to.
type View struct {
	Seen, Total int
	// Writable says that they make write quorum in every erasure set.
	Writable bool
}

// SeenDrives returns the server's own view. Health checks and ServerInfo ask
// each peer about its local drives, so they pass while this server, having
// missed drives at its start, still refuses writes. Inspect is the one call
// that reads through the server's own connections.
func (c *Client) SeenDrives(ctx context.Context) (View, error) {
	key, body, err := c.admin.Inspect(ctx, madmin.InspectOptions{Volume: ".minio.sys", File: "format.json"})
	if adminCode(err) == "403 Forbidden" {
		// Inspect drops the response's body, which tells a lock-out from a wrong password.
		_, cause := c.admin.ServerInfo(ctx)
		err = cmp.Or(cause, err)
	}
	if err != nil {
		return View{}, fmt.Errorf("inspect the drives: %w", err)
	}
	defer func() { _ = body.Close() }()
	formats, err := readFormats(key, body)
	if err != nil {
		return View{}, fmt.Errorf("inspect the drives: %w", err)
	}
	return viewOf(formats, c.pools), nil
}

// driveFormat is the part of format.json that places a drive.
type driveFormat struct {
	XL struct {
		This string     `json:"this"`
		Sets [][]string `json:"sets"`
	} `json:"xl"`
}

func readFormats(key []byte, body io.Reader) ([]driveFormat, error) {
	stream, err := sio.AES_256_GCM.Stream(key)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(stream.DecryptReader(io.LimitReader(body, maxInspection), make([]byte, stream.NonceSize()), nil))
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	var formats []driveFormat
	for _, file := range archive.File {
		if !strings.HasSuffix(file.Name, "/.minio.sys/format.json") {
			continue
		}
		content, err := file.Open()
		if err != nil {
			return nil, err
		}
		var format driveFormat
		// A drive with a broken format.json takes no writes, so it counts as unseen.
		if json.NewDecoder(content).Decode(&format) == nil {
			formats = append(formats, format)
		}
		_ = content.Close()
	}
	return formats, nil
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
		i := slices.IndexFunc(format.XL.Sets, func(set []string) bool { return slices.Contains(set, format.XL.This) })
		if i < 0 {
			continue
		}
		set := format.XL.Sets[i]
		view.Seen++
		if seenInSet[set[0]]++; seenInSet[set[0]] == quorumBySize[len(set)] {
			sets--
		}
	}
	view.Writable = sets <= 0
	return view
}
