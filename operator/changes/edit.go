package changes

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/desired"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/volumes"
)

// Edit identifies what the owner asks for. It holds a digest of each field that can call for a disruption, by the field's
// name. The digests are keyed, since a value may be secret. It stays the same while the operator carries the edit out.
type Edit map[string]string

// A field of this prefix tells edits apart, but is named by Differences or not at all.
const unnamed = "."

// editOf is nil while the spec or what it points to cannot be read.
func editOf(s snapshot.Snapshot, in desired.Inputs) Edit {
	if in.Env == nil || in.Bundle == nil {
		return nil
	}
	t := s.Tenant
	fields := map[string]json.RawMessage{}
	spec := t.Spec
	// None of these disrupts anything, so an approval outlasts their edits.
	spec.Users, spec.Buckets, spec.Policies, spec.DisruptionBudget, spec.PrometheusOperator, spec.PrometheusOperatorScrapeMetricsPaths = nil, nil, nil, nil, nil, nil
	spec.Restart = nil
	spec.Pools, spec.Env = nil, nil
	addFields(fields, "spec.", spec)
	for _, pool := range t.NamedPools() {
		addFields(fields, "spec.pools["+pool.Name+"].", pool)
	}
	fields["scheduler"] = encode(t.Scheduler)
	fields[unnamed+"env"], fields[unnamed+"CAs"] = encode(in.Env.Values()), encode(in.Bundle.CAs)
	fields[unnamed+"restart"] = encode(t.Annotations[v2.RestartAnnotation])
	meta := render.Meta(t, "")
	fields["the propagated labels and annotations"] = encode([]map[string]string{meta.Labels, meta.Annotations})
	for name, set := range s.Sets {
		if at := set.Spec.Template.Annotations[volumes.RestartedAt]; at != "" {
			fields["kubectl rollout restart of "+name] = encode(at)
		}
	}
	edit := Edit{}
	fields[unnamed+"key"] = nil
	for name, value := range fields {
		mac := hmac.New(sha256.New, s.Key)
		_, _ = fmt.Fprintf(mac, "edit %q %s", name, value) // A hash takes every write.
		edit[name] = fmt.Sprintf("%.8x", mac.Sum(nil))
	}
	return edit
}

func encode[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // What the API server has stored always encodes.
	return text
}

func addFields[T v2.TenantSpec | v2.Pool](to map[string]json.RawMessage, prefix string, object T) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(encode(object), &fields) // Both types encode as objects.
	for name, value := range fields {
		to[prefix+name] = value
	}
}

func (e Edit) digest() string { return snapshot.Digest(string(encode(e))) }

// since names the fields that differ from an earlier Edit, and a pool that has come or gone only once.
func (e Edit) since(before Edit) (names []string) {
	if before[unnamed+"key"] != e[unnamed+"key"] {
		return nil
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(e)), slices.Collect(maps.Keys(before))) {
		if e[name] == before[name] || strings.HasPrefix(name, unnamed) {
			continue
		}
		if pool, _, found := strings.Cut(name, "]."); found && (e[pool+"].name"] == "" || before[pool+"].name"] == "") {
			name = pool + "]"
		}
		names = append(names, name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
