package policy

import (
	"regexp"
	"slices"
	"strings"
)

// set is what matches one of the patterns or, if inverted, none of them.
type set struct {
	patterns list
	inverted bool
}

// domain compares the patterns of actions, or of resources. Each answer may be
// a wrong no, which loses access, but never a wrong yes.
type domain struct {
	// meanings returns the globs that an entry stands for.
	meanings func(entry string) []string
	// covers reports whether the glob wide matches all that narrow does.
	covers func(wide, narrow string) bool
	// apart reports whether nothing matches both globs.
	apart func(a, b string) bool
	// extra returns what an entry implies and could stand as an entry itself.
	extra func(entry string) []string
}

func (d domain) isAll(s set) bool {
	return !s.inverted && slices.ContainsFunc(s.patterns, func(entry string) bool { return d.meanings(entry)[0] == "*" })
}

func (d domain) within(entry string, s set) bool {
	var theirs []string
	for _, pattern := range s.patterns {
		theirs = append(theirs, d.meanings(pattern)...)
	}
	for _, glob := range d.meanings(entry) {
		if s.inverted && slices.ContainsFunc(theirs, func(other string) bool { return !d.apart(glob, other) }) {
			return false
		}
		if !s.inverted && !slices.ContainsFunc(theirs, func(other string) bool { return d.covers(other, glob) }) {
			return false
		}
	}
	return true
}

// intersect keeps the entries of either set that lie within the other.
func (d domain) intersect(a, b set) set {
	switch {
	case d.isAll(a):
		return b
	case d.isAll(b):
		return a
	case a.inverted && b.inverted:
		return set{patterns: slices.Concat(a.patterns, b.patterns), inverted: true}
	}
	var both set
	for _, pair := range [][2]set{{a, b}, {b, a}} {
		if pair[0].inverted {
			continue
		}
		for _, entry := range pair[0].patterns {
			for _, entry := range append(d.extra(entry), entry) {
				if d.within(entry, pair[1]) && !slices.Contains(both.patterns, entry) {
					both.patterns = append(both.patterns, entry)
				}
			}
		}
	}
	return both
}

var actions = domain{
	meanings: func(action string) []string { return append([]string{action}, impliedActions(action)...) },
	extra:    impliedActions,
	covers: func(wide, narrow string) bool {
		return covers(wide, narrow) || (isLiteral(narrow) && matches(wide, narrow))
	},
	apart: func(a, b string) bool {
		return diverge(a, b) || (isLiteral(a) && !matches(b, a)) || (isLiteral(b) && !matches(a, b))
	},
}

func impliedActions(action string) []string {
	if action == "s3:GetObjectVersion" {
		return []string{"s3:GetObject"}
	}
	return nil
}

// MinIO also compares a pattern with the cleaned path, so that "b/a" matches the
// object "a/". Hence only a trailing star covers another resource than itself.
var resources = domain{
	meanings: func(resource string) []string {
		pattern := patternOf(resource)
		// A request for a bucket is matched as "bucket/".
		if isLiteral(pattern) && !strings.Contains(pattern, "/") && !strings.HasPrefix(resource, kmsPrefix) {
			pattern += "/"
		}
		return []string{pattern}
	},
	extra:  func(string) []string { return nil },
	covers: covers,
	apart:  diverge,
}

const (
	s3Prefix  = "arn:aws:s3:::"
	kmsPrefix = "arn:minio:kms:::"
)

// patternOf returns what MinIO matches paths against, or "" for no resource. It writes "*" as "**".
func patternOf(resource string) string {
	if resource == "*" || resource == "**" {
		return "*"
	}
	for _, prefix := range []string{s3Prefix, kmsPrefix} {
		if pattern, found := strings.CutPrefix(resource, prefix); found {
			return pattern
		}
	}
	return ""
}

// special starts a wildcard or a variable, whose value may hold wildcards.
const special = "*?$"

func isLiteral(glob string) bool { return !strings.ContainsAny(glob, special) }

// head is the text with which everything that glob matches begins.
func head(glob string) string {
	if i := strings.IndexAny(glob, special); i >= 0 {
		return glob[:i]
	}
	return glob
}

func diverge(a, b string) bool {
	return !strings.HasPrefix(head(a), head(b)) && !strings.HasPrefix(head(b), head(a))
}

// wholeVariables matches text in which every $ starts a variable that also ends there.
var wholeVariables = regexp.MustCompile(`^([^$]|\$\{[^}$]*\})*$`)

func covers(wide, narrow string) bool {
	stem, open := strings.CutSuffix(wide, "*")
	switch {
	case wide == narrow:
		return true
	case !open:
		return false
	case strings.HasPrefix(narrow, stem) && wholeVariables.MatchString(stem):
		return true
	}
	return !strings.Contains(wide, "$") && matches(wide, head(narrow))
}

// matches is MinIO's wildcard match, in which ? is one byte and * crosses slashes.
// That of minio/pkg 3.0.28 is recursive, and takes exponential time on a pattern that a client may send.
func matches(glob, text string) bool {
	star, resume := -1, 0
	for g, t := 0, 0; t < len(text) || g < len(glob); {
		switch {
		case g < len(glob) && glob[g] == '*':
			star, resume, g = g, t, g+1
		case g < len(glob) && t < len(text) && (glob[g] == '?' || glob[g] == text[t]):
			g, t = g+1, t+1
		case star >= 0 && resume < len(text):
			resume++
			g, t = star+1, resume
		default:
			return false
		}
	}
	return true
}
