package plugin

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// steps prints a line each time that there is something else to say.
type steps struct {
	out   io.Writer
	began time.Time
	last  string
}

func newSteps(out io.Writer) *steps { return &steps{out: out, began: time.Now()} }

func (s *steps) tell(line string) {
	if line != s.last {
		s.last = line
		_, _ = fmt.Fprintf(s.out, "%5.1fs  %s\n", time.Since(s.began).Seconds(), plain(line)) // Progress that cannot be shown stops nothing.
	}
}

// step is the Overview in one line.
func (o Overview) step() string {
	return strings.Join(append([]string{o.headline()}, o.progress()...), "; ")
}
