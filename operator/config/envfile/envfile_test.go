package envfile

import (
	"slices"
	"strings"
	"testing"

	"lockstep.local/lockstep/protocol"
)

func varsOf(settings []Setting) (vars []protocol.Var) {
	for _, s := range settings {
		vars = append(vars, s.Var)
	}
	return vars
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	want := []protocol.Var{{Name: "A", Value: "one"}, {Name: "B", Value: "two"}}
	for name, text := range map[string]string{
		"plain":                 "A=one\nB=two\n",
		"no final newline":      "A=one\nB=two",
		"export and quotes":     "export A=\"one\"\nexport\tB='two'\n",
		"CRLF":                  "A=\"one\"\r\nB=two\r\n",
		"BOM":                   "\uFEFFA=one\nB=two\n",
		"BOM on a comment":      "\uFEFF# settings\nA=one\n\uFEFFB=two\n",
		"blanks":                "\n  \n\t# it's a=b\n  A=one  \n\n\tB=two\t\n\n",
		"comments after quotes": "A=\"one\" # was \"zero\"\r\nB='two'\t#it's new\n",
		"spaces round =":        "A = one\nexport B = 'two'\n",
	} {
		if got, err := Parse([]byte(text)); err != nil || !slices.Equal(varsOf(got), want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestValuesStayIntact(t *testing.T) {
	for written, want := range map[string]string{
		``: ``, `""`: ``, `a=b==`: `a=b==`, `a b`: `a b`, `" a "`: ` a `, `$HOME${X}$(y)`: `$HOME${X}$(y)`, `"it's"`: `it's`,
		`'say "hi"'`: `say "hi"`, `""x""`: `"x"`, `a"`: `a"`, `"a\nb"`: `a\nb`, `a#b`: `a#b`, `#a`: `#a`, `"a # b"`: `a # b`, `"a # b" # c`: `a # b`,
		`pässwörd`: `pässwörd`, `env://host/x`: `env://host/x`,
	} {
		if got, err := Parse([]byte("MINIO_X-y.z=" + written)); err != nil || got[0].Value != want {
			t.Errorf("%s: got %v, %v; want %s", written, got, err, want)
		}
	}
}

func TestRefusalsNameLineAndCauseButNoValue(t *testing.T) {
	for line, cause := range map[string]string{
		`hunter2`:              "no '='",
		`A: hunter2`:           "no '='",
		`=hunter2`:             "the name",
		`hunter2/+x==`:         "the name",
		`set A=hunter2`:        "the name",
		`exporter=hunter2`:     "cut 'export'",
		`A="hunter2`:           "does not close",
		`A="hunter2'`:          "does not close",
		`A="hunter2"# old`:     "a space before",
		`A="hunter2\" #more"`:  "unclear where the value ends",
		`A=hunter2 # old`:      "comment",
		`A=“hunter2”`:          "typographic",
		`MINIO_A=envhunter2`:   "starts with 'env'",
		"A=hunter2\x00":        "UTF-8",
		"A=hunter2\xe4":        "UTF-8",
		"# old Mac\rA=hunter2": "carriage return",
		"\xff\xfeA\x00=\x00":   "UTF-8",

		"A=hunter2" + strings.Repeat("x", protocol.MaxVarSize): "more than",
	} {
		_, err := Parse([]byte("# first\r\nOK=1\n" + line + "\n"))
		if err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want line 3 and %q", line, err, cause)
		}
	}
	if _, err := Parse([]byte(strings.Repeat("A=1\n", MaxFileSize))); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("a huge file: %v", err)
	}
}

// FuzzParse checks that what is accepted can be staged, and that neither
// a BOM nor CRLF changes it.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"export A=\"x\"\n#c\nB='y z'", "A = \"\"x\"\"\r\n", "\uFEFFA=", "export export=1", "A='", "A=\"x\" # \"y\""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		settings, err := Parse([]byte(text))
		if err != nil || len(text) > MaxFileSize/4 {
			return
		}
		g := protocol.Generation{Number: 1, ID: "a"}
		g.Env, g.Pools = varsOf(settings), protocol.Pools{{StatefulSet: "s", Servers: 1, Drives: 1, SetSize: 1}}
		if err := g.Validate(); err != nil {
			t.Fatal(err)
		}
		windows := "\uFEFF" + strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\n", "\r\n")
		if again, err := Parse([]byte(windows)); err != nil || !slices.Equal(again, settings) {
			t.Fatalf("saved on Windows it gives %v, %v; want %v", again, err, settings)
		}
	})
}
