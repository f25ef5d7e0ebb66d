package provision

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// maxPolicy is MinIO's limit, in bytes.
const maxPolicy = 20 << 10

// Policy is one entry of spec.policies, with its document in JSON.
type Policy struct {
	Name, Document string
	// Fault says what is wrong with the entry, or is "".
	Fault string
}

// ConfigMapNames lists the ConfigMaps that ReadPolicies reads.
func ConfigMapNames(t *v2.Tenant) (names []string) {
	for _, policy := range t.Spec.Policies {
		if policy.ConfigMapKeyRef != nil {
			names = append(names, policy.ConfigMapKeyRef.Name)
		}
	}
	return names
}

// ReadPolicies resolves spec.policies.
func ReadPolicies(ctx context.Context, configMaps *Objects[corev1.ConfigMap, *corev1.ConfigMap], t *v2.Tenant) ([]Policy, error) {
	var policies []Policy
	listed := map[string]bool{}
	for _, entry := range t.Spec.Policies {
		document, err := documentOf(ctx, configMaps, entry)
		switch {
		case err != nil && !isFault(err):
			return nil, err
		case entry.Name == "" || strings.ContainsAny(entry.Name, ",/\\") || strings.ContainsFunc(entry.Name, unicode.IsSpace) || strings.Trim(entry.Name, ".") == "":
			err = fault("a name can hold no comma, slash or space")
		case minio.IsBuiltInPolicy(entry.Name):
			err = fault("that is one of MinIO's own policies, which others may rely on; give yours another name")
		case listed[entry.Name]:
			err = fault("an earlier entry has the same name")
		}
		listed[entry.Name] = true
		policy := Policy{Name: entry.Name, Document: document}
		if err != nil {
			policy = Policy{Name: entry.Name, Fault: err.Error()}
		}
		policies = append(policies, policy)
	}
	return policies, nil
}

func documentOf(ctx context.Context, configMaps *Objects[corev1.ConfigMap, *corev1.ConfigMap], entry v2.Policy) (string, error) {
	var text string
	switch ref := entry.ConfigMapKeyRef; {
	case (ref == nil) == (entry.Document == nil):
		return "", fault("it needs either document or configMapKeyRef")
	case ref != nil:
		configMap, err := configMaps.get(ctx, ref.Name)
		if apierrors.IsNotFound(err) {
			return "", fault(fmt.Sprintf("ConfigMap %q does not exist", ref.Name))
		}
		if err != nil {
			return "", fmt.Errorf("read ConfigMap %s: %w", ref.Name, err)
		}
		var found bool
		if text, found = configMap.Data[ref.Key]; !found {
			return "", fault(fmt.Sprintf("ConfigMap %q has no text under the key %q", ref.Name, ref.Key))
		}
	case json.Unmarshal(entry.Document.Raw, &text) != nil:
		text = string(entry.Document.Raw)
	}
	// YAML includes JSON. Strictness keeps a repeated key from silently dropping a statement, which may be the one that denies.
	document, err := yaml.YAMLToJSONStrict([]byte(strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))))
	var head struct{ Version string }
	switch {
	case err != nil:
		return "", fault("its document is neither JSON nor YAML: " + err.Error())
	case json.Unmarshal(document, &head) != nil || head.Version == "":
		return "", fault(`its document needs Version: "2012-10-17" and a Statement`)
	case len(document) > maxPolicy:
		return "", fault(fmt.Sprintf("its document has %d bytes, and MinIO takes %d", len(document), maxPolicy))
	}
	return string(document), nil
}

// KeepPolicies gives each policy its document, and reports whether it wrote any.
func (k Keeper) KeepPolicies(ctx context.Context, sweep *Sweep[Policy], policies []Policy) (wrote bool, _ error) {
	name := func(p Policy) string { return fmt.Sprintf("spec.policies: %q", p.Name) }
	_, err := sweep.keep(k.Clock, policies, name, never, func(p Policy) (string, error) {
		if p.Fault != "" {
			return "", fault(p.Fault)
		}
		differs := func() (bool, error) {
			live, err := k.Server.PolicyDocument(ctx, p.Name)
			if errors.Is(err, minio.ErrNoSuchPolicy) {
				return true, nil
			}
			return !minio.SamePolicy(live, []byte(p.Document)), err
		}
		due, err := differs()
		if due && err == nil {
			due, err = minio.Loaded(ctx, IAMTimeout, k.Server.AwaitIAM, differs)
		}
		if !due || err != nil {
			return "", err
		}
		if err := k.Server.AddPolicy(ctx, p.Name, p.Document); minio.IsPolicyRefused(err) {
			return "", fault("MinIO refuses: " + err.Error())
		} else if err != nil {
			return "", minio.WithoutURL(err)
		}
		wrote = true
		k.Events.Normal("PolicyWritten", "policy "+p.Name+" now has the document of spec.policies")
		return "", nil
	})
	return wrote, err
}
