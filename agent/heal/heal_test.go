package heal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"lockstep.local/lockstep/internal/minio"
)

func (e *erasureSet) wantDone(failed bool) {
	e.t.Helper()
	anyFailed := false
	for name := range e.healers {
		said := e.status(name)
		if anyFailed = anyFailed || said.Failed > 0; !said.Done && !slices.Contains(e.oldPods, name) {
			e.t.Fatalf("%s says %+v", name, said)
		}
	}
	if anyFailed != failed {
		e.t.Fatalf("it is %t that objects failed", anyFailed)
	}
}

func TestOnlyWhatWasMissedIsHealed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newErasureSet(t, 4, 1, 2)
		e.write("from before", 1, "", "a-1")
		time.Sleep(time.Hour)
		since := time.Now()
		for i := range 250 {
			e.write(fmt.Sprint("whole-", i), 1, "", "")
		}
		e.write("missed", 1, "", "a-1")
		e.ask(since)
		e.wantDone(false)
		if len(e.holders("missed", 1)) != 4 || slices.ContainsFunc(e.heals, func(h minio.HealTarget) bool { return h.Key != "missed" }) {
			t.Errorf("the object is on %v, after the heals %v", e.holders("missed", 1), e.heals)
		}
		if said := e.status("a-0"); said.Checked != 251 || said.Found[0].Lacking(1) != 0 || said.Found[0].Lost(0b0111) != 251 {
			t.Errorf("the agent says %+v", said)
		}
	})
}

// Each heal takes the key's lock, for which its clients then wait.
func TestOneAgentHealsEachObjectAndAllShareTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const objects = 64
		e := newErasureSet(t, 16, 1, 4)
		// One agent alone would not be done in the time that ask gives.
		e.healTime = 20 * time.Second
		for i := range objects {
			e.write(fmt.Sprint("missed-", i), 1, "", "a-1")
		}
		e.ask(time.Time{})
		if e.wantDone(false); len(e.files[1]) != objects || len(e.heals) != objects {
			t.Errorf("the drive has %d of %d objects, after %d heals", len(e.files[1]), objects, len(e.heals))
		}
	})
}

// Pods go away in turn, and clients write and tag meanwhile.
func TestEveryDriveEndsWithWhatWasAcknowledged(t *testing.T) {
	for seed := range uint64(24) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			layout := [][3]int{{4, 1, 2}, {3, 1, 1}, {4, 4, 4}}[seed%3]
			e := newErasureSet(t, layout[0], layout[1], layout[2])
			acknowledged := map[string]map[byte]string{}
			for _, away := range e.pools.Members() {
				since := time.Now()
				for n := range 20 {
					key, version := []string{"a", "b c", "b/é"}[random.IntN(3)]+fmt.Sprint(random.IntN(3)), byte(random.IntN(3))
					if acknowledged[key] == nil {
						acknowledged[key] = map[byte]string{}
					}
					acknowledged[key][version] = fmt.Sprint(away, n)
					e.write(key, version, acknowledged[key][version], away)
				}
				e.ask(since)
				e.wantDone(false)
				for key, versions := range acknowledged {
					for version, tags := range versions {
						for position, files := range e.files {
							if files[key] == nil || files[key].tags[version] != tags {
								t.Fatalf("seed %d: after %s, drive %d has %+v of %s, not %s", seed, away, position, files[key], key, tags)
							}
						}
					}
				}
			}
		})
	}
}

func TestTagsAreRepairedBesideOldPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newErasureSet(t, 4, 1, 2, "a-1", "a-2")
		e.write("key", 1, "old", "")
		e.write("key", 1, "new", "a-0")
		e.ask(time.Time{})
		if e.wantDone(false); e.reads("key", 1) != "new" {
			t.Error("a client gets the former tags")
		}
	})
}

func TestACopyThatIsNeededStays(t *testing.T) {
	for away, fails := range map[string]bool{"a-0": true, "a-1": false} {
		synctest.Test(t, func(t *testing.T) {
			e := newErasureSet(t, 4, 4, 2)
			e.write("key", 1, "old", "")
			e.write("key", 1, "new", away)
			e.ask(time.Time{})
			if e.wantDone(fails); len(e.holders("key", 1)) != 16 {
				t.Errorf("the object is on %v", e.holders("key", 1))
			}
		})
	}
}

func TestWhatIsLeftOfADeletedObjectIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newErasureSet(t, 4, 1, 2)
		e.put(0, "deleted", 1, "")
		e.write("key", 1, "", "")
		e.put(0, "key", 2, "a version that was deleted")
		e.ask(time.Time{})
		if e.wantDone(false); len(e.holders("deleted", 1)) > 1 || len(e.holders("key", 2)) > 0 || len(e.holders("key", 1)) != 4 {
			t.Errorf("the drives hold %v", e.files)
		}
	})
}

func TestAPeerThatDoesNotAnswerIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newErasureSet(t, 3, 1, 1)
		e.write("key", 1, "", "a-2")
		e.cut = "a-2"
		e.ask(time.Time{})
		if said := e.status("a-0"); said.Done || !strings.Contains(said.Problem, "pod a-2: its agent does not answer") {
			t.Errorf("the agent says %+v", said)
		}
		e.mu.Lock()
		e.cut = ""
		e.mu.Unlock()
		time.Sleep(time.Minute)
		if e.wantDone(false); len(e.holders("key", 1)) != 3 {
			t.Errorf("the object is on %v", e.holders("key", 1))
		}
	})
}

// The sender repeats a question that takes long, and each repeat would make a slow drive slower still.
func TestASlowDriveIsReadOnceForEachQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newErasureSet(t, 3, 1, 1)
		e.write("key", 1, "", "")
		e.readTime = driveTimeout - time.Second
		e.ask(time.Time{})
		if e.wantDone(false); e.asked != 3*3 {
			t.Errorf("3 agents have asked about 3 drives, which were read %d times", e.asked)
		}
	})
}

func TestAStartOfMinIOVoidsTheAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newErasureSet(t, 3, 1, 1)
		e.ask(time.Time{})
		before := e.status("a-0")
		e.healers["a-0"].Started(Server{})
		synctest.Wait()
		if after := e.status("a-0"); !before.Done || after.Done || after.Start == before.Start {
			t.Errorf("the agent said %+v, and says %+v", before, after)
		}
	})
}

func TestAFolderWithManyMissedObjectsIsHealedWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newErasureSet(t, 3, 1, 1)
		for i := range 3 * folderAfter {
			e.write(fmt.Sprint("folder/", i), 1, "", "a-2")
		}
		e.ask(time.Time{})
		if e.wantDone(false); len(e.files[2]) != 3*folderAfter || !slices.Contains(e.heals, minio.HealTarget{Bucket: "b", Key: "folder/"}) {
			t.Errorf("%d objects after %d heals", len(e.files[2]), len(e.heals))
		}
	})
}

func TestAGarbledCopyIsWrongUnlessAllAreSo(t *testing.T) {
	sound := digest{Exact: "x", Versions: map[string]string{"null": ""}, Needed: 2, Large: true}
	garbled := sound
	garbled.Garbled = true
	one := copies{on: []digest{sound, garbled, sound, sound}}
	if v := one.judge(4); one.identical() || v.readsRight() || !v.rebuildable() || !slices.Equal(v.wrong, []bool{false, true, false, false}) {
		t.Errorf("with one garbled copy: %+v", v)
	}
	if old := (copies{on: []digest{garbled, garbled, garbled, garbled}}); !old.identical() || old.judge(4).right != 4 {
		t.Errorf("an object of 2021: %+v", old.judge(4))
	}
}

func TestOnlyWhatWasMissedIsHealedBesideOldPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newErasureSet(t, 4, 1, 2, "a-0")
		for i := range 30 {
			e.write(fmt.Sprint("whole-", i), 1, "", "")
		}
		e.write("missed", 1, "", "a-1")
		e.ask(time.Time{})
		e.wantDone(false)
		if len(e.holders("missed", 1)) != 4 || slices.ContainsFunc(e.heals, func(h minio.HealTarget) bool { return h.Key != "missed" }) {
			t.Errorf("the object is on %v, after the heals %v", e.holders("missed", 1), e.heals)
		}
	})
}

func TestACopyWithoutAllItsPartsIsLacking(t *testing.T) {
	whole := digest{Exact: "same", Needed: 2, Versions: map[string]string{"1": ""}}
	short := whole
	short.Short = true
	some, all := copies{on: []digest{whole, short, whole}}, copies{on: []digest{short, short, short}}
	if got := some.judge(3).lacking; some.identical() || !slices.Equal(got, []bool{false, true, false}) {
		t.Errorf("identical: %t; lacking: %v", some.identical(), got)
	}
	// Each may lack another part, so MinIO is asked, but none can be set aside.
	if all.identical() || all.judge(3).right != 3 {
		t.Errorf("identical: %t; %+v", all.identical(), all.judge(3))
	}
}
