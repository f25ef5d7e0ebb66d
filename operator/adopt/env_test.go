package adopt

import (
	"maps"
	"strings"
	"testing"
)

func TestParseAsSidecar(t *testing.T) {
	for line, want := range map[string]map[string]string{
		`export A="x"`:                {"A": "x"},
		"export A=x\r\n":              {"A": "x"},
		"  export A = x=y ":           {"A": "x=y"},
		`export A='x'`:                {"A": "'x'"},
		`export A="x" # c`:            {"A": `x" # c`},
		`export A=""x""`:              {"A": "x"},
		"export A=1\n\nexport A=2":    {"A": "2"},
		"A=x\n# export B=x\nexport\n": {},
	} {
		if got := parseAsSidecar(line); !maps.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func FuzzParseAsSidecar(f *testing.F) {
	f.Add("export A=\"x\"\r\nB=y\n")
	f.Fuzz(func(t *testing.T, file string) {
		for name, value := range parseAsSidecar(file) {
			if strings.ContainsAny(name, "=\n") || strings.Contains(value, "\n") {
				t.Errorf("%q=%q spans more than a line", name, value)
			}
		}
	})
}

func TestIncidentalVariables(t *testing.T) {
	for entry, want := range map[string]bool{
		"MINIO_PORT=tcp://10.0.0.1:80":       true,
		"MINIO_SERVICE_PORT_HTTP_MINIO=80":   true,
		"MINIO_CONSOLE_PORT_9090_TCP_ADDR=x": true,
		"MINIO_ROOT_USER_FILE=access_key":    true,
		"MINIO_OPERATOR_VERSION=5.0.15":      true,
		"MINIO_NOTIFY_POSTGRES_PORT=5432":    false,
		"MINIO_SERVER_URL=http://minio":      false,
	} {
		if name, value, _ := strings.Cut(entry, "="); isIncidental(name, value) != want {
			t.Errorf("%s: want %t", entry, want)
		}
	}
}
