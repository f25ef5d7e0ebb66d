package agent

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/protocol"
)

const (
	maxReasonSize = 512
	// A run of this many bytes from a value is hidden wherever it stands, which
	// catches values that MinIO has cut, quoted or escaped.
	secretRun = 8
	// A shorter value, or a part of one, is hidden where it stands as a word.
	secretWord = 3
)

// fatalLine starts MinIO's last words, as text or as JSON, or Go's.
var fatalLine = regexp.MustCompile(`(?m)^(FATAL|ERROR|panic:|fatal error:|\{"level":"FATAL")`)

// explainExit returns MinIO's own account of its end, on one line, with no part
// of any variable's value in it.
func explainExit(exit control.Exit, env []protocol.Var) string {
	found := fatalLine.FindAllStringIndex(exit.Output, -1)
	if len(found) == 0 {
		return exit.Status
	}
	return exit.Status + ": " + oneLine(redact(messageOf(exit.Output[found[len(found)-1][0]:]), env))
}

// messageOf leaves out the stack and all else that MinIO's JSON has around a message.
func messageOf(lastWords string) string {
	var entry struct {
		Message string `json:"message"`
		Error   struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	// What is not JSON leaves both empty.
	_ = json.NewDecoder(strings.NewReader(lastWords)).Decode(&entry)
	return cmp.Or(entry.Error.Message, entry.Message, lastWords)
}

func oneLine(text string) string {
	words := strings.Join(strings.Fields(text), " ")
	if len(words) > maxReasonSize {
		words = words[:maxReasonSize] + "..."
	}
	return strings.ToValidUTF8(words, "")
}

// redact hides values. Any of them may be secret, whatever its name, so it errs
// on the side of hiding too much.
func redact(text string, env []protocol.Var) string {
	hidden := make([]bool, len(text))
	hide := func(from, length int) {
		for i := range length {
			hidden[from+i] = true
		}
	}
	for _, v := range env {
		// The operator builds this one from names that are no secret.
		if v.Name == "MINIO_ARGS" {
			continue
		}
		for i := 0; i+secretRun <= len(text); i++ {
			if strings.Contains(v.Value, text[i:i+secretRun]) {
				hide(i, secretRun)
			}
		}
		parts := strings.FieldsFunc(v.Value, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`:;@/=,&?"'`, r) })
		for _, part := range slices.Concat(parts, []string{strings.TrimSpace(v.Value)}) {
			for i := 0; len(part) >= secretWord && i+len(part) <= len(text); i++ {
				if strings.HasPrefix(text[i:], part) && standsAlone(text, i, i+len(part)) {
					hide(i, len(part))
				}
			}
		}
	}
	var out strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			out.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			out.WriteString("***")
		}
	}
	return out.String()
}

func standsAlone(text string, from, to int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:from])
	after, _ := utf8.DecodeRuneInString(text[to:])
	return !unicode.IsLetter(before) && !unicode.IsLetter(after)
}
