package minio

import (
	"strings"
	"testing"
)

func erasureOf(t *testing.T, env map[string]string) Erasure {
	t.Helper()
	e, err := ParseErasure(func(name string) string { return env[name] })
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestSetSizeAndParity(t *testing.T) {
	for _, c := range []struct {
		servers, drives int
		count           string
		// size is 0 for a layout that MinIO refuses.
		size, parity int
	}{
		{1, 1, "", 1, 0}, {1, 2, "", 2, 1}, {1, 3, "", 3, 1}, {1, 4, "", 4, 2}, {1, 18, "", 9, 4}, {1, 17, "", 0, 0},
		{2, 1, "", 2, 1}, {4, 1, "", 4, 2}, {5, 1, "", 5, 2}, {7, 1, "", 7, 3}, {3, 2, "", 6, 3}, {4, 4, "", 16, 4},
		{5, 4, "", 10, 4}, {6, 4, "", 12, 4}, {2, 17, "", 2, 1}, {9, 4, "", 9, 4}, {18, 2, "", 9, 4}, {32, 16, "", 16, 4},
		{17, 1, "", 0, 0}, {17, 4, "", 0, 0}, {0, 4, "", 0, 0},
		{4, 4, "8", 8, 4}, {17, 4, "4", 4, 2}, {4, 4, "0", 16, 4}, {4, 4, "5", 0, 0}, {4, 8, "32", 0, 0}, {4, 1, "1", 0, 0}, {1, 1, "4", 1, 0},
	} {
		e := erasureOf(t, map[string]string{EnvSetDriveCount: c.count})
		size, err := e.SetSize(c.servers, c.drives)
		if size != c.size || (err != nil) != (c.size == 0) || e.Parity(size) != c.parity {
			t.Errorf("%+v: got sets of %d with parity %d, %v", c, size, e.Parity(size), err)
		}
	}
}

func TestCheckParity(t *testing.T) {
	for _, c := range []struct {
		standard, reduced string
		first, size       int
		refusal           string
	}{
		{"", "", 16, 8, ""}, {"", "", 16, 6, "parity of 4"}, {"", "", 4, 16, ""}, {"EC:2", "", 16, 4, ""}, {" EC:3 ", "", 4, 4, "parity of 3"},
		{"EC:0", "", 2, 2, ""}, {"EC:1", "", 1, 1, "parity of 1"}, {"EC:1", "EC:2", 4, 4, "more than the standard"}, {"EC:0", "EC:3", 4, 4, "more than half"},
	} {
		e := erasureOf(t, map[string]string{EnvStandardClass: c.standard, EnvReducedRedundancy: c.reduced})
		err := e.CheckParity(e.Parity(c.first), c.size)
		if (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestParseErasureRefuses(t *testing.T) {
	for name, values := range map[string][]string{EnvStandardClass: {"2", "ec:2", "EC:-1", "EC:2:1", "EC:"}, EnvSetDriveCount: {"four", "-4"}} {
		for _, value := range values {
			if _, err := ParseErasure(func(asked string) string { return map[string]string{name: value}[asked] }); err == nil {
				t.Errorf("%s=%s is accepted", name, value)
			}
		}
	}
}
