package policy

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// intersect returns statements that allow only what both a and b allow.
func intersect(a, b statement) []statement {
	conditions, ok := bothConditions(a.Condition, b.Condition)
	if !ok {
		return nil
	}
	var both []statement
	common := actions.intersect(a.actions(), b.actions())
	for _, kind := range []string{s3, admin, kms, sts} {
		s := statement{Effect: allow, Condition: conditions}
		if !common.inverted {
			s.Action = slices.DeleteFunc(slices.Clone(common.patterns), func(action string) bool { return kindOf(action) != kind })
		} else if kind == s3 {
			s.NotAction = common.patterns
		}
		if len(s.Action)+len(s.NotAction) == 0 {
			continue
		}
		ofA, ofB := a.resources(), b.resources()
		where := resources.intersect(ofA, ofB)
		switch {
		case kind != s3 && resources.isAll(ofA) && resources.isAll(ofB):
			both = append(both, s)
			continue
		case len(where.patterns) == 0:
			continue
		case kind == s3:
		// Of any other statement MinIO ignores the resources, always or for some requests.
		case kind == kms && (a.kind() == kms || resources.isAll(ofA)) && (b.kind() == kms || resources.isAll(ofB)):
		default:
			continue
		}
		if where.inverted {
			s.NotResource = where.patterns
		} else {
			s.Resource = where.patterns
		}
		both = append(both, s)
	}
	return both
}

func (s statement) actions() set {
	if len(s.NotAction) > 0 {
		return set{patterns: s.NotAction, inverted: true}
	}
	return set{patterns: s.Action}
}

func (s statement) resources() set {
	switch kind := s.kind(); {
	case kind == admin, kind == sts, kind == kms && len(s.Resource) == 0:
		return set{patterns: list{"*"}}
	case len(s.NotResource) > 0:
		return set{patterns: s.NotResource, inverted: true}
	}
	return set{patterns: s.Resource}
}

// bothConditions returns a condition that holds only if a and b do. A policy
// has room for one list of values for each operator and key.
func bothConditions(a, b condition) (both condition, ok bool) {
	both = condition{}
	for operator, keys := range a {
		if len(keys) > 0 {
			both[operator] = maps.Clone(keys)
		}
	}
	for operator, keys := range b {
		for key, theirs := range keys {
			if ours, clash := both[operator][key]; clash {
				theirs = bothValues(operator, ours, theirs)
				if len(theirs) == 0 {
					return nil, false
				}
			}
			if both[operator] == nil {
				both[operator] = map[string]values{}
			}
			both[operator][key] = theirs
		}
	}
	return both, true
}

func bothValues(operator string, a, b values) (both values) {
	same := func(x, y json.RawMessage) bool { return bytes.Equal(x, y) }
	within := same
	switch {
	case slices.EqualFunc(a, b, same):
		return a
	case operator == "StringNotEquals", operator == "StringNotLike", operator == "NotIpAddress":
		return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(x json.RawMessage) bool { return has(a, x, same) }))
	case operator == "StringLike":
		within = func(x, y json.RawMessage) bool {
			var narrow, wide string
			return json.Unmarshal(x, &narrow) == nil && json.Unmarshal(y, &wide) == nil && covers(wide, narrow)
		}
	case operator != "StringEquals" && operator != "IpAddress":
		return nil
	}
	for _, x := range slices.Concat(a, b) {
		if has(a, x, within) && has(b, x, within) && !has(both, x, same) {
			both = append(both, x)
		}
	}
	return both
}

func has(in values, x json.RawMessage, match func(x, y json.RawMessage) bool) bool {
	return slices.ContainsFunc(in, func(y json.RawMessage) bool { return match(x, y) })
}
