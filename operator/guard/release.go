package guard

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lockstep.local/lockstep/internal/names"
)

// Server is a MinIO binary.
type Server struct {
	// Image is where it came from, as the Tenant spells it.
	Image string `json:"image"`
	// Release is the day that the binary's version names, such as 2025-01-20. Anything else is unknown.
	Release string `json:"release,omitempty"`
}

// format is a change in what MinIO stores. No earlier release can read the result.
type format struct {
	// since is the day of the first release that writes it.
	since, of string
	// staticKey is set if it concerns only tenants that have a static key.
	staticKey bool
}

// formats comes from the version constants and the key encodings in each tag of MinIO's source since 2021.
// It leaves out caches, which MinIO rebuilds, and files that an older release never opens.
var formats = []format{
	{since: "2021-04-18", of: "small objects"},
	{since: "2021-05-11", of: "encrypted users and settings"},
	{since: "2021-11-24", of: "objects' metadata"},
	{since: "2022-04-12", of: "remote tiers"},
	{since: "2022-06-02", of: "a single drive"},
	{since: "2022-10-29", of: "objects' metadata"},
	{since: "2024-04-28", of: "objects' metadata"},
	{since: "2024-05-10", of: "what a static key encrypts", staticKey: true},
	{since: "2025-01-18", of: "objects' metadata"},
}

// lastSurveyed is the last release whose source went into formats. Any later one may have a format of its own.
const lastSurveyed = "2025-10-15"

// mostServers is how many servers a Memory lists.
const mostServers = 4

var (
	day        = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)
	releaseTag = regexp.MustCompile(`:RELEASE\.(\d{4}-\d\d-\d\d)T[^/]*$`)
)

func (s Server) known() bool { return day.MatchString(s.Release) }

// ReleaseOf returns the release of a version as MinIO's admin API gives it, such as 2025-01-20T14:49:07Z.
func ReleaseOf(version string) string {
	release, _, _ := strings.Cut(version, "T")
	if !day.MatchString(release) {
		return names.UnknownRelease
	}
	return release
}

// Release returns what would be lost if the server ran on the drives.
func (j *Judge) Release(wanted Server) []Loss {
	cause := j.Memory.whyUnreadable(wanted)
	if cause == "" {
		return nil
	}
	return []Loss{j.loss(Release, cause, fmt.Sprintf("%d %q %q %q", j.Memory.Downgrades, j.Memory.Newest, wanted.Image, wanted.Release))}
}

func (m Memory) whyUnreadable(wanted Server) string {
	newest := Server{Release: m.Newest}
	switch {
	case len(m.Ran) == 0:
	case !wanted.known() && !newest.known() && wanted.Image == m.Ran[0].Image:
	case !wanted.known():
		return fmt.Sprintf("the server of image %s names no release, so it may be too old to read what is stored", wanted.Image)
	case !newest.known():
		if wanted.Image != m.Ran[0].Image && wanted.Release < formats[len(formats)-1].since {
			return fmt.Sprintf("it is not known which release has run on these drives, so image %s, with that of %s, may be too old to read what is stored", wanted.Image, wanted.Release)
		}
	case wanted.Release < m.Newest:
		return m.whyTooOld(wanted)
	}
	return ""
}

func (m Memory) whyTooOld(wanted Server) string {
	older := fmt.Sprintf("image %s has MinIO of %s, and that of %s has run on these drives", wanted.Image, wanted.Release, m.Newest)
	for _, f := range slices.Backward(formats) {
		if wanted.Release < f.since && f.since <= m.Newest && (!f.staticKey || len(m.Settings[StaticKey].Marks) > 0) {
			return fmt.Sprintf("%s; the format of %s changed on %s, so the older one could not read what was written since, and may destroy it", older, f.of, f.since)
		}
	}
	if m.Newest > lastSurveyed {
		return fmt.Sprintf("%s; Lockstep knows the formats only up to %s, so the older one may not read what was written since", older, lastSurveyed)
	}
	return ""
}

// LearnRelease takes note of a server that was committed. It may have written to the drives even if it never served.
func (j *Judge) LearnRelease(committed Server) {
	m := &j.Memory
	if committed.Release == "" && committed.Image == m.Proposed.Image {
		committed = m.Proposed
	}
	if committed.Release == "" && len(m.Ran) > 0 && m.Ran[0].Image == committed.Image {
		return
	}
	losses := j.Release(committed)
	switch {
	case len(losses) > 0 && losses[0].Accepted:
		m.Newest = committed.Release
		m.Downgrades++
	case committed.known() && (!(Server{Release: m.Newest}).known() || committed.Release > m.Newest):
		m.Newest = committed.Release
	}
	others := slices.DeleteFunc(slices.Clone(m.Ran), func(s Server) bool { return s.Image == committed.Image })
	m.Ran = append([]Server{committed}, others[:min(len(others), mostServers-1)]...)
}

// Guess returns the release that an image had when it last ran, or else the one
// that its tag names, or "". It is for predictions, which cannot run the binary.
func (m Memory) Guess(image string) string {
	for _, s := range m.Ran {
		if s.Image == image && s.Release != "" {
			return s.Release
		}
	}
	if match := releaseTag.FindStringSubmatch(image); match != nil {
		return match[1]
	}
	return ""
}
