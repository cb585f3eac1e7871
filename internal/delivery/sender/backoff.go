package sender

import (
	"math/rand/v2"
	"time"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 5 * time.Second
)

// backoff paces tries that keep failing. The zero backoff has had no failure.
type backoff struct {
	failures int
	since    time.Time // of the first failure
	next     time.Time // the earliest time for another try
}

// fail notes that a try, which began at started, has failed.
func (b *backoff) fail(started, now time.Time) {
	b.begin(started)
	ceiling := min(firstBackoff<<min(b.failures, 10), maxBackoff)
	b.failures++
	b.next = now.Add(ceiling/2 + rand.N(ceiling/2))
}

// begin counts the time from since as failure, unless an earlier one has lasted until then.
func (b *backoff) begin(since time.Time) {
	if !b.failing() {
		b.since = since
	}
}

func (b *backoff) failing() bool { return !b.since.IsZero() }
