package sts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"lockstep.local/lockstep/internal/minio"
)

// consoleSession is how long a login to MinIO's console lasts by default.
const consoleSession = 12 * time.Hour

// revoke removes the parents whose binding is gone, and brings the others in line with their accounts' bindings.
// It goes by what MinIO has, so it also finds what went while the operator was down.
func (s site) revoke(ctx context.Context) error {
	prefix, parents, err := s.parents(ctx)
	if err != nil || len(parents) == 0 {
		return err
	}
	// Read after the parents, the bindings include every one for which a request has just made a parent.
	n, err := s.readNamespace(ctx, s.tenant.Namespace)
	if err != nil {
		return err
	}
	bound := map[string]grant{}
	for _, g := range n.grantsOn(s.tenant.Name) {
		for _, b := range g.bindings {
			bound[parentName(prefix, b)] = g
		}
	}
	var faults error
	for _, parent := range parents {
		if _, stays := bound[parent]; !stays {
			faults = errors.Join(faults, s.remove(ctx, parent))
		}
	}
	for _, parent := range parents {
		if g, stays := bound[parent]; stays && ctx.Err() == nil {
			_, err := s.keepParent(ctx, parent, g)
			faults = errors.Join(faults, err)
		}
	}
	return errors.Join(faults, ctx.Err())
}

func (s site) parents(ctx context.Context) (prefix string, parents []string, _ error) {
	// A server that hangs must not hold up the namespace for all the time that a large tenant gets.
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	used, err := minio.Loaded(ctx, iamTimeout, s.AwaitIAM, func() (bool, error) { return s.hasParentPolicy(ctx) })
	if err != nil || !used {
		return "", nil, err
	}
	if prefix, err = s.parentPrefix(ctx); err != nil {
		return "", nil, err
	}
	users, err := s.UserNames(ctx)
	return prefix, slices.DeleteFunc(users, func(name string) bool { return !strings.HasPrefix(name, prefix) }), err
}

func (s site) remove(ctx context.Context, parent string) error {
	if err := s.RemoveUser(ctx, parent); err != nil {
		return fmt.Errorf("remove the user %s: %w", parent, err)
	}
	s.events.Normal("WorkloadRevoked", "removed the user "+parent+", whose PolicyBinding is gone; its credentials no longer work")
	return nil
}

// warnOfRootSessions tells of what minio/operator and earlier releases of Lockstep may have issued.
// Nothing ties those credentials to a binding, and ending them all would fail the workloads that hold them.
func (s site) warnOfRootSessions(ctx context.Context) error {
	ends, err := s.RootSessionEnds(ctx)
	ends = slices.DeleteFunc(ends, func(end time.Time) bool { return time.Until(end) < max(consoleSession, s.maxDuration)+maxClockSkew })
	if len(ends) > 0 {
		s.events.Warning("LastingRootSessions", fmt.Sprintf("temporary credentials of the root user (%d or more) last until %s, and no PolicyBinding controls them; a new root password ends them",
			len(ends), slices.MaxFunc(ends, time.Time.Compare).UTC().Format(time.DateOnly)))
	}
	return err
}
