package protocol

import (
	"strings"
	"testing"
)

func TestWhatIsAChange(t *testing.T) {
	for _, c := range []struct {
		name string
		edit func(*Generation)
		same bool
	}{
		{"another number and ID", func(g *Generation) { g.Number, g.ID = 9, "g9" }, true},
		{"a renewed leaf", func(g *Generation) { g.Leaves[0].Data = []byte("new") }, true},
		{"another leaf", func(g *Generation) { g.Leaves[0].Path = "host/private.key" }, false},
		{"a value", func(g *Generation) { g.Env[0].Value += "!" }, false},
		{"a variable less", func(g *Generation) { g.Env = g.Env[:1] }, false},
		{"a flag", func(g *Generation) { g.Flags[1] = ":9090" }, false},
		{"a pool", func(g *Generation) { g.Pools = append(g.Pools, poolB) }, false},
		{"the image", func(g *Generation) { g.Image = "other" }, false},
		{"TLS", func(g *Generation) { g.TLS = false }, false},
		{"the restart token", func(g *Generation) { g.RestartToken = "tuesday" }, false},
		{"a CA", func(g *Generation) { g.CAs[0].Data = []byte("new") }, false},
	} {
		g := fullGeneration()
		c.edit(&g)
		if got := g.Same(fullGeneration().Content); got != c.same {
			t.Errorf("%s: Same is %t", c.name, got)
		}
	}
}

func TestInvalidGenerationsAreRefusedWithoutTheirValues(t *testing.T) {
	for name, edit := range map[string]func(*Generation){
		"no number":          func(g *Generation) { g.Number = 0 },
		"an ID as a path":    func(g *Generation) { g.ID = "../g3" },
		"a value as a name":  func(g *Generation) { g.Env[0].Name = "A=hunter2" },
		"a comment":          func(g *Generation) { g.Env[0].Name = "#A" },
		"a line break":       func(g *Generation) { g.Env[0].Value = "hunter2\nB=1" },
		"a NUL":              func(g *Generation) { g.Env[0].Value = "hunter2\x00" },
		"Latin-1":            func(g *Generation) { g.Env[0].Value = "hunter2\xe9" },
		"a long value":       func(g *Generation) { g.Env[0].Value = strings.Repeat("hunter2", MaxVarSize/7+1) },
		"a path upwards":     func(g *Generation) { g.CAs[0].Path = "CAs/../../x" },
		"an absolute path":   func(g *Generation) { g.Leaves[0].Path = "/etc/passwd" },
		"the folder as file": func(g *Generation) { g.Leaves[0].Path = "." },
	} {
		g := fullGeneration()
		edit(&g)
		if err := g.Validate(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRootCredentials(t *testing.T) {
	old := []Var{{"MINIO_ACCESS_KEY", "old"}, {"MINIO_SECRET_KEY", "old-password"}}
	for _, c := range []struct {
		env  []Var
		want string
	}{
		{old, "old:old-password"},
		{append([]Var{{"MINIO_ROOT_USER", "new"}}, old...), "old:old-password"},
		{append([]Var{{"MINIO_ROOT_USER", " new "}, {"MINIO_ROOT_PASSWORD", "new-password"}}, old...), "new:new-password"},
	} {
		if user, password := (Content{Env: c.env}).RootCredentials(); user+":"+password != c.want {
			t.Errorf("got %s:%s, want %s", user, password, c.want)
		}
	}
}
