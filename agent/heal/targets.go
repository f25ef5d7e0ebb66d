package heal

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"lockstep.local/lockstep/agent/drives"
	"lockstep.local/lockstep/internal/minio"
)

const (
	callTimeout = 30 * time.Second
	firstPoll   = 5 * time.Millisecond
	longestPoll = 500 * time.Millisecond
	// To heal one object, MinIO reads the names of its whole folder. After so many, healing the folder costs less.
	folderAfter = 500
	// healOnRead outlasts the second for which MinIO puts off such a heal.
	healOnRead = 1500 * time.Millisecond
	// folderSuffix ends the folder of an object whose key ends in a slash.
	folderSuffix = "__XLDIR__"
)

func keyOf(o drives.Object) string {
	if folder, isFolder := strings.CutSuffix(o.Key, folderSuffix); isFolder {
		return folder + "/"
	}
	return o.Key
}

// target returns the least that MinIO can be asked to heal for the object's sake.
func (s *setJob) target(o drives.Object) minio.HealTarget {
	switch {
	case o.SettingsOf() != "":
		// Every heal begins by making the bucket where it is missing.
		return minio.HealTarget{Set: s.set, Bucket: o.SettingsOf(), Key: drives.SystemBucket, Exact: true}
	case o.Bucket == drives.SystemBucket:
		return minio.HealTarget{Set: s.set}
	}
	key := keyOf(o)
	folder, _ := path.Split(key)
	counter := drives.Object{Bucket: o.Bucket, Key: folder}
	s.folders[counter]++
	if s.folders[counter] > folderAfter {
		delete(s.folders, counter)
		return minio.PrefixTarget(s.set, o.Bucket, folder)
	}
	return minio.ObjectTarget(s.set, o.Bucket, key)
}

// heal returns the objects of which MinIO then found every version on every whole drive.
func (s *setJob) heal(ctx context.Context, objects []drives.Object) (sound map[drives.Object]bool, err error) {
	sound, done := map[drives.Object]bool{}, map[minio.HealTarget]bool{}
	var unlisted []drives.Object
	for _, o := range objects {
		if o.Unlisted {
			// Nothing can check its shards, so its xl.meta has to do.
			unlisted, sound[o] = append(unlisted, o), true
			continue
		}
		target := s.target(o)
		if _, healed := done[target]; !healed {
			found, err := s.runHeal(ctx, target)
			if err != nil {
				return nil, err
			}
			done[target] = !slices.ContainsFunc(s.places, func(p minio.Place) bool { return found.Lacking(p.Position) > 0 })
		}
		sound[o] = done[target]
	}
	return sound, s.lookUp(ctx, unlisted)
}

// lookUp has MinIO read each version, which makes it heal the copies that are missing.
func (s *setJob) lookUp(ctx context.Context, objects []drives.Object) error {
	if objects == nil {
		return nil
	}
	var found []drives.Copy
	if err := s.Drives.Read(ctx, s.Drive, objects, func(c drives.Copy) { found = append(found, c) }); err != nil {
		return err
	}
	for i, c := range found {
		// If this drive's copy is gone or unreadable, the set's other agents have theirs.
		versions, _ := minio.ParseVersions(c.Meta)
		for _, version := range versions {
			call, cancel := context.WithTimeout(ctx, callTimeout)
			err := s.admin.Stat(call, objects[i].Bucket, keyOf(objects[i]), version)
			cancel()
			if err != nil {
				return err
			}
		}
	}
	return sleep(ctx, healOnRead)
}

func (s *setJob) runHeal(ctx context.Context, target minio.HealTarget) (minio.Audit, error) {
	// A start that is given up may still land, and a heal that nobody follows blocks others.
	call, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	run, err := s.admin.StartHeal(call, target)
	cancel()
	if err != nil {
		return minio.Audit{}, err
	}
	for delay := firstPoll; err == nil && !run.Finished; delay = min(delay*3/2, longestPoll) {
		if err = sleep(ctx, delay); err == nil {
			call, cancel := context.WithTimeout(ctx, callTimeout)
			run, err = s.admin.PollHeal(call, run)
			cancel()
		}
	}
	if err != nil {
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
		return minio.Audit{}, errors.Join(err, s.admin.StopHeal(call, target))
	}
	return run.Found, nil
}
