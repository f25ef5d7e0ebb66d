//go:build integration

package lab

import (
	"errors"
	"os"
)

// VolumeOnDisk gives a claim that does not exist yet a folder on the machine's disk, and returns it.
func (tn *Tenant) VolumeOnDisk(claim string) string {
	tn.T.Helper()
	dir, link := labPath("disk", tn.Namespace, claim), tn.VolumeDir(claim)
	Must(tn.T, errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o777), os.Remove(link), os.Symlink(dir, link)))
	return dir
}
