package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// Exit codes, besides 0.
const (
	ExitError = 1
	// ExitPending says that something is still to happen.
	ExitPending = 2
	// ExitStalled says that the operator refuses, or would.
	ExitStalled = 3
)

const exitCodeHelp = `Exit codes:
  0  done
  1  an error
  2  wait or --wait timed out; with --exit-code, the tenant is not ready yet or the plan has effects
  3  the tenant is stalled (with wait, --wait or --exit-code), or the plan or the adoption would be refused`

// verdict is an answer that calls for an exit code of its own.
type verdict struct {
	code    int
	message string
}

func (v *verdict) Error() string { return v.message }

// ExitCode returns the exit code for what the command's Execute returned.
func ExitCode(err error) int {
	if v, ok := errors.AsType[*verdict](err); ok {
		return v.code
	}
	if err != nil {
		return ExitError
	}
	return 0
}

// format is the value of --output, and "" for text.
type format string

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("use json or yaml")
	}
	*f = format(value)
	return nil
}

func (f *format) addTo(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "Print json or yaml instead of text")
	complete(cmd, "output", func(*cobra.Command) []string { return []string{"json", "yaml"} })
}

// report is an answer that encodes as JSON, and can be put into words.
type report interface{ text() string }

// print writes one document of a stream.
func (f *format) print(out io.Writer, r report) error {
	var text []byte
	var err error
	switch *f {
	case "json":
		text, err = json.MarshalIndent(r, "", "  ")
		text = append(text, '\n')
	case "yaml":
		text, err = yaml.Marshal(r)
		text = append([]byte("---\n"), text...)
	default:
		text = []byte(r.text())
	}
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

// plain keeps what pods and servers have said from steering the terminal or breaking a table.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func warn(cmd *cobra.Command, message string) {
	_, _ = fmt.Fprintln(cmd.ErrOrStderr(), plain(message))
}
