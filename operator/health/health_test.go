package health

import (
	"reflect"
	"testing"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

func TestDrivesAreTracedToTheirServers(t *testing.T) {
	list := protocol.Pools{{StatefulSet: "t-a", Servers: 2, Drives: 4, SetSize: 4}}
	storage := minio.Storage{Offline: 2, Healing: 1, Drives: map[minio.Slot]minio.Drive{}}
	for n := range 8 {
		storage.Drives[minio.Slot{Set: minio.Set{Index: n / 4}, Position: n % 4}] = minio.Drive{Online: true}
	}
	// The host varies fastest, so odd places are the second server's.
	delete(storage.Drives, minio.Slot{Position: 1})
	storage.Drives[minio.Slot{Set: minio.Set{Index: 1}, Position: 3}] = minio.Drive{}
	storage.Drives[minio.Slot{Position: 2}] = minio.Drive{Online: true, Healing: true, Heal: minio.Heal{Done: 3, Total: 9}}
	wanted := []v2.ServerStatus{{Pod: "t-a-0", DrivesHealing: 1, ObjectsHealed: 3, ObjectsToHeal: 9}, {Pod: "t-a-1", DrivesOffline: 2}}
	if got := degradedServers(storage, list); !reflect.DeepEqual(got, wanted) {
		t.Errorf("got %+v", got)
	}
}
