package minio

import "context"

// AwaitIAM returns nil once the server has loaded its users and policies. One
// that cannot decrypt them passes every health check, but never answers this.
func (c *Client) AwaitIAM(ctx context.Context) error {
	_, err := c.admin.ListGroups(ctx)
	return withoutURL(err)
}
