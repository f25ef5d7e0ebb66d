package sim

import (
	"slices"
	"strconv"

	"lockstep.local/lockstep/protocol"
)

const firstImage = "image1"

// editImage asks for another image, which at times is a new tag of the same binary.
func (w *world) editImage(f flaw) {
	was := w.spec.image
	w.edit(f)
	w.spec.image = "image" + strconv.Itoa(len(w.registry)+1)
	w.registry[w.spec.image] = "binary" + strconv.Itoa(w.serial())
	if w.oneIn(4) {
		w.registry[w.spec.image] = w.registry[was]
	}
}

func (w *world) pull(image string) protocol.Binary {
	return protocol.Binary{Image: image, Checksum: w.registry[image]}
}

func (p *pod) hasImage(image string) bool {
	return slices.ContainsFunc(p.binaries, func(b protocol.Binary) bool { return b.Image == image })
}

func (p *pod) hasBinary(checksum string) bool {
	return slices.ContainsFunc(p.binaries, func(b protocol.Binary) bool { return b.Checksum == checksum })
}

// canRun is the agent's check of the binary.
func (p *pod) canRun(target protocol.Ref) bool {
	if target.Binary == "" {
		return p.hasImage(target.Image)
	}
	return p.hasBinary(target.Binary)
}

// export is an ephemeral container that copies the binary out of an image.
func (p *pod) export(image string) {
	p.later(p.w.rest(p.slowPull)+p.w.between(500*ms, 3*sec), func() {
		p.w.logf(p.name, "has the binary of %s", image)
		p.binaries = append(slices.Clone(p.binaries), p.w.pull(image))
		if p.launcher != nil {
			p.launcher.report()
		}
	})
}

// deliverImages gives new pods the committed image, and every running pod the
// binaries of the committed and the proposed one (rule 8).
func (o *operator) deliverImages(rec protocol.Record) bool {
	if rec.Committed != nil && rec.Committed.Image != o.template {
		o.write(func() { o.template = rec.Committed.Image }, o.reconcile)
		return true
	}
	for _, ref := range []*protocol.Ref{rec.Committed, rec.Proposed} {
		lacks := func(p *pod) bool {
			return p.phase == running && !p.hasImage(ref.Image) && !slices.Contains(p.exports, ref.Image)
		}
		if ref == nil || !slices.ContainsFunc(o.w.pods, lacks) {
			continue
		}
		o.write(func() {
			for _, p := range o.w.pods {
				if lacks(p) {
					p.exports = append(p.exports, ref.Image)
					p.export(ref.Image)
				}
			}
		}, o.reconcile)
		return true
	}
	return false
}

// moveImageTag points a tag at another binary, and replaces p or every pod.
func (w *world) moveImageTag(p *pod) {
	w.registry[w.spec.image] = "binary" + strconv.Itoa(w.serial())
	all := w.oneIn(2)
	for _, other := range w.pods {
		if all || other == p {
			other.evict()
		}
	}
}

// pinImages is a person's cure for a moved tag: the committed image gets its
// binary back, and pods that pulled anything else are replaced.
func (w *world) pinImages(committed *protocol.Ref) {
	if committed != nil {
		w.registry[committed.Image] = committed.Binary
	}
	for _, p := range w.pods {
		if p.phase == running && slices.ContainsFunc(p.binaries, func(b protocol.Binary) bool { return b != w.pull(b.Image) }) {
			p.evict()
		}
	}
}
