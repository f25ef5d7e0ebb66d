package minio

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestOnlyALoadedServerIsBelieved(t *testing.T) {
	const right, wrong = "loaded", "starting"
	for name, c := range map[string]struct {
		answers []string
		wait    error
		want    string
	}{
		"it has loaded":              {answers: []string{right, right}, want: right},
		"it is starting":             {answers: []string{wrong, right, right}, want: right},
		"it restarts after the wait": {answers: []string{right, wrong, right, right}, want: right},
		"it keeps restarting":        {answers: []string{right, wrong, right, wrong, right}},
		"it never loads":             {answers: []string{wrong, wrong}, wait: context.DeadlineExceeded},
	} {
		got, err := Loaded(t.Context(), time.Second, func(context.Context) error { return c.wait }, func() (answer string, _ error) {
			answer, c.answers = c.answers[0], c.answers[1:]
			return answer, nil
		})
		if got != c.want || errors.Is(err, ErrIAMNotLoaded) != (c.want == "") {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
