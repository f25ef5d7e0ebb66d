package minio

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// SamePolicy reports whether two documents say the same. MinIO hands a policy back with
// its lists in any order, with a list for a single value, and without what is empty.
func SamePolicy(a, b []byte) bool { return canonical(a) == canonical(b) }

func canonical(value json.RawMessage) string {
	var (
		members map[string]json.RawMessage
		items   []json.RawMessage
		text    string
		parts   []string
	)
	switch {
	case json.Unmarshal(value, &members) == nil:
		for _, name := range slices.Sorted(maps.Keys(members)) {
			// An empty string means something everywhere but in the names of a policy and of a statement.
			if member := canonical(members[name]); member != "" && (member != `""` || !slices.Contains([]string{"ID", "Id", "Sid"}, name)) {
				parts = append(parts, strconv.Quote(name)+":"+member)
			}
		}
		if parts == nil {
			return ""
		}
		return "{" + strings.Join(parts, ";") + "}"
	case json.Unmarshal(value, &items) == nil:
		for _, item := range items {
			parts = append(parts, canonical(item))
		}
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(parts))), ",")
	case json.Unmarshal(value, &text) != nil:
		// A condition's true and "true" are the same.
		text = string(bytes.TrimSpace(value))
	}
	return strconv.Quote(text)
}

// IsBuiltInPolicy reports whether every MinIO has a policy of that name.
func IsBuiltInPolicy(name string) bool {
	return slices.Contains([]string{"readwrite", "readonly", "writeonly", "diagnostics", "consoleAdmin"}, name)
}

// IsPolicyRefused reports that MinIO cannot use a policy's name or document. It calls a member of the wrong type an internal error.
func IsPolicyRefused(err error) bool {
	return slices.Contains([]string{"XMinioMalformedIAMPolicy", "MalformedPolicy", "XMinioInvalidResource", "InternalError"}, adminCode(err))
}
