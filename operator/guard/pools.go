package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/protocol"
)

// racingPools is minio.RacingPools for that server. Other forks may have releases of the same days, so the image's name must tell too.
func (j *Judge) racingPools(pools protocol.Pools, server Server) []string {
	server.Release = cmp.Or(server.Release, j.Memory.Guess(server.Image))
	build := minio.Build{Day: server.Release, Silo: server.known() && strings.Contains(server.Image, "silo")}
	if !build.Has(minio.RacingReads) {
		return nil
	}
	return minio.RacingPools(pools)
}

// Pools returns what would be put at risk if the server ran with the wanted pools. A pool that is at risk as it is holds up no edit.
//
// The consent is no secret, so that it can stand in the manifest of a new tenant.
func (j *Judge) Pools(present, wanted protocol.Pools, server Server) []Loss {
	already := minio.RacingPools(present)
	racing := slices.DeleteFunc(j.racingPools(wanted, server), func(name string) bool { return slices.Contains(already, name) })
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
func (j *Judge) Warnings(pools protocol.Pools, server Server) []string {
	if racing := j.racingPools(pools, server); len(racing) > 0 {
		return []string{explainRace(racing)}
	}
	return nil
}

func explainRace(pools []string) string {
	return fmt.Sprintf("in pool %s, MinIO can destroy an object that is read while it is written (to prevent that, "+
		"make the parity exactly half of each erasure set there, or run pgsty/silo RELEASE.%s or later)", strings.Join(pools, ", "), minio.RacingReads.FixedIn())
}
