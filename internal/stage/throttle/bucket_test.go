package throttle

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice/internal/record"
)

// stream sends body at a steady rate, and returns how many pass.
func (r *rig) stream(perSecond, seconds int, body string) (passed int) {
	for _, one := range r.copies(perSecond*seconds, body) {
		one.Time = r.now()
		passed += r.judge([]*record.Record{one})
		r.advance(time.Second / time.Duration(perSecond))
	}
	return passed
}

// backlog returns records written at a steady rate from start on.
func (r *rig) backlog(start time.Time, perSecond, seconds int) []*record.Record {
	records := r.copies(perSecond*seconds, `{}`)
	for i, one := range records {
		one.Time = start.Add(time.Duration(i) * time.Second / time.Duration(perSecond))
	}
	return records
}

func TestEachWindowPassesItsShare(t *testing.T) {
	for _, clock := range []string{"auto", "arrival", "event"} {
		r := newRig(t, `default: {bucket_size: 1, duration: 1s, clock: `+clock+`}`)
		same(t, clock, r.stream(10, 60, `{}`), "60")
	}
}

func TestWindowsAreAlignedToTheEpoch(t *testing.T) {
	r := newRig(t, `default: {bucket_size: 2, duration: 1m}`)
	r.advance(59 * time.Second)
	r.expect(5, `{}`, 2)
	r.advance(time.Second - 1)
	r.expect(5, `{}`, 0)
	r.advance(1)
	r.expect(5, `{}`, 2)
	r.advance(59 * time.Second)
	r.expect(5, `{}`, 0)
	r.advance(-time.Hour) // a clock that is set back must not shut the bucket for an hour
	r.expect(5, `{}`, 2)
}

func TestLongestDuration(t *testing.T) {
	r := newRig(t, `default: {bucket_size: 2, duration: 2500000h}`)
	r.expect(5, `{}`, 2)
	r.advance(time.Hour)
	r.expect(5, `{}`, 0)
	r.expect(5, `{}`, 0)
}

func TestBucketBytes(t *testing.T) {
	sized := func(bytes int) string { return fmt.Sprintf(`{"log":%q}`, strings.Repeat("x", bytes-7)) }
	r := newRig(t, `default: {bucket_bytes: 1000, duration: 1m}`)
	r.expect(1, sized(2000), 0) // never fits, and takes nothing from the others
	r.expect(20, sized(100), 10)
	r.advance(time.Minute)
	r.expect(20, sized(150), 6)
	r.expect(20, sized(50), 2)

	r = newRig(t, `default: {bucket_bytes: 1000, bucket_size: 5, duration: 1m}`)
	r.expect(20, sized(100), 5)
	r.advance(time.Minute)
	r.expect(20, sized(250), 4)
}

func TestUseApproxRate(t *testing.T) {
	for _, limit := range []string{"bucket_size: 20", "bucket_bytes: 20", "bucket_size: 20, clock: event"} { // {} is one byte
		r := newRig(t, `default: {duration: 10s, use_approx_rate: true, `+limit+`}`)
		same(t, limit+", flood", r.stream(10, 35, `{}`), "20")
		same(t, limit+", still too fast", r.stream(4, 20, `{}`), "0")
		same(t, limit+", slowed", r.stream(1, 25, `{}`), "24") // the first ends a sample of the flood
		same(t, limit+", at the limit", r.stream(2, 30, `{}`), "60")
		same(t, limit+", another flood", r.stream(10, 20, `{}`), "20")
		r.advance(10 * time.Second)
		same(t, limit+", after a silent window", r.stream(10, 1, `{}`), "10")
	}
}

func TestApproxRateHoldsABurstAtTheEndOfAWindow(t *testing.T) {
	r := newRig(t, `default: {bucket_size: 100, duration: 1m, use_approx_rate: true}`)
	r.advance(59900 * time.Millisecond)
	r.expect(1000, `{}`, 100)
	r.advance(200 * time.Millisecond)
	r.expect(1000, `{}`, 0)
}

const tenASecond = `default: {bucket_size: 10, duration: 1s, clock: event}`

func TestEventClockPassesABacklog(t *testing.T) {
	r := newRig(t, tenASecond)
	start := r.now().Add(-10 * time.Minute)
	same(t, "first file", r.judge(r.backlog(start, 5, 600)), "3000")
	r.advance(2 * time.Second)
	same(t, "second file", r.judge(r.backlog(start, 5, 600)), "3000")
	r.advance(2 * time.Second)
	same(t, "third file, over the limit", r.judge(r.backlog(start, 5, 600)), "0")
	same(t, "an older flood", r.judge(r.backlog(start.Add(-time.Minute), 50, 60)), "600")

	r = newRig(t, `default: {bucket_size: 10, duration: 1s, clock: arrival}`)
	same(t, "on the arrival clock", r.judge(r.backlog(start, 5, 600)), "10")
}

func TestEventClockKeepsBoundedWindows(t *testing.T) {
	r := newRig(t, tenASecond)
	for range 2 {
		same(t, "two hours", r.judge(r.backlog(r.now().Add(-2*time.Hour), 5, 7200)), "36000")
	}
	same(t, "buckets", r.state.counts.past.count, fmt.Sprint(pastWindows))
}

func TestEventClockHoldsOddTimes(t *testing.T) {
	r := newRig(t, tenASecond)
	same(t, "the future", r.judge(r.backlog(r.now().Add(time.Second), 1, 100)), "10")
	same(t, "the year 9999", r.judge(r.backlog(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC), 1, 100)), "0")
	r.expect(1, `{}`, 0) // now
	same(t, "the year 1", r.judge(r.backlog(time.Time{}, 1, 100)), "10")
}
