package resolver

import (
	"sync"
	"time"
)

const (
	// budgetTimeouts is how many whole time-outs in a row callers may wait in vain.
	budgetTimeouts = 2
	// refillDivisor lets them wait in vain for a tenth of the time after that.
	refillDivisor = 10
)

// waitBudget limits the time that callers spend waiting for answers that do not come. Each chunk
// brings new addresses, so without it a silent server would cost every chunk a whole time-out.
type waitBudget struct {
	timeout time.Duration

	mu     sync.Mutex
	fullAt time.Time // when all that was spent will have come back
}

// available returns how long a caller may wait now. That is zero or less while the budget is overdrawn.
func (b *waitBudget) available(now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	spent := max(0, b.fullAt.Sub(now)) / refillDivisor
	return min(b.timeout, budgetTimeouts*b.timeout-spent)
}

// spend charges a wait that ended without all its answers.
func (b *waitBudget) spend(from, to time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fullAt.Before(from) {
		b.fullAt = from
	}
	b.fullAt = b.fullAt.Add(refillDivisor * to.Sub(from))
}
