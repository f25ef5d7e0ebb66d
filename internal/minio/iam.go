package minio

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"
)

// ErrIAMNotLoaded says that what a server tells of users and policies cannot be believed yet.
var ErrIAMNotLoaded = errors.New("MinIO does not confirm that it has loaded its users and policies")

// AwaitIAM returns nil once the server has loaded its users and policies. One
// that cannot decrypt them passes every health check, but never answers this.
func (c *Client) AwaitIAM(ctx context.Context) error {
	_, err := c.admin.ListGroups(ctx)
	return WithoutURL(err)
}

// Loaded returns the answer to a question about users or policies, as one server gives it once it has loaded them.
//
// Until then MinIO is healthy, but knows no groups, and only its built-in policies in their built-in form.
// Waiting first is not enough: the server may restart after the wait, and its agent then holds the question
// for the new process. So the answer counts only if it is the same before and after the wait.
func Loaded[T any](ctx context.Context, patience time.Duration, awaitIAM func(context.Context) error, ask func() (T, error)) (T, error) {
	var none T
	before, err := ask()
	if err != nil {
		return none, err
	}
	// An answer also changes while someone else is at work on the same user.
	for range 4 {
		waiting, cancel := context.WithTimeout(ctx, patience)
		err := awaitIAM(waiting)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return none, ErrIAMNotLoaded
		} else if err != nil {
			return none, fmt.Errorf("wait until MinIO has loaded its users: %w", err)
		}
		after, err := ask()
		if err != nil || reflect.DeepEqual(before, after) {
			return after, err
		}
		before = after
	}
	return none, ErrIAMNotLoaded
}
