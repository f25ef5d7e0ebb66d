package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/protocol"
)

// Deployment is a list of pools with the server that runs on them.
type Deployment struct {
	Pools protocol.Pools
	Server
}

// racingPools is minio.RacingPools for that server. Other forks may have releases of the same days, so the image's name must tell too.
func (j *Judge) racingPools(d Deployment) []string {
	d.Release = cmp.Or(d.Release, j.Memory.Guess(d.Image))
	build := minio.Build{Day: d.Release, Silo: d.known() && strings.Contains(d.Image, "silo")}
	if !build.Has(minio.RacingReads) {
		return nil
	}
	return minio.RacingPools(d.Pools)
}

// Pools returns what would be put at risk by the change from present to wanted. A pool that is at risk as it is holds up no edit.
//
// The consent is no secret, so that it can stand in the manifest of a new tenant.
func (j *Judge) Pools(present, wanted Deployment) []Loss {
	already := j.racingPools(present)
	racing := slices.DeleteFunc(j.racingPools(wanted), func(name string) bool { return slices.Contains(already, name) })
	if len(racing) == 0 {
		return nil
	}
	var consents []string
	for _, name := range racing {
		consents = append(consents, string(RacingReads)+"-"+name)
	}
	return []Loss{{Guard: RacingReads, Cause: explainRace(racing), Consent: strings.Join(consents, ","), Accepted: j.consentsTo(consents...)}}
}

// Warnings says what the pools that run are at risk of.
func (j *Judge) Warnings(running Deployment) []string {
	if racing := j.racingPools(running); len(racing) > 0 {
		return []string{explainRace(racing)}
	}
	return nil
}

func explainRace(pools []string) string {
	return fmt.Sprintf("in pool %s, MinIO can destroy an object that is read while it is written (to prevent that, "+
		"make the parity exactly half of each erasure set there, or run pgsty/silo RELEASE.%s or later)", strings.Join(pools, ", "), minio.RacingReads.FixedIn())
}
