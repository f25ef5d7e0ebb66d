package guard

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
)

// Annotation is on every PVC of a tenant, and holds a Memory as JSON. It is
// there, and not in the record, so that it outlives the record and the Tenant.
const Annotation = "lockstep/data"

const (
	memoryVersion = 1
	// Rounds is the cost of a digest in a new Memory.
	Rounds = 100_000
	// mostRounds keeps an edited annotation from occupying the operator.
	mostRounds = 1_000_000
	digestSize = 6
)

// ErrUnreadable says that an annotation is damaged, or from a later release.
var ErrUnreadable = errors.New("damaged or from a later release")

// Memory is what a tenant's drives depend on. It holds no value of a setting.
type Memory struct {
	Version int `json:"version"`
	// Revision rises with each change. The PVCs are written one by one, and the highest counts.
	Revision int `json:"revision"`
	// Salt and Rounds are those of PBKDF2, which makes the digests.
	Salt   string `json:"salt"`
	Rounds int    `json:"rounds"`

	Settings map[Name]entry `json:"settings,omitempty"`
	// RemoveKESUsed is set while lockstep/remove-kes is left over from an earlier removal.
	RemoveKESUsed bool `json:"removeKESUsed,omitempty"`

	// Newest is the newest release that has run, or since the owner last gave up what a newer one wrote.
	Newest string `json:"newest,omitempty"`
	// Downgrades counts those consents, so that none serves twice.
	Downgrades int `json:"downgrades,omitempty"`
	// Ran lists the last few servers, the latest first.
	Ran []Server `json:"ran,omitempty"`
	// Proposed is stored before another image is proposed, since agents may start
	// it while the operator is down. ProposedIn is the UID of that record.
	Proposed   Server `json:"proposed,omitzero"`
	ProposedIn string `json:"proposedIn,omitempty"`
}

// entry is what is remembered for one guard.
type entry struct {
	Marks []mark `json:"marks,omitempty"`
	// Changes counts how often Marks has changed, so that no consent serves twice.
	Changes int `json:"changes,omitempty"`
}

// mark stands for a Setting.
type mark struct {
	Source string `json:"source"`
	Digest string `json:"digest"`
}

func (m mark) same(other mark) bool { return m.Digest == other.Digest }

// NewMemory is that of drives of which nothing is known. The salt must be unique to the tenant.
func NewMemory(salt string, rounds int) Memory {
	return Memory{Version: memoryVersion, Salt: salt, Rounds: rounds}
}

// Decode reads the annotation of one PVC.
func Decode(text string) (Memory, error) {
	var m Memory
	err := json.Unmarshal([]byte(text), &m)
	if err != nil || m.Version != memoryVersion || m.Rounds < 1 || m.Rounds > mostRounds {
		return Memory{}, ErrUnreadable
	}
	return m, nil
}

// Encode returns the annotation. Equal memories give equal text.
func (m Memory) Encode() string {
	text, _ := json.Marshal(m) // Strings and numbers always encode.
	return string(text)
}

// Blank reports whether MinIO is not known to have run on the drives.
func (m Memory) Blank() bool { return len(m.Settings) == 0 }

// Digests saves a tenant's passes from working out the same digests again. Its zero value is ready for use.
type Digests struct{ known map[digestInput]string }

type digestInput struct {
	salt, value string
	rounds      int
}

// mostDigests is far more than one pass needs.
const mostDigests = 256

func (d *Digests) of(in digestInput) string {
	if digest, found := d.known[in]; found {
		return digest
	}
	if d.known == nil || len(d.known) >= mostDigests {
		d.known = map[digestInput]string{}
	}
	// Key fails only on a salt or a result that is too short for FIPS mode, which these are not.
	salt := sha256.Sum256([]byte(in.salt))
	key, _ := pbkdf2.Key(sha256.New, in.value, salt[:], in.rounds, sha256.Size)
	d.known[in] = hex.EncodeToString(key[:digestSize])
	return d.known[in]
}

func (d *Digests) marks(m Memory, name Name, settings []Setting) []mark {
	var marks []mark
	for _, s := range settings {
		next := mark{s.Source, d.of(digestInput{m.Salt + " " + string(name), s.Value, m.Rounds})}
		if !slices.ContainsFunc(marks, next.same) {
			marks = append(marks, next)
		}
	}
	return marks
}
