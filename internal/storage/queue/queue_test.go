package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/internal/storage/disk"
	"sluice/internal/testenv"
	"sluice/internal/testenv/property"
)

var background = context.Background()

// In these tests a record is a line with a number.
func frameOf(partition string, numbers []int) Frame {
	var data []byte
	for _, n := range numbers {
		data = fmt.Appendf(data, "%d %s\n", n, strings.Repeat("x", n%50))
	}
	return Frame{Partition: partition, Records: len(numbers), Data: append(GetBuffer(len(data)), data...)}
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func numbersIn(t failer, q *Queue, entries ...*Entry) (numbers []int) {
	t.Helper()
	for _, e := range entries {
		data, err := q.Read(e)
		must(t, err)
		for line := range strings.Lines(string(data)) {
			n, err := strconv.Atoi(strings.Fields(line)[0])
			must(t, err)
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func open(t failer, options Options) *Queue {
	t.Helper()
	if options.Memory == nil {
		options.Memory = NewBudget(1 << 30)
	}
	if options.Limit == 0 {
		options.Limit = 1 << 30
	}
	q, err := Open(options)
	must(t, err)
	return q
}

func load(t failer, options Options) *Queue {
	t.Helper()
	q := open(t, options)
	_, err := q.Load(background)
	must(t, err)
	return q
}

// crash leaves the files as kill -9 would.
func (q *Queue) crash() {
	if q.log.file != nil {
		q.log.file.Close()
	}
	q.log.lock.Close()
}

// age makes the entries old enough for Tidy.
func (q *Queue) age() {
	for _, p := range q.partitions {
		for _, e := range p.entries {
			e.queuedAt -= int64(time.Minute)
		}
	}
}

func (q *Queue) push(chunk uint64, partition string, numbers ...int) {
	q.Publish(q.Append(chunk, []Frame{frameOf(partition, numbers)}), 0)
}

// drain returns what a partition holds, and sets aside what cannot be read.
func drain(t failer, q *Queue, partition string) (numbers []int) {
	t.Helper()
	for entries := q.Take(partition, 0); entries != nil; entries = q.Take(partition, 0) {
		if _, err := q.Read(entries[0]); errors.Is(err, ErrDamaged) {
			q.SetAside(entries[0], err)
			continue
		}
		numbers = append(numbers, numbersIn(t, q, entries...)...)
		q.Remove(entries)
	}
	return numbers
}

func span(from, to int) (numbers []int) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func TestAgainstAModel(t *testing.T) {
	for _, kind := range []string{"memory", "disk"} {
		t.Run(kind, func(t *testing.T) {
			root := t.TempDir()
			property.Check(t, func(t *rapid.T) { runModel(t, kind, root) })
		})
	}
}

func runModel(t *rapid.T, kind, root string) {
	aborted := map[uint64]bool{}
	options := Options{
		Limit: 64 << 10, Aborted: func(chunk uint64) bool { return aborted[chunk] },
		Memory:   NewBudget(rapid.SampledFrom([]int64{0, 1 << 30}).Draw(t, "memory")),
		OnDamage: func(cause error, _ int) { t.Fatalf("%v", cause) }, OnError: func(cause error) { t.Fatalf("%v", cause) },
	}
	if kind == "disk" {
		options.Dir = filepath.Join(root, "queue")
		defer os.RemoveAll(options.Dir)
	}
	q := load(t, options)
	model := map[string][]int{}
	var chunk uint64
	next := 0
	partition := rapid.SampledFrom([]string{"", "a", "b"})
	fresh := func(t *rapid.T) []int {
		count := rapid.IntRange(1, 40).Draw(t, "records")
		next += count
		return span(next-count, next)
	}
	take := func(t *rapid.T) (string, []*Entry, []int) {
		name := partition.Draw(t, "partition")
		entries := q.Take(name, rapid.Int64Range(0, 4000).Draw(t, "size"))
		got := numbersIn(t, q, entries...)
		if len(got) > len(model[name]) || !slices.Equal(got, model[name][:len(got)]) || len(got) == 0 && len(model[name]) > 0 {
			t.Fatalf("took %v of %v", got, model[name])
		}
		return name, entries, got
	}
	restart := func(t *rapid.T) {
		old := q
		options.Memory = NewBudget(options.Memory.Limit())
		q = open(t, options)
		if kind == "memory" {
			q.Adopt(old)
		}
		// Frames that come while the backlog is being read go behind it.
		chunk++
		numbers := fresh(t)
		q.push(chunk, "a", numbers...)
		model["a"] = append(model["a"], numbers...)
		_, err := q.Load(background)
		must(t, err)
	}
	t.Repeat(map[string]func(*rapid.T){
		"append": func(t *rapid.T) {
			for range rapid.SampledFrom([]int{1, 1, 20}).Draw(t, "chunks") {
				chunk++
				name, numbers := partition.Draw(t, "partition"), fresh(t)
				q.push(chunk, name, numbers...)
				model[name] = append(model[name], numbers...)
			}
		},
		"deliver": func(t *rapid.T) {
			name, entries, got := take(t)
			q.Remove(entries)
			model[name] = model[name][len(got):]
		},
		"fail": func(t *rapid.T) {
			_, entries, _ := take(t)
			q.Return(entries)
		},
		"deliver some": func(t *rapid.T) {
			name, entries, _ := take(t)
			if len(entries) == 0 || entries[0].Records == 1 {
				q.Return(entries)
				return
			}
			rest := numbersIn(t, q, entries[0])[1:]
			q.Return(append(q.Replace(entries[0], []Frame{frameOf(name, rest)}), entries[1:]...))
			model[name] = model[name][1:]
		},
		"drop the oldest": func(*rapid.T) {
			if oldest := q.TakeOldest(); oldest != nil {
				records := oldest.Records
				q.Remove([]*Entry{oldest})
				names := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(name string) bool { return len(model[name]) == 0 })
				// A frame that was joined or cut keeps the age of its first record, so any partition that shrank will do.
				for _, name := range names {
					if left := q.partitions[name]; left == nil || numbersIn(t, q, left.entries[0])[0] != model[name][0] {
						model[name] = model[name][records:]
					}
				}
			}
		},
		"tidy": func(*rapid.T) {
			q.age()
			q.Tidy()
		},
		"stop": func(t *rapid.T) {
			q.Close()
			restart(t)
		},
		"crash": func(t *rapid.T) {
			if kind == "memory" {
				t.Skip()
			}
			take(t)
			chunk++
			aborted[chunk] = true
			q.Append(chunk, []Frame{frameOf("b", fresh(t))})
			q.crash()
			restart(t)
		},
		"": func(t *rapid.T) {
			total := 0
			for _, numbers := range model {
				total += len(numbers)
			}
			if stats := q.Stats(); stats.Records != total || q.Empty() != (total == 0) || stats.Oldest.IsZero() != (total == 0) {
				t.Fatalf("%+v, want %d records", stats, total)
			}
		},
	})
	for name, want := range model {
		if got := drain(t, q, name); !slices.Equal(got, want) {
			t.Fatalf("%q holds %v, want %v", name, got, want)
		}
	}
	if used, size := options.Memory.Used(), q.Stats().Bytes; used != 0 || size != 0 {
		t.Fatalf("an empty queue uses %d bytes of memory, and holds %d", used, size)
	}
	q.Close()
	if kind == "disk" && StoredBytes(options.Dir) != 0 {
		t.Fatalf("an empty queue leaves %d bytes", StoredBytes(options.Dir))
	}
}

// stored returns a closed queue of three frames in one segment, the segment's bytes, and where each frame ends.
func stored(t testing.TB) (dir, path string, content []byte, ends []int) {
	dir = t.TempDir()
	q := load(t, Options{Dir: dir})
	for i := range 3 {
		q.push(uint64(i), "p", span(10*i, 10*i+10)...)
		ends = append(ends, int(q.log.active.size))
	}
	path = q.log.active.path(framesSuffix)
	q.Close()
	content, err := os.ReadFile(path)
	must(t, err)
	return dir, path, content, ends
}

// reopen returns what a queue with that segment gives, and the number of frames that it set aside.
func reopen(t testing.TB, dir, path string, content []byte) (numbers []int, damaged int) {
	must(t, os.RemoveAll(filepath.Join(dir, DamagedFolder)))
	must(t, os.WriteFile(path, content, 0o600))
	q := load(t, Options{Dir: dir, OnDamage: func(error, int) { damaged++ }})
	defer q.Close()
	return drain(t, q, "p"), damaged
}

func TestATornEndCostsNoWholeFrame(t *testing.T) {
	dir, path, content, ends := stored(t)
	for length := range len(content) + 1 {
		whole, _ := slices.BinarySearch(ends, length+1)
		if got, damaged := reopen(t, dir, path, content[:length]); !slices.Equal(got, span(0, 10*whole)) || damaged > 0 {
			t.Fatalf("cut at %d of %v: got %v and %d damaged", length, ends, got, damaged)
		}
	}
	if got, damaged := reopen(t, dir, path, append(content, make([]byte, 5000)...)); len(got) != 30 || damaged > 0 {
		t.Errorf("with zeros at the end: got %v and %d damaged", got, damaged)
	}
}

func TestDamageCostsItsFrameOnlyWhichIsKept(t *testing.T) {
	testenv.Slow(t)
	dir, path, content, ends := stored(t)
	for at := range content {
		spoilt := bytes.Clone(content)
		spoilt[at] ^= 0x10
		frame, _ := slices.BinarySearch(ends, at+1)
		got, damaged := reopen(t, dir, path, spoilt)
		if want := slices.Delete(span(0, 30), 10*frame, 10*frame+10); !slices.Equal(got, want) || damaged != 1 {
			t.Fatalf("damage at %d of %v: got %v and %d damaged", at, ends, got, damaged)
		}
		kept, _ := filepath.Glob(filepath.Join(dir, DamagedFolder, "*"))
		aside, err := os.ReadFile(kept[0])
		if want := spoilt[append([]int{0}, ends...)[frame]:ends[frame]]; err != nil || !bytes.Equal(aside, want) {
			t.Fatalf("damage at %d: kept %d bytes, want %d; %v", at, len(aside), len(want), err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	dir, path, content, _ := stored(f)
	f.Add(uint16(0), []byte(nil), []byte(nil))
	f.Add(uint16(70), []byte(magic+"\x00\x00\xff\xff\xff\xff"), []byte("\x00\x00\x00\x00\x01\x02\x03\x04\x05"))
	f.Fuzz(func(t *testing.T, at uint16, patch, acks []byte) {
		spoilt := append(bytes.Clone(content), make([]byte, len(patch))...)
		copy(spoilt[int(at)%len(content):], patch)
		must(t, os.WriteFile(strings.TrimSuffix(path, framesSuffix)+acksSuffix, acks, 0o600))
		got, _ := reopen(t, dir, path, spoilt)
		if len(got)%10 != 0 || !slices.IsSorted(got) || len(got) > 0 && got[len(got)-1] >= 30 {
			t.Errorf("got %v", got)
		}
	})
}

// A crash between the two steps of a replacement finds both frames on the disk.
func TestAReplacedFrameDoesNotComeBack(t *testing.T) {
	dir := t.TempDir()
	q := load(t, Options{Dir: dir})
	q.push(1, "p", 1, 2, 3)
	acks := q.log.active.path(acksSuffix)
	q.Replace(q.Take("p", 0)[0], []Frame{frameOf("p", []int{3}), frameOf("other", []int{2})})
	q.crash()
	must(t, os.Remove(acks))
	q = load(t, Options{Dir: dir})
	defer q.Close()
	if got := fmt.Sprint(drain(t, q, "p"), drain(t, q, "other")); got != "[3] [2]" {
		t.Errorf("got %s", got)
	}
}

func noise(random *rand.ChaCha8, partition string, size int) []Frame {
	data := make([]byte, size)
	_, _ = random.Read(data)
	return []Frame{{Partition: partition, Records: 1, Data: data}}
}

func TestAStuckPartitionDoesNotFillTheDiskWithOthersRecords(t *testing.T) {
	const limit = 1 << 20
	dir, random := t.TempDir(), rand.NewChaCha8([32]byte{})
	q := load(t, Options{Dir: dir, Limit: limit})
	defer q.Close()
	for i := range 1000 {
		q.push(uint64(i), "stuck", i)
		q.Publish(q.Append(uint64(i), noise(random, "healthy", 5000)), 0)
		q.Remove(q.Take("healthy", 0))
		if i%20 == 0 {
			q.age()
			q.Tidy()
		}
		if err := q.Full(); err != nil {
			t.Fatalf("after %d chunks: %v", i, err)
		}
	}
	if got := drain(t, q, "stuck"); !slices.Equal(got, span(0, 1000)) {
		t.Errorf("got %v", got)
	}
}

func TestTheLimitsAreKept(t *testing.T) {
	const limit, frame = 1 << 20, 10_000
	for name, options := range map[string]Options{
		"queue_limit": {Dir: t.TempDir(), Limit: limit},
		"hold_limit":  {Memory: NewBudget(limit)},
	} {
		q, random := load(t, options), rand.NewChaCha8([32]byte{})
		for chunk := uint64(0); q.Full() == nil; chunk++ {
			q.Publish(q.Append(chunk, noise(random, "p", frame)), 0)
		}
		used := q.options.Memory.Used()
		if options.Dir != "" {
			used = StoredBytes(options.Dir)
		}
		if used > limit || used < limit*7/10 || !strings.Contains(q.Full().Error(), name) {
			t.Errorf("%s: full at %d bytes: %v", name, used, q.Full())
		}
		q.Close()
	}
}

func TestSmallFramesAreJoined(t *testing.T) {
	q := load(t, Options{Dir: t.TempDir()})
	defer q.Close()
	for i := range 2000 {
		q.push(uint64(i), "p", i)
	}
	q.age()
	for range 100 {
		q.Tidy()
	}
	if entries := len(q.partitions["p"].entries); entries > crowded || !slices.Equal(drain(t, q, "p"), span(0, 2000)) {
		t.Errorf("%d entries are left, or records are missing", entries)
	}
}

func TestFramesThatTheDiskRefusesStayInMemoryUntilItWorks(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "queue")
	q := load(t, Options{Dir: dir})
	must(t, os.Rename(dir, dir+".away"))
	q.push(1, "p", 1)
	if q.Saved() || q.Full() == nil {
		t.Error("a frame that is not on the disk counts as saved")
	}
	must(t, os.Rename(dir+".away", dir))
	q.Tidy()
	if !q.Saved() || q.Full() != nil {
		t.Errorf("it is not saved once the disk works: %v", q.Full())
	}
	q.crash()
	q = load(t, Options{Dir: dir})
	defer q.Close()
	if got := drain(t, q, "p"); !slices.Equal(got, []int{1}) {
		t.Errorf("got %v", got)
	}
}

func TestAFolderInUseOrFromANewerVersionIsRefused(t *testing.T) {
	dir := t.TempDir()
	q := load(t, Options{Dir: dir})
	if _, err := Open(Options{Dir: dir}); !errors.Is(err, disk.ErrLocked) {
		t.Errorf("a second opening gave %v", err)
	}
	q.Close()
	must(t, os.WriteFile(filepath.Join(dir, disk.VersionFile), []byte("2\n"), 0o600))
	if _, err := Open(Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "newer sluice") {
		t.Errorf("a newer version gave %v", err)
	}
}

// The bytes are those of format version 1, on every architecture.
func TestTheStoredFormOfAFrame(t *testing.T) {
	e := newEntry(Frame{Partition: "p", Records: 2, Data: []byte("1 \n2 \n")}, position{7, 1}, 1e18)
	e.compress()
	got := fmt.Sprintf("%x", append(appendHead(nil, e, location{5, 0}, []location{{4, 9}}), e.packed...))
	const want = "ff534c518b75bc56b36ef85bed525534080000000600000002000000010000000700000000000000000064a7b3b6e00d" +
		"010000000100000070040000000000000009000000061431200a32200a"
	if got != want {
		t.Errorf("got %s", got)
	}
}
