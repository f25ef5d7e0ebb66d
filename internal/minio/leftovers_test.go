package minio

import (
	"path"
	"slices"
	"strconv"
	"testing"

	"github.com/tinylib/msgp/msgp"

	"lockstep.local/lockstep/protocol"
)

// xlMeta lays out a file as MinIO's xlMetaV2.AppendTo does.
func xlMeta(flags uint8, versions ...version) []byte {
	index := msgp.AppendInt(msgp.AppendUint(msgp.AppendUint(nil, 3), 3), len(versions))
	for _, v := range versions {
		kind := uint8(1)
		if v.marker {
			kind = xlDeleteType
		}
		header := msgp.AppendInt64(msgp.AppendBytes(msgp.AppendArrayHeader(nil, 7), make([]byte, 16)), v.modTime)
		header = append(msgp.AppendBytes(header, make([]byte, 4)), kind, flags, 2, 2)
		index = msgp.AppendBytes(msgp.AppendBytes(index, header), []byte("body"))
	}
	return msgp.AppendUint32(msgp.AppendBytes([]byte(xlPrefix), index), 0)
}

func TestWhichLeftoversMatter(t *testing.T) {
	pools := protocol.Pools{{StatefulSet: "a", Servers: 4, Drives: 1, SetSize: 4, Parity: 2}, {StatefulSet: "b", Servers: 4, Drives: 1, SetSize: 4, Parity: 2}}
	on := func(pool string, drives int, data []byte) (copies []metaCopy) {
		for i := range drives {
			copies = append(copies, metaCopy{pool + "-" + strconv.Itoa(i), data})
		}
		return copies
	}
	object, marker := func(at int64) []byte { return xlMeta(0, version{at, false}) }, xlMeta(0, version{20, true})
	const matter, harmless, unknown = "matters", "harmless", "unknown"
	for name, c := range map[string]struct {
		copies  []metaCopy
		offline []string
		want    string
	}{
		"an object":                          {on("a", 4, object(1)), nil, matter},
		"just enough shards":                 {on("a", 2, object(1)), []string{"a-3"}, matter},
		"a version under a marker":           {on("a", 4, xlMeta(0, version{20, true}, version{1, false})), nil, matter},
		"an unknown format":                  {on("a", 4, []byte("XL2 \x02")), nil, matter},
		"a marker that hides a version":      {slices.Concat(on("a", 4, marker), on("b", 4, object(10))), nil, matter},
		"a dangling shard":                   {on("a", 1, object(1)), nil, harmless},
		"a stale shard of a moved object":    {slices.Concat(on("a", 1, object(1)), on("b", 4, object(1))), nil, harmless},
		"a lone marker":                      {on("a", 4, marker), []string{"b-1"}, harmless},
		"a lone marker and a stale shard":    {append(on("a", 3, marker), metaCopy{"a-3", object(1)}), nil, harmless},
		"a marker under a newer version":     {slices.Concat(on("a", 4, marker), on("b", 4, object(30))), nil, harmless},
		"a marker over another marker":       {slices.Concat(on("a", 4, marker), on("b", 4, xlMeta(0, version{15, true}, version{1, false}))), nil, harmless},
		"a free version":                     {slices.Concat(on("a", 4, xlMeta(xlFreeVersionFlag, version{20, true})), on("b", 4, object(10))), nil, harmless},
		"a shard while a drive is away":      {on("a", 1, object(1)), []string{"a-3"}, unknown},
		"a marker while another pool is out": {on("a", 4, marker), []string{"b-0", "b-1"}, unknown},
		"a file that MinIO does not show":    {nil, nil, unknown},
	} {
		var formats []driveFormat
		for _, pool := range pools {
			set := protocol.Pools{pool}.Members()
			for _, pod := range set {
				format := driveFormat{pod: pod}
				format.XL.This, format.XL.Sets = pod, [][]string{set}
				if !slices.Contains(c.offline, pod) {
					formats = append(formats, format)
				}
			}
		}
		got := harmless
		switch matters, err := matters(pools, "a-0", c.copies, formats); {
		case err != nil:
			got = unknown
		case matters:
			got = matter
		}
		if got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestAnEscapedNameMatchesItselfOnly(t *testing.T) {
	const name = `a*b?[c]\d**`
	for other, want := range map[string]bool{name: true, `aXb?[c]\d**`: false, `a*bX[c]\d**`: false, `a*b?c\d**`: false} {
		got, err := path.Match(globEscaper.Replace(name), other)
		if got != want || err != nil {
			t.Errorf("%s: %t, %v", other, got, err)
		}
	}
}

func FuzzParseVersions(f *testing.F) {
	f.Add(xlMeta(0, version{20, true}, version{1, false}))
	f.Fuzz(func(t *testing.T, data []byte) {
		versions, err := parseVersions(data)
		if err != nil {
			return
		}
		again, err := parseVersions(xlMeta(0, versions...))
		if err != nil || !slices.Equal(again, versions) {
			t.Errorf("%v is read back as %v, %v", versions, again, err)
		}
	})
}
