package adopt

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"lockstep.local/lockstep/protocol"
)

func TestWhichPoolsAreReplacedTogether(t *testing.T) {
	for _, c := range []struct {
		servers, drives, setSize, parity int
		policy                           appsv1.PodManagementPolicyType
		want                             bool
	}{
		{1, 4, 4, 2, appsv1.OrderedReadyPodManagement, true},
		{2, 2, 4, 2, "", true},
		{2, 2, 4, 2, appsv1.OrderedReadyPodManagement, false},
		{3, 1, 3, 1, "", false},
		{3, 2, 6, 3, "", false},
		{4, 1, 4, 2, "", false},
		{4, 4, 16, 4, "", false},
		{4, 4, 16, 2, "", true},
		{5, 1, 5, 2, "", false},
		{32, 1, 16, 4, "", false},
	} {
		in := inspection{objects: objects{sets: map[string]*appsv1.StatefulSet{"s": {Spec: appsv1.StatefulSetSpec{PodManagementPolicy: c.policy}}}}}
		if got := in.needsOnePause(protocol.Pools{{StatefulSet: "s", Servers: c.servers, Drives: c.drives, SetSize: c.setSize, Parity: c.parity}}); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
