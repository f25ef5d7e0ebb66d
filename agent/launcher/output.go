package launcher

import (
	"bytes"
	"io"
	"os"
	"sync"
)

const tailSize = 4 << 10

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
	cut  bool
}

func (t *tail) keep(p []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	if extra := len(t.data) - tailSize; extra > 0 {
		t.data, t.cut = t.data[:copy(t.data, t.data[extra:])], true
	}
}

// String drops a line whose start is lost: the agent could not recognise half
// a secret in order to remove it.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cut {
		_, whole, _ := bytes.Cut(t.data, []byte("\n"))
		return string(whole)
	}
	return string(t.data)
}

// tee returns a pipe whose content goes to both t and out. It keeps reading
// when out fails, since a broken pipe would kill MinIO.
func (t *tail) tee(out io.Writer, copying *sync.WaitGroup) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	copying.Go(func() {
		defer func() { _ = r.Close() }()
		buffer := make([]byte, 32<<10)
		for {
			n, err := r.Read(buffer)
			if err != nil {
				return
			}
			t.keep(buffer[:n])
			_, _ = out.Write(buffer[:n])
		}
	})
	return w, nil
}
