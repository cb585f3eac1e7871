package throttle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sluice/internal/record"
)

const tenASecondByGroup = `default: {group_by: g, bucket_size: 10, duration: 1s}`

// dated returns n records of a group, with the times that when gives.
func (r *rig) dated(group string, n int, when func(i int) time.Time) []*record.Record {
	records := r.copies(n, fmt.Sprintf(`{"g":%q}`, group))
	for i := range records {
		records[i].Time = when(i)
	}
	return records
}

// written returns what a group wrote at a steady rate in the span that ends now.
func (r *rig) written(group string, perSecond int, span time.Duration) []*record.Record {
	start := r.now().Add(-span)
	return r.dated(group, perSecond*int(span.Seconds()), func(i int) time.Time {
		return start.Add(time.Duration(i) * time.Second / time.Duration(perSecond))
	})
}

// keepBusy lets time pass while a group sends a timely record every 30 s.
func (r *rig) keepBusy(group string, span time.Duration) {
	for range span / (30 * time.Second) {
		r.advance(30 * time.Second)
		r.judge(r.dated(group, 1, func(int) time.Time { return r.now() }))
	}
}

func TestBacklogPassesAtAFirstStart(t *testing.T) {
	r := newRig(t, tenASecondByGroup)
	same(t, "first file", r.judge(r.written("a", 5, 10*time.Minute)), "3000")
	same(t, "second file", r.judge(r.written("a", 5, 10*time.Minute)), "3000")
	same(t, "third file, over the limit", r.judge(r.written("a", 5, 10*time.Minute)), "0")
	same(t, "a flood in a backlog", r.judge(r.written("b", 50, time.Minute)), "600")
	same(t, "timely records after it", r.send(10, `{"g":"b"}`), "10")
}

func TestBacklogOfASilentGroupPasses(t *testing.T) {
	r := newRig(t, tenASecondByGroup)
	r.keepBusy("cut off", 3*time.Hour)
	r.keepBusy("other", 5*time.Hour)
	backlog := r.written("cut off", 1, 5*time.Hour)
	r.keepBusy("cut off", 30*time.Minute) // new chunks overtake those that wait for a retry
	same(t, "passed", r.judge(backlog), fmt.Sprint(len(backlog)))
}

func TestBacklogOfANewGroupPassesAfterAStall(t *testing.T) {
	r := newRig(t, tenASecondByGroup)
	r.keepBusy("other", time.Hour)
	r.advance(3 * time.Hour)
	for group := range 5 { // the backlog takes minutes to read
		same(t, "passed", r.judge(r.written(fmt.Sprint(group), 1, 2*time.Hour)), "7200")
		r.keepBusy("other", 30*time.Second)
	}
	r.keepBusy("other", 2*time.Minute)
	same(t, "once it has been read", r.judge(r.written("late", 1, 2*time.Hour)), "70")
}

func TestFalseTimesDoNotKeepADowntimeOpen(t *testing.T) {
	for name, c := range map[string]struct {
		records, rounds int
		interval        time.Duration
	}{
		"a trickle":                {1, 8, 10 * time.Second},
		"bulk":                     {bulkOfBacklog, 62, 30 * time.Second},
		"pauses that look like it": {1, 32, 61 * time.Second},
	} {
		r := savingRig(t, tenASecondByGroup)
		start := r.now()
		for round := range c.rounds {
			r.judge(r.dated(fmt.Sprint(round), c.records, func(i int) time.Time { return start.Add(-10*time.Minute - time.Duration(i)*time.Second) }))
			r.advance(c.interval)
		}
		// A new group is left with its minute, and the pause that has just ended.
		if passed := r.judge(r.written("liar", 1, time.Hour)); passed > 140 {
			t.Errorf("%s: %d passed", name, passed)
		}
		r = r.restart(tenASecondByGroup)
		if passed := r.judge(r.written("next liar", 1, time.Hour)); passed > 140 {
			t.Errorf("%s: %d passed after a restart", name, passed)
		}
	}
}

func TestFalseTimesGiveANewGroupOneMinute(t *testing.T) {
	r := newRig(t, tenASecondByGroup)
	r.keepBusy("other", 5*time.Minute)
	random := rand.New(rand.NewPCG(1, 2))
	for name, lie := range map[string]struct {
		offset func(i int) time.Duration
		want   string
	}{
		"future":       {func(i int) time.Duration { return time.Duration(i) * time.Second }, "10"},
		"one old time": {func(int) time.Duration { return -time.Hour }, "10"},
		"backwards":    {func(i int) time.Duration { return -time.Duration(i) * time.Second }, "70"},
		"scattered":    {func(int) time.Duration { return -time.Duration(random.Int64N(int64(5 * time.Minute))) }, "610"},
	} {
		same(t, name, r.judge(r.dated(name, 20000, func(i int) time.Time { return r.now().Add(lie.offset(i)) })), lie.want)
	}
}

func TestAClockThatStandsStillIsJudgedByArrival(t *testing.T) {
	r := newRig(t, tenASecondByGroup)
	for range 20 {
		r.expect(7, `{}`, 7)
		r.advance(time.Second)
	}
	r.expect(70, `{}`, 10)
}

// Whatever its times, a group passes no more than its limit for each window since it could have begun.
func TestHeavyNoTimesRaiseTheAverage(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit := 1 + random.IntN(4)
		duration := []time.Duration{100 * time.Millisecond, time.Second, time.Minute, time.Hour}[seed%4]
		r := newRig(t, fmt.Sprintf(`default: {group_by: g, bucket_size: %d, duration: %s}`, limit, duration))
		r.keepBusy("other", 5*time.Minute)
		began, passed := r.now().Add(-time.Minute), 0
		for range 30 {
			spread := duration << random.IntN(14)
			passed += r.judge(r.dated("liar", 2000, func(int) time.Time {
				return r.now().Add(spread/8 - time.Duration(random.Int64N(int64(spread))))
			}))
			windows := int(r.now().UnixNano()/int64(duration)-began.UnixNano()/int64(duration)) + 1
			if passed > limit*windows {
				t.Fatalf("seed %d: %d passed in %d windows of %d", seed, passed, windows, limit)
			}
			r.advance(time.Duration(random.Int64N(int64(min(duration<<random.IntN(10), 10*time.Hour)))))
		}
	}
}

// Files of one group are written within its limit, and read late and in any order, across restarts.
func TestRecordsWrittenWithinQuotaPass(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		files := 1 + random.IntN(4)
		duration := []time.Duration{5 * time.Second, time.Minute, time.Hour}[seed%3]
		settings := fmt.Sprintf(`default: {group_by: g, bucket_size: %d, duration: %s}`, files, duration)
		r := savingRig(t, settings)
		r.keepBusy("other", 5*time.Minute)
		for round := range 4 {
			start := r.now().Truncate(duration).Add(duration)
			windows := 1 + random.IntN(min(1500, int(20*time.Hour/duration)))
			r.advance(start.Add(time.Duration(windows) * duration).Sub(r.now()))
			if random.IntN(2) == 0 {
				r = r.restart(settings)
			}
			var chunks [][]*record.Record
			for range files {
				file := r.dated(fmt.Sprint(random.IntN(3)), windows, func(i int) time.Time {
					return start.Add(time.Duration(i)*duration + time.Duration(random.Int64N(int64(duration))))
				})
				chunks = slices.AppendSeq(chunks, slices.Chunk(file, 100))
			}
			for _, i := range random.Perm(len(chunks)) {
				if passed := r.judge(chunks[i]); passed != len(chunks[i]) {
					t.Fatalf("seed %d, round %d: %d of %d passed", seed, round, passed, len(chunks[i]))
				}
				r.advance(300 * time.Millisecond)
			}
		}
	}
}

func TestTrialForetellsJudgeAndLeavesNoTrace(t *testing.T) {
	for _, clock := range []string{"auto", "arrival", "event"} {
		random := rand.New(rand.NewPCG(3, 4))
		settings := `default: {group_by: g, bucket_size: 20, duration: 10s, use_approx_rate: true, clock: ` + clock + `}`
		tried, plain := newRig(t, settings), newRig(t, settings)
		for range 100 {
			var records []*record.Record
			for range 3 {
				records = append(records, tried.dated(fmt.Sprint(random.IntN(4)), random.IntN(200), func(int) time.Time {
					return tried.now().Add(-time.Duration(random.Int64N(int64(2 * time.Minute))))
				})...)
			}
			foretold, judged, untried := make([]Verdict, len(records)), make([]Verdict, len(records)), make([]Verdict, len(records))
			tried.Trial(records, foretold)
			tried.Judge(records, judged)
			plain.Judge(records, untried)
			if !slices.Equal(foretold, judged) || !slices.Equal(judged, untried) {
				t.Fatalf("%s: verdicts differ", clock)
			}
			step := time.Duration(random.Int64N(int64(time.Second) << random.IntN(8)))
			tried.advance(step)
			plain.advance(step)
		}
		same(t, "log", tried.logged("") == nil, "false")
		same(t, "log lines", len(tried.logged("")), fmt.Sprint(len(plain.logged(""))))
		same(t, "metrics", tried.metric("quota_records_total", "result"), fmt.Sprint(plain.metric("quota_records_total", "result")))
	}
}
