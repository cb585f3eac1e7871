package inspect

import (
	"testing"
	"time"
)

func TestBurstsGiveTheRateOfAWholePeriod(t *testing.T) {
	var bursts Bursts
	var records int64
	now := time.Unix(1000, 0)
	status := func() *Status { return &Status{Time: now, Routes: []Route{{Flow{Name: "r", Records: records}}}} }
	// run goes through that many seconds at 100 records a second, and flushes every period seconds.
	run := func(seconds, period int, after func(second int, s *Status)) {
		for second := range seconds {
			now = now.Add(time.Second)
			if period > 0 && second%period == 0 {
				records += int64(100 * period)
				bursts.NoteFlush(now)
			}
			bursts.poll(now, status)
			s := status()
			bursts.setRates(s)
			after(second, s)
		}
	}
	fiveSeconds := func(second int, s *Status) {
		if second >= 12 && (s.Routes[0].RecordsPerSecond != 100 || s.RateSeconds != 5) {
			t.Errorf("second %d: %v a second over %v s", second, s.Routes[0].RecordsPerSecond, s.RateSeconds)
		}
	}
	none := func(second int, s *Status) {
		if second >= 5 && s.RateSeconds != 0 {
			t.Errorf("second %d still has the rates of a burst", second)
		}
	}
	run(30, 5, fiveSeconds)
	run(10, 1, none)
	run(30, 5, fiveSeconds)
	run(10, 0, none)
}
