package minio

import (
	"testing"

	"lockstep.local/lockstep/protocol"
)

func TestAViewNeedsQuorumInEverySet(t *testing.T) {
	pools := protocol.Pools{{Servers: 4, Drives: 2, SetSize: 4, Parity: 2}}
	for drives, writable := range map[string]bool{"abcdefgh": true, "abcefg": true, "abcdef": false, "abcd": false, "": false} {
		var formats []driveFormat
		for _, drive := range drives {
			var format driveFormat
			format.XL.This, format.XL.Sets = string(drive), [][]string{{"a", "b", "c", "d"}, {"e", "f", "g", "h"}}
			formats = append(formats, format)
		}
		if got, want := viewOf(formats, pools), (View{Seen: len(drives), Total: 8, Writable: writable}); got != want {
			t.Errorf("drives %q give %+v, want %+v", drives, got, want)
		}
	}
}
