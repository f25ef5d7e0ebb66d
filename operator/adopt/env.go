package adopt

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/protocol"
)

const (
	envArgs            = "MINIO_ARGS"
	envConfigFile      = "MINIO_CONFIG_ENV_FILE"
	envOperatorVersion = "MINIO_OPERATOR_VERSION"
)

var rootVariables = []string{"MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD", "MINIO_ACCESS_KEY", "MINIO_SECRET_KEY"}

// imagePresets are set by MinIO's own images, in new pods as in old ones.
var imagePresets = []string{"MINIO_ACCESS_KEY_FILE", "MINIO_SECRET_KEY_FILE", "MINIO_ROOT_USER_FILE", "MINIO_ROOT_PASSWORD_FILE", "MINIO_KMS_SECRET_KEY_FILE"}

// serviceLink matches what kubelet sets in an old pod for each Service whose name starts with "minio".
var serviceLink = regexp.MustCompile(`_SERVICE_(HOST|PORT(_.+)?)$|_PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?$`)

// isIncidental reports whether a variable is no setting of anyone's, although servers may compare it.
func isIncidental(name, value string) bool {
	oldWebhook := name == names.EnvDNSWebhook && strings.HasPrefix(value, names.OldWebhookPrefix)
	return oldWebhook || name == envOperatorVersion || slices.Contains(imagePresets, name) || serviceLink.MatchString(name) ||
		(strings.HasSuffix(name, "_PORT") && strings.Contains(value, "://"))
}

// readUserValues returns spec.env and the configuration Secret as an old pod would pass them to MinIO.
func readUserValues(ctx context.Context, reader client.Reader, t *v2.Tenant, sidecar bool) (map[string]string, error) {
	values := map[string]string{}
	if !sidecar {
		env, err := config.Resolve(ctx, reader, t)
		for name := range env {
			values[name] = env.Get(name)
		}
		return values, err
	}
	for _, v := range t.Spec.Env {
		values[v.Name] = v.Value // The sidecar does not resolve valueFrom.
	}
	if ref := t.Spec.Configuration; ref != nil && ref.Name != "" {
		var secret corev1.Secret
		if err := reader.Get(ctx, keyOf(t, ref.Name), &secret); err != nil {
			return nil, fmt.Errorf("read Secret %s: %w", ref.Name, err)
		}
		maps.Copy(values, parseAsSidecar(string(secret.Data[config.FileKey])))
	}
	return values, nil
}

var exportLine = regexp.MustCompile(`(?m)^[ \t]*export ([^=\n]*)=(.*)$`)

// parseAsSidecar reads config.env as minio/operator has since v6: a line without
// "export " is dropped, and single quotes stay in the value.
func parseAsSidecar(file string) map[string]string {
	values := map[string]string{}
	for _, match := range exportLine.FindAllStringSubmatch(file, -1) {
		values[strings.TrimSpace(match[1])] = strings.Trim(strings.TrimSpace(match[2]), `"`)
	}
	return values
}

// reconstruct returns the environment under which a new server matches one that
// shows running. A redacted value comes from the user's values, or else is one
// that Lockstep generates too. hidden lists those of the user's that nothing has
// proven, and unknown those that cannot be had.
func reconstruct(running, values, wanted map[string]string) (found map[string]string, hidden, unknown []string) {
	// MinIO neither shows nor compares the other names.
	found = maps.Clone(wanted)
	maps.DeleteFunc(found, func(name, _ string) bool { return strings.HasPrefix(strings.TrimPrefix(name, "_"), "MINIO") })
	for _, name := range slices.Sorted(maps.Keys(running)) {
		own, isOwn := values[name]
		generated, isGenerated := wanted[name]
		switch {
		case name == envConfigFile: // The agent sets it.
		case running[name] != minio.Redacted:
			found[name] = running[name]
		case isOwn:
			found[name] = own
			if !slices.Contains(rootVariables, name) {
				hidden = append(hidden, name)
			}
		case isGenerated:
			found[name] = generated
		case !slices.Contains(imagePresets, name) && !slices.Contains(rootVariables, name):
			unknown = append(unknown, name)
		}
	}
	return found, hidden, unknown
}

// differingNames lists the variables that only one of the two has, or that differ.
func differingNames(a, b map[string]string) []string {
	all := slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b)))
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(name string) bool {
		inA, hasA := a[name]
		inB, hasB := b[name]
		return hasA == hasB && inA == inB
	})
}

// describeChanges names variables, and never quotes a value.
func describeChanges(from, to map[string]string) (changes []string) {
	for _, name := range differingNames(from, to) {
		verb := " changes"
		if _, had := from[name]; !had {
			verb = " is added"
		} else if _, has := to[name]; !has {
			verb = " is removed"
		}
		changes = append(changes, name+verb)
	}
	return changes
}

func toMap(vars []protocol.Var) map[string]string {
	env := map[string]string{}
	for _, v := range vars {
		env[v.Name] = v.Value
	}
	return env
}

func toVars(env map[string]string) (vars []protocol.Var) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		vars = append(vars, protocol.Var{Name: name, Value: env[name]})
	}
	return vars
}
