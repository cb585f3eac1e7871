package throttle

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

// flood sends copies records for each of so many groups, whose values of g start with prefix.
// It calls between after each chunk, and returns how many records passed.
func (r *rig) flood(groups, copies int, prefix string, between func()) (passed int) {
	var (
		batch              record.Batch
		chunk, body, value []byte
	)
	for group := range groups {
		value = strconv.AppendInt(append(value[:0], prefix...), int64(group), 10)
		body = msgp.AppendStringFromBytes(msgp.AppendString(msgp.AppendMapHeader(body[:0], 1), "g"), value)
		for range copies {
			chunk = record.AppendEntry(chunk, recordtest.Time, body)
		}
		if len(chunk) > 64<<10 || group == groups-1 {
			batch.Read(chunk, recordtest.Time)
			passed += r.judge(batch.Records)
			batch.Reset()
			chunk = chunk[:0]
			between()
		}
	}
	return passed
}

func liveMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

const oneAnHour = `default: {group_by: g, bucket_size: 1, duration: 1h}`

func TestFullTableDropsNothingAndKeepsActiveGroups(t *testing.T) {
	r := newRig(t, oneAnHour)
	before := liveMiB()
	r.expect(2, `{"g":"noisy"}`, 1)
	same(t, "passed", r.flood(2*maxGroups, 1, "", func() { r.expect(1, `{"g":"noisy"}`, 0) }), fmt.Sprint(2*maxGroups))
	if grown := liveMiB() - before; grown > 40 || r.state.counts.groups.count != maxGroups {
		t.Errorf("%d buckets take %.1f MiB", r.state.counts.groups.count, grown)
	}
	r.advance(keepSilentGroup + time.Hour)
	_ = r.tick()
	same(t, "buckets once idle", r.state.counts.groups.count, "0")
}

func TestHugeGroupValues(t *testing.T) {
	r := newRig(t, oneAnHour)
	before := liveMiB()
	same(t, "passed", r.flood(200, 2, strings.Repeat("é", 128<<10)+"\xff\n", func() {}), "200")
	if grown := liveMiB() - before; grown > 2 {
		t.Errorf("50 MiB of group values left %.1f MiB behind", grown)
	}
	r.flood(1, 100, "bad\xff\nbytes", func() {})
	_ = r.tick()
	groups := r.metric("quota_group_throttled_records", "group")
	for name := range groups {
		if !utf8.ValidString(name) || len(name) > 200 {
			t.Errorf("a group is called %q", name)
		}
	}
	if len(groups) != maxGroupSeries || groups[`"bad\xff\nbytes0"`] != 99 {
		t.Errorf("series: %v", groups)
	}
}

func TestTableAgreesWithAList(t *testing.T) {
	var (
		buckets = table[int]{limit: 1000}
		order   []groupKey // the least recently used first
	)
	random := rand.New(rand.NewPCG(1, 2))
	for now := range int64(20000) {
		key := groupKey{random.Uint64N(200), random.Uint64N(3)}
		if known := slices.Contains(order, key); known != (buckets.find(key) != nil) {
			t.Fatalf("step %d: the table and the list differ on %v", now, key)
		}
		buckets.use(key, now)
		order = append(slices.DeleteFunc(order, func(k groupKey) bool { return k == key }), key)
		if now%500 == 499 {
			kept := random.IntN(len(order))
			buckets.expire(buckets.find(order[kept]).expires)
			order = order[kept:]
		}
	}
	same(t, "entries", buckets.count, fmt.Sprint(len(order)))
}

func TestWarningsArePacedByGroup(t *testing.T) {
	r := newRig(t, `{warning_delay: 30s, quotas: [{name: q, group_by: g, bucket_size: 5, duration: 1s}]}`)
	for range 70 {
		r.send(50, `{"g":"a"}`)
		r.send(5, `{"g":"quiet"}`)
		r.advance(time.Second)
	}
	r.send(6, `{"g":"b"}`)
	same(t, "warnings about a", len(r.logged(`quota exceeded throttle=top quota=q group=a rate=50.0/s limit="5 records per 1s" action=drop`)), "3")
	same(t, "warnings about b", len(r.logged("group=b rate=6.0/s")), "1")
	same(t, "all lines", len(r.logged("")), "4")
}

func TestACrowdOfOffendersIsBounded(t *testing.T) {
	r := newRig(t, oneAnHour)
	r.flood(20000, 3, "small-", func() {})
	r.send(501, `{"g":"noisy"}`)
	r.flood(20000, 3, "later-", func() {})
	same(t, "warnings", len(r.logged("quota exceeded")), fmt.Sprint(maxWarningsPerMinute))
	same(t, "notes of warnings held back", len(r.logged("held back")), "1")
	_ = r.tick()
	if groups := r.metric("quota_group_throttled_records", "group"); len(groups) != maxGroupSeries || groups["noisy"] != 500 || len(r.state.offenders.byGroup) > maxOffenders {
		t.Errorf("%d offenders, with the series %v", len(r.state.offenders.byGroup), groups)
	}

	for range 2 {
		r.advance(offencePeriod)
		_ = r.tick()
	}
	same(t, "series after two quiet minutes", r.metric("quota_group_throttled_records", "group"), "map[]")
	r.send(2, `{"g":"new"}`)
	same(t, "warnings in a later minute", len(r.logged("group=new")), "1")
}

func TestJudgeDoesNotAllocatePerRecord(t *testing.T) {
	r := newRig(t, `{quotas: [{match_by: {status: 500}, group_by: [status, g], bucket_bytes: 1k, duration: 1s, clock: event}], `+oneAnHour+`}`)
	records := append(r.copies(1000, `{"g":"a","status":500}`), r.copies(1000, `{"g":1.5}`)...)
	verdicts := make([]Verdict, len(records))
	// Not 0, since under the race detector a sync.Pool forgets on purpose.
	if allocations := testing.AllocsPerRun(10, func() { r.Judge(records, verdicts) }); allocations > 2 {
		t.Errorf("%v allocations for %d records", allocations, len(records))
	}
}
