package protocol

import "slices"

// Binary is a MinIO server that a pod has seen run.
type Binary struct {
	// Image is the reference that it came from, as the Tenant spells it.
	Image    string
	Checksum string
}

// Binaries lists a pod's servers: its own image's, and those copied out of others.
type Binaries []Binary

// For returns the binary that runs a generation. Once a round has opened, that
// is known by its checksum alone, wherever a tag points now (rule 8).
func (bs Binaries) For(ref Ref) (Binary, bool) {
	i := slices.IndexFunc(bs, func(b Binary) bool { return b.Image == ref.Image && (ref.Binary == "" || b.Checksum == ref.Binary) })
	if i < 0 {
		i = slices.IndexFunc(bs, func(b Binary) bool { return b.Checksum == ref.Binary })
	}
	if i < 0 {
		return Binary{}, false
	}
	return bs[i], true
}

// offer returns the checksum with which this pod would run the pending
// generation, or "". Under the same image it keeps to the committed binary, so
// that a tag which has moved upgrades nothing by accident.
func (n *Node) offer() string {
	pending, committed := n.rec.Pending(), n.rec.Committed
	if pending == nil {
		return ""
	}
	if pending.Binary == "" && committed != nil && committed.Image == pending.Image {
		if b, found := n.server.Binaries.For(*committed); found {
			return b.Checksum
		}
	}
	b, _ := n.server.Binaries.For(*pending)
	return b.Checksum
}
