package minio

import (
	"reflect"
	"testing"
	"time"

	"github.com/minio/madmin-go/v3"
)

func TestDrainStatesAreToldApart(t *testing.T) {
	began := time.Unix(1, 0)
	for _, c := range []struct {
		info *madmin.PoolDecommissionInfo
		want DrainState
	}{
		{nil, NotDrained},
		{&madmin.PoolDecommissionInfo{TotalSize: 9, CurrentSize: 9}, NotDrained},
		{&madmin.PoolDecommissionInfo{StartTime: began}, DrainRunning},
		{&madmin.PoolDecommissionInfo{StartTime: began, Complete: true}, DrainComplete},
		{&madmin.PoolDecommissionInfo{Failed: true}, DrainFailed},
		{&madmin.PoolDecommissionInfo{Canceled: true}, DrainCancelled},
	} {
		if got := poolState(madmin.PoolStatus{Decommission: c.info}).Drain; got != c.want {
			t.Errorf("%+v is %q, want %q", c.info, got, c.want)
		}
	}
}

func TestOneSetWithoutQuorumStopsWrites(t *testing.T) {
	info := madmin.StorageInfo{Backend: madmin.BackendInfo{StandardSCParity: 2, StandardSCData: []int{2}, TotalSets: []int{2}, DrivesPerSet: []int{4}}}
	for i := range 8 {
		info.Disks = append(info.Disks, madmin.Disk{State: madmin.DriveStateOk, SetIndex: i / 4, DiskIndex: i % 4, TotalSpace: 10, UsedSpace: 1})
	}
	if got, want := sumUp(info), (Storage{Online: 8, Parity: 2, Writable: true, Margin: 1, Drives: drivesOf(info), Capacity: 40, Used: 4, RawCapacity: 80, RawUsed: 8}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	info.Disks[0].State, info.Disks[4].State = madmin.DriveStateOffline, madmin.DriveStateOffline
	if got := sumUp(info); !got.Writable || got.Offline != 2 || got.Margin != 0 {
		t.Errorf("one drive of each set is down: %+v", got)
	}
	info.Disks[5].State = madmin.DriveStateOffline
	if sumUp(info).Writable {
		t.Error("half of a set is down, yet it is writable")
	}
}
