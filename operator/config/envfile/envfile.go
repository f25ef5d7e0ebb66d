// Package envfile reads config.env, and knows which names and values MinIO
// would misread. No error quotes a value.
package envfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"lockstep.local/lockstep/protocol"
)

// MaxFileSize limits config.env. Real files take a few KiB.
const MaxFileSize = 128 << 10

// Setting is one variable and the line that sets it.
type Setting struct {
	protocol.Var
	Line int
	// Quote is the character that enclosed the value, or 0.
	Quote byte
}

// Names need not be shell identifiers: MinIO's target names may hold hyphens and dots.
var (
	namePattern  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)
	exportPrefix = regexp.MustCompile(`^export[ \t]+`)
)

var errNotText = errors.New("it is not UTF-8 text; save the file as UTF-8")

// Parse reads config.env by MinIO's rules: one NAME=value a line, an
// optional export, one optional pair of quotes, no escapes and no expansion.
// Beyond those rules, a comment may follow a quoted value.
// Where MinIO would read something that the author cannot have meant, it
// returns an error. Settings keep the file's order; of duplicates the last wins.
func Parse(data []byte) ([]Setting, error) {
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("it takes %d bytes; the limit is %d", len(data), MaxFileSize)
	}
	var settings []Setting
	for i, line := range strings.Split(string(data), "\n") {
		// Files that were joined can have a byte order mark on any line.
		line = strings.TrimSpace(strings.TrimLeft(line, "\uFEFF"))
		if strings.Contains(line, "\x00") { // UTF-16 gets here, before its CRLF is mistaken for a lone CR.
			return nil, fmt.Errorf("line %d: %w", i+1, errNotText)
		}
		if strings.Contains(line, "\r") {
			return nil, fmt.Errorf("line %d: it holds a carriage return; end lines with LF or CRLF", i+1)
		}
		if line == "" || line[0] == '#' {
			continue
		}
		setting, err := parseLine(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		setting.Line = i + 1
		settings = append(settings, setting)
	}
	return settings, nil
}

// The errors do not quote the name either: on a broken line it may be part of a password.
func parseLine(line string) (Setting, error) {
	if !utf8.ValidString(line) {
		return Setting{}, errNotText
	}
	name, value, found := strings.Cut(exportPrefix.ReplaceAllString(line, ""), "=")
	if !found {
		return Setting{}, errors.New("it has no '='; write NAME=value, on one line")
	}
	name = strings.TrimSpace(name)
	if err := CheckName(name); err != nil {
		return Setting{}, err
	}
	value, quote, err := unquote(strings.TrimSpace(value))
	if err != nil {
		return Setting{}, err
	}
	return Setting{Var: protocol.Var{Name: name, Value: value}, Quote: quote}, CheckValue(name, value)
}

var (
	trailingComment = regexp.MustCompile(`\s#`)
	commentAtStart  = regexp.MustCompile(`^\s+#`)
)

func unquote(value string) (_ string, quote byte, _ error) {
	first, _ := utf8.DecodeRuneInString(value)
	switch {
	case first == '"' || first == '\'':
		inner, rest, closed := strings.Cut(value[1:], value[:1])
		switch commented := closed && commentAtStart.MatchString(rest); {
		case commented && first == '"' && strings.HasSuffix(inner, `\`):
			return "", 0, errors.New("the quote before the '#' follows a backslash, so it is unclear where the value ends; " +
				"MinIO reads no escapes: put the value between single quotes")
		case commented:
			return inner, value[0], nil
		case len(value) < 2 || value[len(value)-1] != value[0]:
			return "", 0, errors.New("the value opens a quote that does not close at the end of the line; " +
				"a value cannot span lines, and a comment needs a space before its '#'")
		}
		return value[1 : len(value)-1], value[0], nil
	case strings.ContainsRune("“”„‘’", first):
		return "", 0, errors.New(`the value starts with a typographic quote, which MinIO would keep; use " or '`)
	case trailingComment.MatchString(value):
		return "", 0, errors.New("MinIO would read the '#' and what follows as part of the value; " +
			"move the comment to a line of its own, or quote the value")
	}
	return value, 0, nil
}

// CheckName refuses a name that MinIO would not read back.
func CheckName(name string) error {
	switch {
	case !namePattern.MatchString(name):
		return errors.New("the name must start with a letter or '_' and hold only letters, digits, '_', '-' and '.'")
	case strings.HasPrefix(name, "export"):
		return errors.New("MinIO would cut 'export' off the name; put a space after it")
	}
	return nil
}

// CheckValue refuses a value that MinIO would not read back.
func CheckValue(name, value string) error {
	switch {
	case len(name)+len(value) > protocol.MaxVarSize:
		return fmt.Errorf("the name and value take more than %d bytes", protocol.MaxVarSize)
	case strings.ContainsAny(value, "\r\n"):
		return errors.New("the value spans lines, which MinIO cannot read")
	case !utf8.ValidString(value) || strings.Contains(value, "\x00"):
		return errors.New("the value is not UTF-8 text")
	case strings.HasPrefix(name, "MINIO_") && strings.HasPrefix(value, "env") &&
		!strings.HasPrefix(value, "env://") && !strings.HasPrefix(value, "env+tls://"):
		return errors.New("MinIO takes a value that starts with 'env' for an env:// address and reads it as unset; choose another value")
	}
	return nil
}
