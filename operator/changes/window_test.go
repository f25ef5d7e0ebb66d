package changes

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

func window(schedule string, duration time.Duration, zone string) v2.Window {
	return v2.Window{Schedule: schedule, Duration: metav1.Duration{Duration: duration}, TimeZone: zone}
}

func TestWindowsFollowTheirTimeZone(t *testing.T) {
	windows := []v2.Window{window("0 2 * * 0", 2*time.Hour, "Europe/Berlin"), window("30 23 1 1 *", time.Hour, "")}
	for now, want := range map[string]struct {
		open        bool
		next, until string
	}{
		"2027-01-01 23:29": {false, "2027-01-01 23:30", "2027-01-01 23:30"},
		"2027-01-02 00:29": {true, "2027-01-03 01:00", "2027-01-02 00:30"},
		"2027-01-03 01:00": {true, "2027-01-10 01:00", "2027-01-03 03:00"},
		"2027-01-03 03:00": {false, "2027-01-10 01:00", "2027-01-10 01:00"},
		"2027-07-04 00:00": {true, "2027-07-11 00:00", "2027-07-04 02:00"},
		// On 28 March, Berlin's clocks skip 2:00.
		"2027-03-27 12:00": {false, "2027-04-04 00:00", "2027-04-04 00:00"},
	} {
		const layout = "2006-01-02 15:04"
		at, _ := time.Parse(layout, now)
		got, err := ScheduleOf(windows, at)
		if err != nil || got.Open != want.open || got.Next.UTC().Format(layout) != want.next || got.Until.UTC().Format(layout) != want.until {
			t.Errorf("at %s: %+v, %v", now, got, err)
		}
	}
}

func TestABadWindowNamesItsCause(t *testing.T) {
	for cause, w := range map[string]v2.Window{
		"five cron fields": window("0 2 * *", time.Hour, ""),
		"no day":           window("0 2 30 2 *", time.Hour, ""),
		"Europe/Berlin":    window("0 2 * * 0", time.Hour, "Berlin"),
		"at least 1m":      window("0 2 * * 0", 0, ""),
		"belongs in":       window("TZ=UTC", time.Hour, ""),
		"no time of day":   window("@every 1h", time.Hour, ""),
	} {
		always := window("* * * * *", time.Hour, "")
		if got, err := ScheduleOf([]v2.Window{always, w}, time.Now()); got.Open || err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%+v: %+v, %v", w, got, err)
		}
	}
}
