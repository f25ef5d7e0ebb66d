package minio

import (
	"context"
	"fmt"

	"github.com/minio/madmin-go/v3"

	"lockstep.local/lockstep/protocol"
)

// SeesEnough returns nil if a server that has just started may answer clients:
// it is connected to so many drives that it finds every object, or to all that
// there are. gone says whether a pod that runs no MinIO is not worth waiting for.
func (c *Client) SeesEnough(ctx context.Context, gone func(pod string) bool) error {
	formats, err := c.formats(ctx)
	if err != nil {
		return err
	}
	if err := viewOf(formats, c.pools).lacksQuorum(); err != nil || findsEveryObject(formats) {
		return err
	}
	info, err := c.admin.ServerInfo(ctx)
	if err != nil {
		return fmt.Errorf("ask for server info: %w", err)
	}
	return seesAllThatRun(formats, c.pools, info.Servers, gone)
}

// ConnectedDrives returns the IDs of the drives that the server itself is connected to.
func (c *Client) ConnectedDrives(ctx context.Context) ([]string, error) {
	formats, err := c.formats(ctx)
	var ids []string
	for _, format := range formats {
		ids = append(ids, format.XL.This)
	}
	return ids, err
}

// findsEveryObject is for a view that has some drives of every set. MinIO takes a
// version for absent unless half the set, rounded up, shows it, and acknowledges
// a write that reached just over half. Only a set of even size has a drive to spare.
func findsEveryObject(formats []driveFormat) bool {
	unseen := map[string]int{}
	for _, format := range formats {
		set := format.set()
		if set == nil {
			continue
		}
		if _, counted := unseen[set[0]]; !counted {
			spare := 1 - len(set)%2
			unseen[set[0]] = len(set) - spare
		}
		unseen[set[0]]--
	}
	for _, missing := range unseen {
		if missing > 0 {
			return false
		}
	}
	return true
}

func seesAllThatRun(formats []driveFormat, pools protocol.Pools, servers []madmin.ServerProperties, gone func(pod string) bool) error {
	seen, working := map[string]int{}, map[string]int{}
	for _, format := range formats {
		seen[format.pod]++
	}
	for _, server := range servers {
		if server.State != string(madmin.ItemOnline) {
			continue
		}
		count := 0
		for _, drive := range server.Disks {
			if drive.State == madmin.DriveStateOk {
				count++
			}
		}
		working[podOf(server.Endpoint)] = count
	}
	for _, pool := range pools {
		for _, pod := range pool.Members() {
			there, online := working[pod]
			if !online && !gone(pod) {
				there = pool.Drives
			}
			if seen[pod] < there {
				return fmt.Errorf("the server is not yet connected to the drives of %s", pod)
			}
		}
	}
	return nil
}
