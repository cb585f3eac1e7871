// Package tick paces the work that recurs, such as heartbeats and looking for changed files.
//
// Waking the Go runtime costs more than most of that work, so all of it follows one clock, and what is due
// in the same second runs on one wake-up. The clock's phase is random, so that agents do not act in step.
package tick

import (
	"math/rand/v2"
	"time"
)

var epoch = time.Now().Add(-rand.N(24 * time.Hour))

// Until returns the time to the next tick of that interval which is at least half an interval away.
func Until(interval time.Duration) time.Duration {
	return until(time.Since(epoch), interval)
}

func until(elapsed, interval time.Duration) time.Duration {
	half := interval / 2
	return half + interval - (elapsed+half)%interval
}

// Wait waits for as long as Until says. It returns false, and at once, when done is closed.
func Wait(done <-chan struct{}, interval time.Duration) bool {
	select {
	case <-done:
		return false
	case <-time.After(Until(interval)):
		return true
	}
}
