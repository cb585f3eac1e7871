package record_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv/property"
)

func TestInterleavedContainersOfAPodShareTheirMetadata(t *testing.T) {
	const containers = 3
	var bodies []string
	for i := range 4 * containers {
		bodies = append(bodies, fmt.Sprintf(`{"kubernetes":{"pod_name":%q,"container_name":"c%d"}}`, strings.Repeat("p", 200), i%containers))
	}
	records := recordtest.Records(t, bodies...)
	metadata, container := record.KeyPath("kubernetes"), record.KeyPath("kubernetes", "container_name")
	for i, r := range records {
		if &r.Get(metadata)[0] != &records[i%containers].Get(metadata)[0] {
			t.Errorf("record %d does not share its container's metadata", i)
		}
		if got, want := string(r.Get(container).AsText()), fmt.Sprint("c", i%containers); got != want {
			t.Errorf("record %d is of %s, want %s", i, got, want)
		}
	}
}

// sharingRecords draws runs of records that share large maps, under keys and in places that vary.
func sharingRecords(t *testing.T, rt *rapid.T) []*record.Record {
	padding := strings.Repeat("x", record.SmallestShared)
	maps := rapid.SampledFrom([]string{`"pod_name":"a","labels":{"app":"x"}`, `"pod_name":"b"`, `"pod_name":null`, `"labels":{}`})
	pair := rapid.Custom(func(rt *rapid.T) string {
		key := rapid.SampledFrom([]string{"kubernetes", "kubernetes", "other", "kubernetes.pod_name", "kubernetes.labels", "$TAG"}).Draw(rt, "key")
		if rapid.IntRange(0, 2).Draw(rt, "kind") == 0 {
			return fmt.Sprintf(`%q:%d`, key, rapid.IntRange(0, 9).Draw(rt, "number"))
		}
		return fmt.Sprintf(`%q:{%s,"app":"y","padding":%q}`, key, maps.Draw(rt, "map"), padding)
	})
	var bodies, pairs []string
	for range rapid.IntRange(1, 12).Draw(rt, "records") {
		// A record differs from the one before in one pair at most.
		if place := rapid.IntRange(0, 4).Draw(rt, "place"); place < len(pairs) {
			pairs[place] = pair.Draw(rt, "pair")
		} else if len(pairs) < 3 {
			pairs = append(pairs, pair.Draw(rt, "pair"))
		}
		bodies = append(bodies, "{"+strings.Join(pairs, ",")+"}")
	}
	records := recordtest.Tagged(t, rapid.SampledFrom([]string{"app", containerTag}).Draw(rt, "tag"), bodies...)
	for _, r := range records {
		switch rapid.IntRange(0, 9).Draw(rt, "edit") {
		case 0:
			r.Set(record.KeyPath("kubernetes", "pod_name"), r.Batch().NewInt(int64(r.Index)))
		case 1:
			r.Delete(record.KeyPath("kubernetes"))
		case 2:
			metadata := r.Get(record.KeyPath("other"))
			r.Delete(record.KeyPath("kubernetes"))
			r.Root().AddAll([]record.Field{{Key: []byte("kubernetes"), Value: metadata}})
		}
	}
	return records
}

func drawPaths(t *testing.T, rt *rapid.T) (paths []record.Path) {
	spellings := []string{"kubernetes.pod_name", "$kubernetes['pod_name']", "kubernetes.labels.app", "kubernetes.app", "other.app", "kubernetes", "$TAG"}
	for _, text := range rapid.SliceOfN(rapid.SampledFrom(spellings), 1, 3).Draw(rt, "paths") {
		paths = append(paths, path(t, text))
	}
	return paths
}

// The plain way is to look with a new Finder, which remembers nothing.
func TestWhatAFinderRemembersChangesNoAnswer(t *testing.T) {
	property.Check(t, func(rt *rapid.T) {
		paths := drawPaths(t, rt)
		for _, r := range sharingRecords(t, rt) {
			var got []record.Value
			for _, p := range paths {
				got = append(got, r.Get(p))
			}
			// This seals the record, so it comes after the look-ups, some of which are to meet it open.
			alone := recordtest.Read(record.AppendEntry(nil, r.Time, r.View().AppendBody(nil)))[0]
			alone.Source = r.Source
			for i, p := range paths {
				if want := new(record.Finder).Get(alone.View(), p); !bytes.Equal(got[i], want) || !bytes.Equal(r.Get(p), want) {
					rt.Fatalf("%s in %s is %x, then %x; want %x", p, recordtest.JSON(r), got[i], r.Get(p), want)
				}
			}
		}
	})
}

func TestAChangeDetectorMissesNoChange(t *testing.T) {
	property.Check(t, func(rt *rapid.T) {
		paths := drawPaths(t, rt)
		var views []*record.View
		for _, r := range sharingRecords(t, rt) {
			views = append(views, (*record.View)(r))
		}
		if rapid.Bool().Draw(rt, "stored") {
			for _, v := range views {
				(*record.Record)(v).View()
			}
			views = storeAndRead(rt, views)
		}
		detector := record.NewChangeDetector(paths)
		for i, v := range views {
			unchanged := detector.Advance(v)
			for _, p := range paths {
				if unchanged && (i == 0 || !bytes.Equal(new(record.Finder).Get(v, p), new(record.Finder).Get(views[i-1], p))) {
					rt.Fatalf("%s changed in record %d", p, i)
				}
			}
		}
	})
}

func TestAChangeDetectorKnowsTheRecordsOfOnePod(t *testing.T) {
	body := func(pod string) string {
		return fmt.Sprintf(`{"log":"x","kubernetes":{"pod_name":%q,"host":"h"}}`, strings.Repeat(pod, record.SmallestShared))
	}
	detector := record.NewChangeDetector([]record.Path{path(t, "kubernetes.pod_name"), path(t, "kubernetes.host")})
	var got []bool
	for _, r := range recordtest.Records(t, body("a"), body("a"), body("a"), body("b"), body("b")) {
		got = append(got, detector.Advance(r.View()))
	}
	if want := "[false true true false true]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestAChangeDetectorCannotTellWhatOneMapDoesNotDecide(t *testing.T) {
	metadata := fmt.Sprintf(`"kubernetes":{"pod_name":null,"app":%q}`, strings.Repeat("x", record.SmallestShared))
	records := recordtest.Records(t, `{`+metadata+`,"other":{"app":1}}`, `{`+metadata+`,"other":{"app":2}}`)
	for _, paths := range [][]record.Path{
		{path(t, "kubernetes.app"), path(t, "other.app")},
		{path(t, "kubernetes.pod_name")}, // each record's Source would give the name
	} {
		detector := record.NewChangeDetector(paths)
		detector.Advance(records[0].View())
		if unchanged := detector.Advance(records[1].View()); unchanged {
			t.Errorf("%v are taken for unchanged", paths)
		}
	}
}

// entryWithMap has one large map, under a key that is given as msgpack.
func entryWithMap(key, letter string) string {
	return "\x92\x01\x81" + key + "\x81\xa1p\xd9\x64" + strings.Repeat(letter, 100)
}

func TestSharedMapsUnderKeysInUnusualForms(t *testing.T) {
	usual, long, number := entryWithMap("\xa1a", "x"), entryWithMap("\xd9\x01b", "y"), entryWithMap("\x05", "x")
	records := recordtest.Read([]byte(usual + long + usual + number + number))
	for i, want := range []string{`{"a":{"p":"x`, `{"b":{"p":"y`, `{"a":{"p":"x`, `{"5":{"p":"x`, `{"5":{"p":"x`} {
		if got := recordtest.JSON(records[i]); !strings.HasPrefix(got, want) {
			t.Errorf("record %d is %s", i, got)
		}
	}
	checkStored(t, records)
}

func TestABatchSharesNothingWithTheChunkBefore(t *testing.T) {
	var batch record.Batch
	first := []byte(entryWithMap("\xa1a", "x"))
	batch.Read(first, recordtest.Time)
	batch.Reset()
	batch.Read(bytes.Clone(first), recordtest.Time)
	clear(first)
	if got := recordtest.JSON(batch.Records[0]); !strings.HasPrefix(got, `{"a":{"p":"x`) {
		t.Errorf("got %q", got)
	}
}
