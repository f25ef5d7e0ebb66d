package guard

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"lockstep.local/lockstep/protocol"
)

// Judge compares edits with what the drives depend on, and keeps that up to date.
type Judge struct {
	Memory  Memory
	Digests *Digests
	// Key makes the consents. It is secret, so that a consent says nothing of the values that it stands for.
	Key []byte
	// Consents is the value of the Tenant's annotation: a list, with commas or spaces.
	Consents string
	// RemoveKES is the older consent to the loss of the key server at OwnKES, the address of spec.kes.
	RemoveKES bool
	OwnKES    string
}

// Loss is what a guard has found.
type Loss struct {
	Guard Name
	// Cause is a sentence without a full stop. It holds no value of a setting.
	Cause string
	// Consent names this change from this state, and no other.
	Consent string
	// Accepted is set if the owner has given that consent.
	Accepted bool
	// Encrypted is set if the loss is of a key.
	Encrypted bool
	// RemovesKES is set if the servers would go from the key server of spec.kes to no source of keys.
	RemovesKES bool
}

// Refused returns the losses to which the owner has not consented.
func Refused(losses []Loss) []Loss {
	return slices.DeleteFunc(slices.Clone(losses), func(l Loss) bool { return l.Accepted })
}

// Settings returns what would be lost if the servers ran with these.
func (j *Judge) Settings(wanted Settings) []Loss {
	if j.Memory.Blank() {
		return nil
	}
	var losses []Loss
	for _, g := range guards {
		settings, known := wanted[g.name]
		if !known {
			continue
		}
		was, is := j.Memory.Settings[g.name], j.Digests.marks(j.Memory, g.name, settings)
		harmful := g.harmful(was.Marks, is)
		if len(harmful) == 0 {
			continue
		}
		loss := j.loss(g.name, sources(harmful)+" would change, so "+g.loss, fmt.Sprint(was.Changes, digests(was.Marks), digests(is)))
		loss.Encrypted = g.encrypts
		loss.RemovesKES = g.name == KeyServer && len(is) == 0 && len(wanted[StaticKey]) == 0 && j.usesOwnKES()
		loss.Accepted = loss.Accepted || (loss.RemovesKES && j.RemoveKES && !j.Memory.RemoveKESUsed)
		losses = append(losses, loss)
	}
	return losses
}

// Learn takes note of settings with which the servers have served.
func (j *Judge) Learn(served Settings) {
	usedOwnKES := j.usesOwnKES()
	entries := map[Name]entry{}
	maps.Copy(entries, j.Memory.Settings)
	for name, settings := range served {
		e, marks := entries[name], j.Digests.marks(j.Memory, name, settings)
		if !slices.Equal(digests(e.Marks), digests(marks)) {
			e.Changes++
		}
		e.Marks = marks
		if e.Changes > 0 {
			entries[name] = e
		}
	}
	j.Memory.Settings = entries
	j.Memory.RemoveKESUsed = j.RemoveKES && (j.Memory.RemoveKESUsed || (usedOwnKES && !j.usesOwnKES()))
}

// Remembers reports whether the drives depend on any setting of that guard.
func (j *Judge) Remembers(name Name) bool { return len(j.Memory.Settings[name].Marks) > 0 }

func (j *Judge) usesOwnKES() bool {
	if !j.Remembers(KeyServer) {
		return false
	}
	own := keyServers(environment{protocol.Content{Env: []protocol.Var{{Name: envKESEndpoint, Value: j.OwnKES}}}})
	return len(anyGone(j.Memory.Settings[KeyServer].Marks, j.Digests.marks(j.Memory, KeyServer, own))) == 0
}

// loss makes the consent for a change, which must describe where it starts and where it ends.
func (j *Judge) loss(name Name, cause, change string) Loss {
	mac := hmac.New(sha256.New, j.Key)
	mac.Write(fmt.Appendf(nil, "lockstep consent %s %s", name, change))
	consent := fmt.Sprintf("%s-%x", name, mac.Sum(nil)[:5])
	return Loss{Guard: name, Cause: cause, Consent: consent, Accepted: j.consentsTo(consent)}
}

func (j *Judge) consentsTo(all ...string) bool {
	given := strings.FieldsFunc(j.Consents, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	return !slices.ContainsFunc(all, func(consent string) bool { return !slices.Contains(given, consent) })
}

func digests(marks []mark) []string { return sorted(marks, func(m mark) string { return m.Digest }) }

func sources(marks []mark) string {
	return strings.Join(sorted(marks, func(m mark) string { return m.Source }), " and ")
}

func sorted(marks []mark, field func(mark) string) []string {
	var values []string
	for _, m := range marks {
		values = append(values, field(m))
	}
	slices.Sort(values)
	return slices.Compact(values)
}
