package minio

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Loss is one way in which MinIO's drain changes what clients stored. The
// values are names that users write into an annotation.
type Loss string

// The losses of a drain.
const (
	// LostOverwrites come from a drain that writes the pool's copy of a key
	// without a version over whatever was written since the pool was closed.
	LostOverwrites Loss = "overwrites"
	// RacingReads destroy a version as the drain writes it into one of RacingPools.
	RacingReads Loss = "reads"
	// StaleCopies are what such writes leave behind in the pool, as does any
	// overwrite from RELEASE.2025-07-23. The drain then puts the old content back,
	// or drops a delete marker whose older versions are in another pool.
	StaleCopies Loss = "stale-copies"
	// LostDeletes come from a drain that moves what it listed some time before,
	// and then erases the key in the pool with any delete marker that came since.
	LostDeletes Loss = "deletes"
	// LostLocks are a retention or legal hold that is set while its version is copied.
	LostLocks Loss = "locks"
	// LostTags and LostExpires are metadata that the drain does not copy.
	LostTags    Loss = "tags"
	LostExpires Loss = "expires"
	// ChangedETags belong to multipart objects that are encrypted or compressed.
	// The drain computes them anew from the stored bytes.
	ChangedETags Loss = "etags"
	// LostToLifecycle is a current version that is due to expire. The drain drops
	// it, where the rule would have kept it behind a delete marker.
	LostToLifecycle Loss = "lifecycle"
	// LostUploads are the multipart uploads that are open in the pool when it is
	// closed. MinIO no longer looks for them there, so their parts are gone.
	LostUploads Loss = "uploads"
)

// Losses lists every Loss, the gravest first.
var Losses = []Loss{LostOverwrites, RacingReads, StaleCopies, LostDeletes, LostLocks, LostToLifecycle, LostTags, LostExpires, ChangedETags, LostUploads}

// The days of the releases of pgsty/silo that fixed a loss. No release of minio/minio has.
const (
	siloGuardsMoves  = "2026-10-18"
	siloKeepsExpired = "2026-11-09"
)

// FixedIn returns the day of the first release of pgsty/silo without the loss, or "".
func (l Loss) FixedIn() string {
	switch l {
	case LostExpires, ChangedETags, LostUploads:
		return ""
	case LostToLifecycle:
		return siloKeepsExpired
	}
	return siloGuardsMoves
}

// Build is what a running server says of its own program.
type Build struct {
	// Day is the date in its version, such as 2025-01-20, or "" if that has none.
	Day string
	// Silo says that it is the fork pgsty/silo.
	Silo bool
}

// DependsOnKeys reports whether it takes a look at a pool's keys to rule the loss out.
func (l Loss) DependsOnKeys() bool { return l != LostUploads && l != RacingReads }

// Has reports whether a drain by this build can cause the loss. One that names no day has them all.
func (b Build) Has(l Loss) bool { return !b.Silo || l.FixedIn() == "" || b.Day < l.FixedIn() }

// ExitsWithDrainedPool reports whether the build refuses to start while a pool whose drain is complete is in its list.
func (b Build) ExitsWithDrainedPool() bool { return b.Day != "" && b.Day < "2024-07-04" }

// HangsOnDeletedBucket reports whether its drain lists a bucket for ever once that is deleted.
func (b Build) HangsOnDeletedBucket() bool { return b.Day < "2025-03-12" }

// Build asks the server, since an image's tag may say anything. The servers of a generation share one binary.
func (c *Client) Build(ctx context.Context) (Build, error) {
	info, err := c.admin.ServerInfo(ctx)
	if err != nil {
		return Build{}, fmt.Errorf("read server info: %w", err)
	}
	var versions []string
	for _, server := range info.Servers {
		if server.Version != "" {
			versions = append(versions, server.Version)
		}
	}
	if versions == nil {
		return Build{}, errors.New("no server names its version")
	}
	response, err := c.get(ctx, "/minio/health/live", nil)
	if err != nil {
		return Build{}, err
	}
	_ = response.Body.Close()
	return buildOf(slices.Min(versions), response.Header.Get("Server")), nil
}

func buildOf(version, product string) Build {
	build := Build{Silo: strings.EqualFold(product, "Silo")}
	day, _, _ := strings.Cut(strings.TrimPrefix(version, "RELEASE."), "T")
	_, err := time.Parse(time.DateOnly, day)
	if err == nil {
		build.Day = day
	}
	return build
}

// get makes a request for which madmin has no call.
func (c *Client) get(ctx context.Context, path string, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.admin.GetEndpointURL().String()+path, nil)
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	return c.Endpoint.Transport.RoundTrip(request)
}
