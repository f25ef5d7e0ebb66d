// Package policy builds the one session policy of temporary credentials.
//
// Their parent has the bound policies too, but MinIO skips any of those that it cannot read, and
// applies the built-in form of a redefined one while it starts. The session policy holds regardless.
// Whatever cannot be shown to be allowed is left out.
package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	version = "2012-10-17"
	allow   = "Allow"
	deny    = "Deny"

	// MaxSize is MinIO's limit of a session policy, in bytes of compact JSON.
	MaxSize = 2048
)

// Errors of Session.
var (
	ErrNothingAllowed = errors.New("the policies allow nothing")
	ErrTooLarge       = fmt.Errorf("the resulting policy is longer than MinIO's limit of %d bytes", MaxSize)
)

// Policy is an IAM policy document.
type Policy struct {
	ID        string `json:"ID,omitempty"`
	Version   string
	Statement []statement
}

type statement struct {
	Sid         string `json:",omitempty"`
	Effect      string
	Action      list      `json:",omitempty"`
	NotAction   list      `json:",omitempty"`
	Resource    list      `json:",omitempty"`
	NotResource list      `json:",omitempty"`
	Condition   condition `json:",omitempty"`
}

// condition holds values by operator and key. All must hold.
type condition map[string]map[string]values

// list is one string or several.
type list []string

func (l *list) UnmarshalJSON(data []byte) error { return oneOrMany(data, (*[]string)(l)) }

// values are strings, numbers or booleans.
type values []json.RawMessage

func (v *values) UnmarshalJSON(data []byte) error { return oneOrMany(data, (*[]json.RawMessage)(v)) }

func oneOrMany[T any](data []byte, into *[]T) error {
	if !bytes.HasPrefix(data, []byte("[")) && string(data) != "null" {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, into)
}

// MinIO writes a policy anew before it stores it. These admit only one spelling
// of each name, so that no condition of the caller's can overwrite a bound one then.
var (
	actionPattern   = regexp.MustCompile(`^[A-Za-z0-9:*?-]+$`)
	operatorPattern = regexp.MustCompile(`^(ForAllValues:|ForAnyValue:)?[A-Za-z]+$`)
	keyPattern      = regexp.MustCompile(`^[A-Za-z0-9:._-]+(/.+)?$`)
)

// Parse reads a policy. It refuses a field that it does not know, which might be a restriction.
func Parse(document []byte) (Policy, error) {
	var p Policy
	document = bytes.TrimPrefix(document, []byte("\ufeff"))
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p); err != nil {
		return Policy{}, err
	}
	if !json.Valid(document) {
		return Policy{}, errors.New("text follows the document")
	}
	if p.Version != version && p.Version != "" {
		return Policy{}, fmt.Errorf("its Version must be %s", version)
	}
	for i, s := range p.Statement {
		s.sort()
		if err := s.validate(); err != nil {
			return Policy{}, fmt.Errorf("statement %d: %w", i+1, err)
		}
		// Not every release of MinIO takes a bare star.
		for _, entries := range []list{s.Resource, s.NotResource} {
			for j, resource := range entries {
				if s.kind() == s3 && patternOf(resource) == "*" {
					entries[j] = s3Prefix + "*"
				}
			}
		}
	}
	return p, nil
}

// sort makes two readings of a policy equal. MinIO writes its sets in any order.
func (s statement) sort() {
	for _, entries := range []list{s.Action, s.NotAction, s.Resource, s.NotResource} {
		slices.Sort(entries)
	}
	for _, keys := range s.Condition {
		for _, values := range keys {
			slices.SortFunc(values, func(a, b json.RawMessage) int { return bytes.Compare(a, b) })
		}
	}
}

func (s statement) validate() error {
	switch hasResource := len(s.Resource)+len(s.NotResource) > 0; {
	case s.Effect != allow && s.Effect != deny:
		return errors.New("its Effect must be Allow or Deny")
	case (len(s.Action) == 0) == (len(s.NotAction) == 0):
		return errors.New("it needs either Action or NotAction")
	case len(s.Resource) > 0 && len(s.NotResource) > 0, !hasResource && s.kind() == s3:
		return errors.New("it needs either Resource or NotResource")
	case slices.ContainsFunc(s.Action, func(action string) bool { return kindOf(action) != s.kind() }):
		return errors.New("it mixes actions of different services")
	}
	for _, action := range slices.Concat(s.Action, s.NotAction) {
		// Some releases of MinIO ignore the resources of the action "*", so that has one spelling too.
		if !actionPattern.MatchString(action) || strings.Contains(action, "**") {
			return fmt.Errorf("%q is not an action", action)
		}
	}
	for _, resource := range slices.Concat(s.Resource, s.NotResource) {
		if patternOf(resource) == "" {
			return fmt.Errorf("%q is not a resource", resource)
		}
	}
	for operator, keys := range s.Condition {
		for key, values := range keys {
			if !operatorPattern.MatchString(operator) || !keyPattern.MatchString(key) || len(values) == 0 {
				return fmt.Errorf("%q of %q is not a condition", operator, key)
			}
		}
	}
	return nil
}

// The services whose actions MinIO treats differently.
const (
	s3    = "s3"
	admin = "admin"
	kms   = "kms"
	sts   = "sts"
)

func kindOf(action string) string {
	if service, _, _ := strings.Cut(action, ":"); service != action && (service == admin || service == kms || service == sts) {
		return service
	}
	return s3
}

func (s statement) kind() string {
	if len(s.Action) == 0 {
		return s3
	}
	return kindOf(s.Action[0])
}

// selfService is what MinIO lets any credentials do to their own user unless it
// is denied. A new access key would outlive and escape the session.
var selfService = []string{"admin:CreateServiceAccount", "admin:ListServiceAccounts"}

// NoSelfService is a policy that only denies that.
func NoSelfService() (string, error) {
	return encode([]statement{{Effect: deny, Action: selfService}})
}

// Session returns the policy that allows what one of bound allows and, if there is one, requested too.
func Session(bound []Policy, requested *Policy) (string, error) {
	var allows, denies []statement
	split := func(p Policy) (allows []statement) {
		for _, s := range p.Statement {
			s.Sid = ""
			if s.Effect == allow {
				allows = append(allows, s)
			} else {
				denies = append(denies, s)
			}
		}
		return allows
	}
	for _, p := range bound {
		allows = append(allows, split(p)...)
	}
	if requested != nil {
		var both []statement
		for _, asked := range split(*requested) {
			for _, grant := range allows {
				both = append(both, intersect(grant, asked)...)
			}
		}
		allows = both
	}
	if len(allows) == 0 {
		return "", ErrNothingAllowed
	}
	return encode(slices.Concat([]statement{{Effect: deny, Action: selfService}}, denies, allows))
}

func encode(statements []statement) (string, error) {
	var parts []string
	for _, s := range statements {
		part, err := json.Marshal(s)
		if err != nil {
			return "", err
		}
		if !slices.Contains(parts, string(part)) {
			parts = append(parts, string(part))
		}
	}
	document := `{"Version":"` + version + `","Statement":[` + strings.Join(parts, ",") + `]}`
	if len(document) > MaxSize {
		return "", ErrTooLarge
	}
	return document, nil
}
