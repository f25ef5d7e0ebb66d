package load

import (
	"io"
	"testing"
	"time"
)

func TestTimeWithErrors(t *testing.T) {
	at := func(ms int, err error) request {
		return request{sent: time.UnixMilli(int64(ms)), took: time.Duration(ms) * time.Millisecond, err: err}
	}
	report := summarize([]request{at(900, io.EOF), at(0, nil), at(100, io.EOF), at(200, nil), at(5000, io.EOF)}, 1)
	if report.Failed != 3 || len(report.Outages) != 2 || report.TimeWithErrors != time.Second || report.Slowest != 200*time.Millisecond {
		t.Errorf("got %v", report)
	}
}
