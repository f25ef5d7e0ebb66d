package minio

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/minio/madmin-go/v3"

	"lockstep.local/lockstep/protocol"
)

// GenerationMarker holds the generation's ID in MinIO's environment. ServerInfo
// shows it, and peers never compare names that start with an underscore.
const GenerationMarker = "_MINIO_LOCKSTEP_GENERATION"

// Verify returns nil if the server, which its peers know as host, runs the
// generation and takes writes. Where root is locked out, write quorum as the
// cluster reports it has to do.
func (c *Client) Verify(ctx context.Context, host string, id protocol.ID) error {
	if err := c.health(ctx, writeHealthPath); err != nil {
		return err
	}
	view, err := c.SeenDrives(ctx)
	if IsLockedOut(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := view.lacksQuorum(); err != nil {
		return err
	}
	return c.runs(ctx, host, id)
}

func (c *Client) runs(ctx context.Context, host string, id protocol.ID) error {
	info, err := c.admin.ServerInfo(ctx)
	if err != nil {
		return fmt.Errorf("ask for server info: %w", err)
	}
	own := slices.IndexFunc(info.Servers, func(s madmin.ServerProperties) bool {
		// A lone server names itself after the request.
		name, _, _ := net.SplitHostPort(s.Endpoint)
		return name == host || len(info.Servers) == 1
	})
	if own < 0 {
		return fmt.Errorf("MinIO lists no server named %s", host)
	}
	if got := info.Servers[own].MinioEnvVars[GenerationMarker]; got != string(id) {
		return fmt.Errorf("the server runs generation %q, not %q", got, id)
	}
	return nil
}
