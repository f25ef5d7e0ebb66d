//go:build integration && long

package integration

import (
	"fmt"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// changeKind is what BenchmarkPause does to a tenant, again and again.
type changeKind struct {
	name   string
	shapes []pauseShape
	mix    load.Mix
	// edits returns those of one turn, after which the tenant has its shape again.
	edits func(*lab.Tenant) []timedEdit
}

// timedEdit costs one restart, and returns once the servers serve again.
type timedEdit struct {
	name string
	make func()
}

var everyShape = []pauseShape{{4, false}, {4, true}, {8, false}, {8, true}}

var configChanges = changeKind{"configuration", everyShape, brief, func(tn *lab.Tenant) []timedEdit {
	return []timedEdit{{"configuration", func() {
		c := configChange(tn)
		tn.Change(c.edit)
		lab.Must(tn.T, c.inEffect())
	}}}
}}

// The image goes back and forth between two. A pause keeps out the roll, which would only take time.
var imageChanges = changeKind{"image", everyShape, brief, func(tn *lab.Tenant) []timedEdit {
	// Bytes at its end make it another binary, which the pods must fetch.
	next := lab.LoadImage(tn.T, "lab.local/rebuilt:"+tn.Namespace, append(lab.MinIORelease(tn.T, lab.MinIO2025January), "rebuilt"...))
	return []timedEdit{{"image", func() {
		image := next
		tn.Edit(func(t *v2.Tenant) {
			t.Spec.Image, next = image, tn.Record().Committed.Image
			delete(t.Annotations, v2.PausedAnnotation)
		})
		lab.Eventually(tn.T, "the image is committed", func() error { return lab.Equal("image", tn.Record().Committed.Image, image) })
		tn.Annotate(v2.PausedAnnotation, "true")
		lab.Eventually(tn.T, "the image is verified", func() error { return lab.Equal("image", tn.Record().Verified.Image, image) })
	}}}
}}

// A pool of 4 servers joins a tenant of 4, and leaves again.
var poolChanges = changeKind{"pools", everyShape[:2], load.Mix{Buckets: drainable.Buckets, Brief: true}, func(tn *lab.Tenant) []timedEdit {
	allowDrain(tn)
	turn := 0
	return []timedEdit{
		{"added", func() {
			turn++
			tn.Change(func() { appendPools(tn, lab.Pool(fmt.Sprint("p", turn), 4, 1)) })
		}},
		{"removed", func() {
			pool := fmt.Sprint("p", turn)
			setDecommission(tn, pool, true)
			lab.Within(tn.T, 3*lab.Patience, "the pool is removed", func() error { return statefulSetGone(tn, pool) })
			waitPoolGone(tn, pool)
		}},
	}
}}
