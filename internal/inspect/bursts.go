package inspect

import (
	"sync"
	"time"
)

const (
	// burstGap is the pause that ends a burst. Flushes that come more often show in any one second.
	burstGap = 1200 * time.Millisecond
	// longestBurst is how long flushes may go on before they count as a steady flow.
	longestBurst = 3 * time.Second
)

// Bursts measures rates where the host flushes less than once a second, so that a client's own second
// would see all of a burst or none. It keeps a Status from after each of the last two bursts.
// It is safe for concurrent use, and the zero Bursts does nothing until a Server runs it.
type Bursts struct {
	mu sync.Mutex
	// began and latest are the first and last flush of the burst under way. Between two, began is zero.
	began, latest  time.Time
	previous, last *Status
}

// NoteFlush is called for each chunk.
func (b *Bursts) NoteFlush(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.began.IsZero() {
		b.began = now
	}
	b.latest = now
}

// poll takes a Status if a burst has ended. It is dated by the burst's last flush, so that two lie one period apart.
// It returns how long no other burst can end.
func (b *Bursts) poll(now time.Time, status func() *Status) (wait time.Duration) {
	b.mu.Lock()
	latest, inBurst := b.latest, !b.began.IsZero()
	b.mu.Unlock()
	if !inBurst {
		return burstGap
	}
	if left := burstGap - now.Sub(latest); left > 0 {
		return left
	}
	taken := status() // without the lock, for which flushes would wait
	taken.Time = latest
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.latest.Equal(latest) {
		b.previous, b.last = b.last, taken
		b.began = time.Time{}
	}
	return burstGap
}

// setRates gives s the rates of the last whole period, unless the bursts have stopped or become a steady flow.
func (b *Bursts) setRates(s *Status) {
	b.mu.Lock()
	previous, last := b.previous, b.last
	isSteady := !b.began.IsZero() && b.latest.Sub(b.began) > longestBurst
	b.mu.Unlock()
	if previous == nil || isSteady {
		return
	}
	period := last.Time.Sub(previous.Time)
	if s.Time.Sub(last.Time) <= period+longestBurst {
		s.setRatesBetween(previous, last)
	}
}
