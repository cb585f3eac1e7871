package throttle

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/testenv"
)

const fiveADay = `default: {group_by: g, bucket_size: 5, duration: 24h}`

func savingRig(t testing.TB, settings string) *rig {
	r := newRig(t, settings)
	must(t, r.Persist(filepath.Join(t.TempDir(), "counts")))
	return r
}

// successor returns a throttle that is built at r's present time.
func (r *rig) successor(settings string) *rig {
	return loadRigAt(r.t, settings, r.elapsed.Load())
}

func (r *rig) restart(settings string) *rig {
	r.Close()
	next := r.successor(settings)
	must(r.t, next.Persist(r.state.file.path))
	return next
}

func (r *rig) saved() []byte {
	data, _ := os.ReadFile(r.state.file.path) // nil before the first save
	return data
}

// loadCopy returns a throttle that finds data in its file, and Persist's error.
func (r *rig) loadCopy(settings string, data []byte) (*rig, error) {
	path := filepath.Join(r.t.TempDir(), "counts")
	write(r.t, path, string(data))
	next := r.successor(settings)
	return next, next.Persist(path)
}

func TestCountsOutliveRestarts(t *testing.T) {
	r := savingRig(t, fiveADay)
	r.expect(3, `{"g":"a"}`, 3)
	r = r.restart(fiveADay)
	r.expect(9, `{"g":"a"}`, 2)
	r = r.restart(fiveADay).restart(fiveADay)
	r.expect(9, `{"g":"a"}`, 0)
	r.expect(9, `{"g":"b"}`, 5)
	info, err := os.Stat(r.state.file.path)
	must(t, err)
	same(t, "mode", info.Mode(), "-rw-------")

	r.advance(24 * time.Hour)
	r = r.restart(fiveADay)
	same(t, "the next day", r.judge(r.dated("a", 9, func(int) time.Time { return r.now() })), "5")
}

func TestCountsOutliveAKill(t *testing.T) {
	r := savingRig(t, fiveADay)
	r.Start()
	for _, body := range []string{`{"g":"a"}`, `{"g":"b"}`} { // a whole file, then an append
		r.expect(9, body, 5)
		testenv.Eventually(t, "a save", func() bool {
			next, err := r.loadCopy(fiveADay, r.saved())
			return err == nil && next.send(1, body) == 0
		})
	}
}

func TestAShortRestartOpensNoPast(t *testing.T) {
	r := savingRig(t, tenASecondByGroup)
	r.keepBusy("other", time.Minute)
	r.advance(5 * time.Second)
	r = r.restart(tenASecondByGroup)
	same(t, "the last minute and the present", r.judge(r.written("new", 5, time.Hour)), "310")
}

func TestASaveCostsInStepWithTheChanges(t *testing.T) {
	r := savingRig(t, fiveADay)
	r.flood(5000, 1, "", func() {})
	must(t, r.save())
	whole := len(r.saved())
	must(t, r.save())
	same(t, "bytes for no change", len(r.saved())-whole, "0")
	r.send(100, `{"g":"7"}`)
	must(t, r.save())
	same(t, "bytes for one group", len(r.saved())-whole, "132")
	for range 10 {
		r.flood(5000, 1, "", func() {})
		must(t, r.save())
		if size := len(r.saved()); size > 4*whole+rewriteSlack {
			t.Fatalf("the file has grown from %d to %d bytes", whole, size)
		}
	}
}

func TestAFailedSaveIsMadeUpFor(t *testing.T) {
	r := savingRig(t, fiveADay)
	r.send(5, `{"g":"a"}`)
	must(t, r.save())
	folder := filepath.Dir(r.state.file.path)
	must(t, os.RemoveAll(folder))
	r.send(5, `{"g":"b"}`)
	if r.save() == nil || len(r.logged("cannot save quota counts")) != 1 {
		t.Errorf("log: %q", r.logged(""))
	}
	must(t, os.Mkdir(folder, 0o700))
	r = r.restart(fiveADay)
	r.expect(1, `{"g":"a"}`, 0)
	r.expect(1, `{"g":"b"}`, 0)
}

func TestTornDamagedAndNewerFiles(t *testing.T) {
	r := savingRig(t, fiveADay)
	r.send(5, `{"g":"a"}`)
	must(t, r.save())
	first := len(r.saved())
	r.send(5, `{"g":"b"}`)
	must(t, r.save())

	for at := first; at < len(r.saved()); at += 5 {
		torn, err := r.loadCopy(fiveADay, r.saved()[:at])
		must(t, err)
		same(t, "log of a torn end", torn.logged(""), "[]")
		torn.expect(1, `{"g":"a"}`, 0)

		data := r.saved()
		data[at] ^= 0x40
		damaged, err := r.loadCopy(fiveADay, data)
		must(t, err)
		same(t, "warnings of damage", len(damaged.logged("damaged")), "1")
		damaged.expect(1, `{"g":"a"}`, 0)
		_, err = os.Stat(damaged.state.file.path + ".damaged")
		must(t, err)
	}

	data := r.saved()
	data[len(fileMagic)]++
	if _, err := r.loadCopy(fiveADay, data); err == nil || !strings.Contains(err.Error(), "a newer sluice wrote it") {
		t.Errorf("a newer file: %v", err)
	}
}

// The file pins the format, and how group keys are made. Never write it anew.
func TestVersion1StillLoads(t *testing.T) {
	const settings = `quotas: [{match_by: {team: shop}, group_by: [g, n], bucket_size: 5, duration: 24h}]`
	data, err := os.ReadFile("testdata/counts-v1")
	must(t, err)
	r, err := newRig(t, settings).loadCopy(settings, data)
	must(t, err)
	r.expect(9, `{"team":"shop","g":"a","n":1}`, 2)
}

func FuzzDecode(f *testing.F) {
	data, err := os.ReadFile("testdata/counts-v1")
	must(f, err)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		s := state{counts: newCounts(0)}
		_ = s.decode(data) // any error is fine
		if groups := s.counts.groups.count; groups*savedGroupSize > len(data) {
			t.Errorf("%d groups from %d bytes", groups, len(data))
		}
	})
}

func TestInheritKeepsCountsThatStillMeanTheSame(t *testing.T) {
	for settings, want := range map[string]int{
		fiveADay: 2,
		`default: {name: other, group_by: "$['g']", bucket_size: 5, duration: 1d, action: reemit, clock: event}`: 2,
		`default: {group_by: g, bucket_size: 8, duration: 24h}`:                                                  5,
		`default: {group_by: g, bucket_size: 2, duration: 24h}`:                                                  0,
		`default: {group_by: g, bucket_size: 5, duration: 1h}`:                                                   5,
		`default: {group_by: h, bucket_size: 5, duration: 24h}`:                                                  5,
		`quotas: [{match_by: {g: a}, group_by: g, bucket_size: 5, duration: 24h}]`:                               5,
	} {
		old := newRig(t, fiveADay)
		old.send(3, `{"g":"a","h":"a"}`)
		r := old.successor(settings)
		r.Inherit(old.Throttle)
		if passed := r.send(9, `{"g":"a","h":"a"}`); passed != want {
			t.Errorf("%s: %d passed, want %d", settings, passed, want)
		}
	}
}

func TestOldAndNewShareOneLimitAndFile(t *testing.T) {
	const settings = `default: {bucket_size: 1000, duration: 24h}`
	old := savingRig(t, settings)
	old.Start()
	var (
		lastChunks sync.WaitGroup
		byOld      int
	)
	lastChunks.Go(func() { byOld = old.send(300, `{}`) })
	r := old.successor(settings)
	r.Inherit(old.Throttle)
	must(t, r.Persist(old.state.file.path))
	r.Start()
	byNew := r.send(300, `{}`)
	lastChunks.Wait()
	old.Close()
	same(t, "passed", byOld+byNew+r.send(300, `{}`), "900")
	r.restart(settings).expect(300, `{}`, 100)
}

// BenchmarkSave reports the cost of saving a full table, and a hundred of its groups.
func BenchmarkSave(b *testing.B) {
	r := savingRig(b, fiveADay)
	r.flood(1_000_000, 1, "", func() {})
	for _, name := range []string{"whole", "changes"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.flood(100, 1, "", func() {})
				r.state.file.rewrite = name == "whole"
				must(b, r.save())
			}
		})
	}
}
