package mongotail

// stallPolls is how many polls the host's count may stand still before it is no longer waited for.
const stallPolls = 30

// ledger knows which position is safe to save.
//
// What is appended to Fluent Bit waits in a ring, which is not emptied while the input is paused and
// is thrown away at a stop. So a piece counts only once the engine's own count of records covers it.
//
// Its clock is the poll, which stands still in a pause: what was taken just before one is unsent too.
type ledger struct {
	lagPolls int64
	polls    int64

	handed, taken int64 // records
	excused       int64 // records handed over that the host is taken never to count
	movedAt       int64 // the poll at which the count last moved, or had nothing to catch up with

	waiting     []mark
	waitingSize int
	ripening    []mark // taken, and not yet lagPolls old; one for each poll at most
	exact       *position
}

type mark struct {
	after   position
	records int64 // all that were handed over up to here
	size    int
	poll    int64
}

// hand notes a piece that the host accepted.
func (l *ledger) hand(p *piece) {
	l.handed += p.count
	l.waiting = append(l.waiting, mark{after: p.after, records: l.handed, size: len(p.entries)})
	l.waitingSize += len(p.entries)
}

// confirm notes how many records the engine has taken in all.
func (l *ledger) confirm(taken int64) {
	if taken != l.taken || len(l.waiting) == 0 {
		l.taken, l.movedAt = taken, l.polls
	}
	l.excused = max(min(l.excused, l.handed-taken), 0) // late records were not lost after all
	for len(l.waiting) > 0 && l.waiting[0].records <= taken+l.excused {
		done := l.waiting[0]
		l.waiting, l.waitingSize = l.waiting[1:], l.waitingSize-done.size
		done.poll, l.exact = l.polls, &done.after
		if n := len(l.ripening); n > 0 && l.ripening[n-1].poll == l.polls {
			l.ripening = l.ripening[:n-1]
		}
		l.ripening = append(l.ripening, done)
	}
}

// excuseStalled stops waiting for records that the host has long failed to count, and returns their number.
func (l *ledger) excuseStalled() int64 {
	if len(l.waiting) == 0 || l.polls-l.movedAt < stallPolls {
		return 0
	}
	missing := l.handed - l.taken - l.excused
	l.excused += missing
	l.movedAt = l.polls
	l.confirm(l.taken)
	return missing
}

// ripe returns the newest position that has now lagged long enough, or nil if there is no new one.
func (l *ledger) ripe() (newest *position) {
	for len(l.ripening) > 0 && l.polls-l.ripening[0].poll >= l.lagPolls {
		after := l.ripening[0].after
		newest, l.ripening = &after, l.ripening[1:]
	}
	return newest
}
