package control

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

// fuzzLine checks that whatever decodes can be sent on unchanged.
func fuzzLine[T Command | State](f *testing.F, decode func([]byte) (T, error), seed T) {
	f.Helper()
	f.Add(must(EncodeLine(seed)))
	f.Add([]byte(`{"version":1,"op":"start","start":null,"exit":null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		line, err := NextLine(NewLineScanner(bytes.NewReader(data)))
		if err != nil {
			return
		}
		message, err := decode(line)
		if err != nil {
			return
		}
		encoded, err := EncodeLine(message)
		if errors.Is(err, errTooLong) {
			return
		}
		if again := must(EncodeLine(must(decode(encoded)))); !bytes.Equal(encoded, again) || bytes.Count(encoded, []byte("\n")) != 1 {
			t.Fatalf("%q became %q", encoded, again)
		}
	})
}

func FuzzCommand(f *testing.F) {
	fuzzLine(f, DecodeCommand, Command{Version: Version, Seq: 1, Op: OpStart, Start: &Start{Generation: "a", Env: []string{"A=b\n"}, Freeze: true}})
}

func FuzzState(f *testing.F) {
	fuzzLine(f, decodeState, State{Version: Version, Exit: &Exit{Output: "a\nb"}, Drives: []Drive{{Path: "/export"}}})
}

func TestTheLongestLineThatIsSentIsRead(t *testing.T) {
	room := MaxLineSize - len(must(EncodeLine(State{})))
	line := must(EncodeLine(State{Image: strings.Repeat("x", room)}))
	if _, err := NextLine(NewLineScanner(bytes.NewReader(line))); err != nil {
		t.Errorf("reading %d bytes: %v", len(line), err)
	}
	if _, err := EncodeLine(State{Image: strings.Repeat("x", room+1)}); !errors.Is(err, errTooLong) {
		t.Errorf("one byte more: %v", err)
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	for _, line := range []string{
		`{"version":1,"op":"start","start":{"generation":"a","env":["s3cret"]}}`,
		`{"version":1,"op":"s3cret"}`,
		`{"version":"s3cret"}`,
	} {
		if _, err := DecodeCommand([]byte(line)); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
