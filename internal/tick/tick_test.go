package tick

import (
	"testing"
	"time"
)

func TestTicksFallTogetherAndNeverCrowd(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ elapsed, interval, want time.Duration }{
		{7003 * ms, time.Second, 997 * ms},
		{7503 * ms, 500 * ms, 497 * ms},
		{7499 * ms, time.Second, 501 * ms},
		{7990 * ms, time.Second, 1010 * ms},
		{5, 1, 1},
	} {
		if got := until(c.elapsed, c.interval); got != c.want {
			t.Errorf("after %v, the next tick of %v is in %v, want %v", c.elapsed, c.interval, got, c.want)
		}
	}
}

func TestWaitEndsWithItsChannel(t *testing.T) {
	done := make(chan struct{})
	if !Wait(done, time.Millisecond) {
		t.Error("a tick was not reported")
	}
	close(done)
	if Wait(done, time.Hour) {
		t.Error("a tick was reported after the end")
	}
}
