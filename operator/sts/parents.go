package sts

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/api/sts/v1beta1"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/sts/policy"
)

// parentPolicy is attached to every parent. It only denies, and shows cheaply that a tenant may have parents.
const parentPolicy = "lockstep-sts"

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// parentPrefix sets this tenant's parents apart from those of another, which site replication or a shared etcd shows here too.
func (s site) parentPrefix(ctx context.Context) (string, error) {
	id, known := s.deployments.Get(s.tenant.UID)
	if !known {
		var err error
		if id, err = s.DeploymentID(ctx); err != nil {
			return "", fmt.Errorf("ask for the deployment ID: %w", err)
		}
		s.deployments.Add(s.tenant.UID, id)
	}
	return minio.ParentPrefix + shortHash(id) + ".", nil
}

// parentName holds the binding's UID, because MinIO revives the sessions of a removed user whose name comes back.
// The account is there for people who read the audit log, and cut to what a file's name can take.
func parentName(prefix string, b *v1beta1.PolicyBinding) string {
	account := b.Spec.Application
	readable := strings.Map(func(r rune) rune {
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789.-", r) {
			return r
		}
		return '-'
	}, account.Namespace+"."+account.ServiceAccount)
	return fmt.Sprintf("%s%.80s.%s", prefix, readable, shortHash(string(b.UID)+" "+subject(account)))
}

// password is the same on every replica and stored nowhere. Only someone who is root anyway can work it out.
func (s site) password(parent string) string {
	_, root := s.running.RootCredentials()
	mac := hmac.New(sha256.New, []byte(root))
	mac.Write([]byte(parent))
	return hex.EncodeToString(mac.Sum(nil)[:20])
}

// holding is what MinIO has of a parent and of the policies that it should have.
type holding struct {
	user     minio.User
	policies []policy.Policy
	missing  []string
	// malformed says why a policy cannot be read, or is "".
	malformed string
}

func (s site) read(ctx context.Context, parent string, policyNames []string) (h holding, err error) {
	if h.user, err = s.User(ctx, parent, false); err != nil {
		return holding{}, err
	}
	for _, name := range policyNames {
		document, err := s.PolicyDocument(ctx, name)
		if errors.Is(err, minio.ErrNoSuchPolicy) {
			h.missing = append(h.missing, cmp.Or(name, `""`))
			continue
		} else if err != nil {
			return holding{}, err
		}
		parsed, err := policy.Parse(document)
		if err != nil {
			h.malformed = fmt.Sprintf("MinIO's policy %s: %v", name, err)
		}
		h.policies = append(h.policies, parsed)
	}
	return h, nil
}

// keepParent makes the parent exist with just the grant's policies. While one of them is missing it gets none, because that one may deny.
func (s site) keepParent(ctx context.Context, parent string, g grant) (holding, error) {
	h, err := minio.Loaded(ctx, iamTimeout, s.AwaitIAM, func() (holding, error) { return s.read(ctx, parent, g.policies) })
	if err != nil || h.user.Disabled || (!h.user.Exists && h.missing != nil) {
		return h, err
	}
	wanted, what := []string{parentPolicy}, "nothing, while MinIO has no policy "+status.List(h.missing)
	if h.missing == nil {
		wanted, what = minio.PolicySet(wanted, g.policies), cmp.Or(strings.Join(g.policies, ", "), "nothing")
	}
	inPlace, hasPassword := slices.Equal(h.user.Policies, wanted), false
	if !inPlace {
		// It comes before the user, so that no parent exists without it.
		err = s.keepParentPolicy(ctx)
	}
	if err == nil && h.user.Exists {
		hasPassword, err = s.HasPassword(ctx, parent, s.password(parent))
	}
	if err == nil && !hasPassword {
		err = s.SetPassword(ctx, parent, s.password(parent))
	}
	if minio.IsNoOwnUsers(err) {
		return h, s.usesLDAP()
	} else if err != nil || inPlace {
		return h, err
	}
	if err := s.SetPolicies(ctx, parent, wanted, false); err != nil {
		return h, err
	}
	s.events.Normal("WorkloadGranted", subject(g.account)+" gets "+what+", through the user "+parent)
	return h, nil
}

func (s site) keepParentPolicy(ctx context.Context) error {
	if exists, err := s.hasParentPolicy(ctx); err != nil || exists {
		return err
	}
	document, err := policy.NoSelfService()
	if err != nil {
		return err
	}
	return s.AddPolicy(ctx, parentPolicy, document)
}

func (s site) hasParentPolicy(ctx context.Context) (bool, error) {
	_, err := s.PolicyDocument(ctx, parentPolicy)
	if errors.Is(err, minio.ErrNoSuchPolicy) {
		return false, nil
	}
	return err == nil, err
}

// policyFault is a refusal that the bound or the requested policies cause.
type policyFault struct{ *refusal }

func (f policyFault) Unwrap() error { return f.refusal }

// prepare returns the parent and the session policy of new credentials, or why there can be none.
// The parent is that of the account's oldest binding, so that a further binding cuts off no credentials.
func (s site) prepare(ctx context.Context, g grant, requested *policy.Policy) (parent, document string, _ error) {
	if err := s.unfit(); err != nil {
		return "", "", err
	}
	prefix, err := s.parentPrefix(ctx)
	if err != nil {
		return "", "", err
	}
	parent = parentName(prefix, g.bindings[0])
	h, err := s.keepParent(ctx, parent, g)
	switch {
	case errors.Is(err, minio.ErrIAMNotLoaded):
		return "", "", unavailable("%v", err)
	case err != nil:
		return "", "", err
	case h.user.Disabled:
		return "", "", denied("the user %s, which is the parent of these credentials, is disabled in MinIO", parent)
	}
	if document, err = h.sessionPolicy(requested); err != nil {
		return "", "", err
	}
	// A plugin that was set with mc is in no setting that the operator sees.
	if applies, err := s.AppliesDenials(ctx, parent, s.password(parent)); err != nil {
		return "", "", err
	} else if !applies {
		return "", "", s.usesPlugin()
	}
	return parent, document, nil
}

func (h holding) sessionPolicy(requested *policy.Policy) (string, error) {
	switch document, err := policy.Session(h.policies, requested); {
	case h.missing != nil:
		return "", policyFault{denied("MinIO has no policy %s; the account gets nothing until all its bound policies exist", status.List(h.missing))}
	case h.malformed != "":
		return "", policyFault{badRequest("MalformedPolicyDocument", "%s", h.malformed)}
	case errors.Is(err, policy.ErrNothingAllowed) && requested != nil:
		return "", policyFault{denied("the bound policies allow nothing of what Policy asks for")}
	case errors.Is(err, policy.ErrNothingAllowed):
		return "", policyFault{denied("%v", err)}
	case errors.Is(err, policy.ErrTooLarge):
		return "", policyFault{badRequest("PackedPolicyTooLarge", "%v", err)}
	default:
		return document, err
	}
}
