package minio

import (
	"context"
	"fmt"
)

// HealingDrives lists the endpoints of the tenant's drives that are being
// healed. An empty list is no proof that a new drive has healed: it may not have begun.
func (c *Client) HealingDrives(ctx context.Context) ([]string, error) {
	info, err := c.admin.StorageInfo(ctx)
	if err != nil {
		return nil, fmt.Errorf("ask for the state of the drives: %w", err)
	}
	var healing []string
	for _, drive := range info.Disks {
		if drive.Healing {
			healing = append(healing, drive.Endpoint)
		}
	}
	return healing, nil
}
