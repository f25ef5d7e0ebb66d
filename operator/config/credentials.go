package config

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lockstep.local/lockstep/operator/config/envfile"
	"lockstep.local/lockstep/protocol"
)

// credentialName matches the variables that hold a credential, or a part of one.
var credentialName = regexp.MustCompile(`(^|_)(PASSWORD|PASSWD|SECRET|TOKEN|USERNAME|ROOT_USER|ACCESS_KEY|API_KEY|CONNECTION_STRING|DSN_STRING|AMQP_URL)(_|$)`)

// substitutions are those of shells and Kubernetes, of templates, and of Argo CD's Vault plugin.
const substitutions = `\$\(.+\)|\$\{.+\}|` + "`.+`" + `|\{\{.+\}\}|<path:.+>`

var (
	// placeholder matches a whole value that stands for another, however it is quoted.
	placeholder = regexp.MustCompile(`^(` + strings.Join([]string{
		substitutions, `\$[A-Z_][A-Z0-9_]*`, `<[\w .:/#|-]+>`, `%[A-Z_][A-Z0-9_]*%`, `__[A-Z][A-Z0-9_]*__`, `#\{.+\}#?`, `(CHANGE|REPLACE)[-_]?ME`,
		`ENC\[.+\]`, `ref\+\w+://.+`, `op://.+`, `vault:.+#.+`, // SOPS, vals, 1Password and Bank-Vaults
	}, "|") + `)$`)
	// substitution matches within a value. A generated password may hold one by chance, so it can be quoted as meant.
	substitution = regexp.MustCompile(substitutions + `|^\$[A-Za-z_]\w*$`)
	escape       = regexp.MustCompile(`\\[\\"'$` + "`]")
	// splicedQuote is how a shell gets a quote into single quotes.
	splicedQuote = regexp.MustCompile(`'\\''|'"'"'`)
	// roundedNumber is what Helm makes of a long number without quotes.
	roundedNumber = regexp.MustCompile(`^\d(\.\d+)?e\+\d\d$`)
)

const (
	notExpanded = "holds a placeholder or substitution that nothing expands, so MinIO would take that very text; " +
		"write the value itself, or take it from a Secret with valueFrom.secretKeyRef in spec.env"
	notUnescaped = "holds an escape, which MinIO would keep as it is; write the value without escapes between single quotes, " +
		`or take it from a Secret with valueFrom.secretKeyRef in spec.env. MinIO's tenant chart escapes each " and \ of its secretKey`
)

// doubtOfText says why a credential that nobody has quoted or escaped cannot be meant, or returns "".
func doubtOfText(value string) string {
	if placeholder.MatchString(strings.TrimSpace(value)) {
		return notExpanded
	}
	return ""
}

// doubtOfLiteral is for a value of spec.env, in which Kubernetes would expand $(NAME).
func doubtOfLiteral(value string) string {
	if substitution.MatchString(value) {
		return notExpanded
	}
	return doubtOfText(value)
}

// doubtOfSetting is for a line of config.env, whose author may think of a shell.
func doubtOfSetting(s envfile.Setting) string {
	unescaped, err := strconv.Unquote(`"` + s.Value + `"`)
	switch {
	case doubtOfText(s.Value) != "":
		return notExpanded
	case s.Quote == '\'' && splicedQuote.MatchString(s.Value):
		return notUnescaped
	case s.Quote == '\'':
		return ""
	case substitution.MatchString(s.Value):
		return notExpanded + "; if that text is meant, put it between single quotes"
	case escape.MatchString(s.Value), s.Quote == '"' && err == nil && unescaped != s.Value:
		return notUnescaped
	case roundedNumber.MatchString(s.Value):
		return "is a number in the form that Helm gives it; quote it in the chart's values, or, if that text is meant, put it between single quotes"
	}
	return ""
}

// rootFiles are MinIO's variables that name a file with half of the root credentials. A later one wins.
var rootFiles = []struct{ name, sets, formerName string }{
	{envAccessKey + "_FILE", envRootUser, envAccessKey},
	{envSecretKey + "_FILE", envRootPass, envSecretKey},
	{envRootUser + "_FILE", envRootUser, envAccessKey},
	{envRootPass + "_FILE", envRootPass, envSecretKey},
}

// addRootFiles reads those files in MinIO's place, because the operator and the
// agents log in too, and all servers must change their credentials together.
func (e Env) addRootFiles(ctx context.Context, files KeyFiles, mounts Mounts) error {
	found := Env{}
	for _, file := range rootFiles {
		path := e.Get(file.name)
		if path == "" {
			continue
		}
		var content string
		if volume, inside := mounts.locate(path); volume != nil {
			read, err := files.readFrom(ctx, volume.VolumeSource, inside, false)
			if err != nil {
				return err
			}
			content = strings.TrimSpace(strings.TrimPrefix(read.Content, "\uFEFF"))
		}
		setting, rival := e[file.name], file.sets
		if e.Get(rival) == "" {
			rival = file.formerName
		}
		switch {
		case e.Get(rival) != "" && e.Get(rival) != content:
			setting.doubt, setting.rival = fmt.Sprintf("has no effect, because %s sets %s; remove one of the two", e[rival].origin, rival), rival
			e[file.name] = setting
		case content == "":
			return e.invalid(file.name, "names a file that is empty, or in no Secret or ConfigMap of spec.additionalVolumeMounts, so Lockstep cannot read it; "+
				"mount it from one, or set "+file.sets+" with valueFrom.secretKeyRef in spec.env")
		case e.Get(rival) == "":
			if err := found.addValue(file.sets, []byte(content), setting.origin+": the file of "+file.name); err != nil {
				return fmt.Errorf("%s: the file of %s: %w", setting.origin, file.name, err)
			}
		}
	}
	maps.Copy(e, found)
	return nil
}

// Vet refuses a credential that cannot be meant. One with which the servers run
// already gets a warning instead: clients use it as it is, so it must not change,
// and it must not hold up other changes. running may be nil.
func (e Env) Vet(running *protocol.Generation) (warnings []string, _ error) {
	for _, name := range e.names() {
		if e[name].doubt == "" || !credentialName.MatchString(name) {
			continue
		}
		refusal := e.invalid(name, e[name].doubt)
		isNew := func(name string) bool { return running.Getenv(name) != e[name].value }
		if running == nil || slices.ContainsFunc([]string{name, e[name].rival}, isNew) {
			return nil, refusal
		}
		warnings = append(warnings, "the servers keep running with a credential that cannot be meant: "+refusal.Error())
	}
	return warnings, nil
}
