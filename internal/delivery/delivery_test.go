package delivery

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/goleak"

	"sluice/internal/output"
	"sluice/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAnOutputThatIsDownHoldsUpNoOtherAndCatchesUpInLargeWrites(t *testing.T) {
	inMemoryAndOnDisk(t, func(r *rig) {
		r.a.set(down)
		r.start()
		for n := range 300 {
			r.mustFlush("ab", "t", n)
		}
		r.b.await(r.T, span(0, 300)...)
		r.awaitDown("a")
		r.a.mu.Lock()
		r.a.judge, r.a.writes = nil, 0
		r.a.mu.Unlock()
		r.a.await(r.T, span(0, 300)...)
		r.expectCounts("a", 300, 0, 0)
		if r.a.writes > 2 || len(slices.Compact(r.a.ids[0])) != 1 {
			r.Errorf("%d writes, and the first record had the ids %x", r.a.writes, r.a.ids[0])
		}
	})
}

func TestAPartitionThatHangsOrIsRefusedHoldsUpNoOther(t *testing.T) {
	inMemoryAndOnDisk(t, func(r *rig) {
		cured := make(chan struct{})
		r.a.set(func(_ context.Context, event output.Event, _ int) (output.Result, error) {
			if event.Tag.Text == "hangs" {
				<-cured
			}
			select {
			case <-cured:
			default:
				if event.Tag.Text == "refused" {
					return output.Pending, output.ErrRefused
				}
			}
			return output.Delivered, nil
		})
		r.start()
		for n := range 20 {
			r.mustFlush("a", "hangs", 100+n)
			r.mustFlush("a", "refused", 200+n)
			r.mustFlush("a", "fine", n)
		}
		r.a.await(r.T, span(0, 20)...)
		close(cured)
		r.expectCounts("a", 60, 0, 0)
		for _, from := range []int{100, 200} {
			got := slices.DeleteFunc(r.a.numbers(), func(n int) bool { return n/100 != from/100 })
			if !slices.Equal(got, span(from, from+20)) {
				r.Errorf("out of order: %v", got)
			}
		}
	})
}

func TestARefusedRecordIsPassedAndKnowsItsRefusals(t *testing.T) {
	inMemoryAndOnDisk(t, func(r *rig) {
		r.a.set(func(_ context.Context, event output.Event, n int) (output.Result, error) {
			if n == 1 && event.Refusals < 3 {
				return output.Refused, output.ErrRefused
			}
			return output.Delivered, nil
		})
		r.start()
		r.mustFlush("a", "t", 0, 1, 2)
		r.a.await(r.T, 0, 2, 1)
		r.expectCounts("a", 3, 0, 0)
		if tries := r.a.ids[1]; len(tries) != 4 || len(slices.Compact(tries)) != 1 {
			r.Errorf("its tries had the ids %x", tries)
		}
	})
}

func TestARecordThatMakesItsOutputPanicBlocksNoOther(t *testing.T) {
	r := newRig(t, false)
	r.a.set(func(_ context.Context, _ output.Event, n int) (output.Result, error) {
		if n == 5 {
			panic("five")
		}
		return output.Delivered, nil
	})
	r.start()
	r.mustFlush("a", "t", span(0, 9)...)
	r.a.await(t, 0, 1, 2, 3, 4, 6, 7, 8)
	r.a.set(nil)
	r.expectCounts("a", 9, 0, 0)
}

func TestAWriteThatFailsHalfWayKeepsTheOrder(t *testing.T) {
	inMemoryAndOnDisk(t, func(r *rig) {
		var failed atomic.Bool
		r.a.set(func(ctx context.Context, event output.Event, n int) (output.Result, error) {
			if n == 1 && !failed.Swap(true) {
				return down(ctx, event, n)
			}
			return output.Delivered, nil
		})
		r.start()
		for n := 0; n < 9; n += 3 {
			r.mustFlush("a", "t", n, n+1, n+2)
		}
		r.a.await(r.T, span(0, 9)...)
	})
}

func TestACorrectedOutputGetsWhatTheOldOneHangsOn(t *testing.T) {
	r := newRig(t, false)
	r.settings.FlushTimeout = 100 * time.Millisecond
	r.a.set(hangs)
	r.start()
	r.mustFlush("a", "t", 0)
	r.awaitDown("a")
	r.settings.Destinations[0].Output = r.b
	_, err := r.core.Configure(r.settings)
	r.must(err)
	r.mustFlush("a", "t", 1)
	r.b.await(t, 0, 1)
}

func TestASecondaryThatHangsIsPassed(t *testing.T) {
	for _, atExit := range []bool{false, true} {
		t.Run(fmt.Sprint(atExit), func(t *testing.T) {
			r := newRig(t, false)
			last := r.settings.Destinations[1]
			last.Name = "c"
			hung := &fake{ids: map[int][][12]byte{}, judge: hangs}
			r.settings.Destinations[0].Secondary, r.settings.Destinations[1].Secondary = "b", "c"
			r.settings.Destinations[1].Output = hung
			r.settings.Destinations = append(r.settings.Destinations, last)
			r.settings.FlushTimeout = 500 * time.Millisecond
			r.a.set(down)
			r.start()
			r.mustFlush("a", "t", 0)
			if atExit {
				r.stop(false)
				r.b.await(t, 0)
				return
			}
			r.awaitDown("b")
			r.mustFlush("a", "t", 1)
			r.b.await(t, 1)
		})
	}
}

func TestAStopLosesAndRepeatsNothing(t *testing.T) {
	inMemoryAndOnDisk(t, func(r *rig) {
		r.a.set(func(ctx context.Context, event output.Event, n int) (output.Result, error) {
			if n >= 2 {
				return down(ctx, event, n)
			}
			return output.Delivered, nil
		})
		r.start()
		r.mustFlush("ab", "t", 0, 1, 2, 3)
		r.awaitDown("a")
		r.stop(true)
		r.a.set(nil)
		r.start()
		// An equal chunk after a clean stop is a new one.
		r.mustFlush("ab", "t", 0, 1, 2, 3)
		r.a.await(r.T, 0, 1, 2, 3, 0, 1, 2, 3)
		r.b.await(r.T, 0, 1, 2, 3, 0, 1, 2, 3)
		r.expectCounts("a", 6, 0, 0)
		if ids := r.a.ids[2]; ids[0] != ids[len(ids)-2] {
			r.Errorf("the id changed: %x", ids)
		}
	})
}

func TestAWriteThatNeverEndsIsLeftBehindAtAStop(t *testing.T) {
	r := newRig(t, true)
	release := make(chan struct{})
	defer close(release)
	r.a.set(func(context.Context, output.Event, int) (output.Result, error) {
		<-release
		return output.Pending, errDown
	})
	r.settings.FlushTimeout = 100 * time.Millisecond
	r.start()
	r.mustFlush("a", "t", 0)
	r.awaitDown("a")
	r.stop(false)
	r.a.set(nil)
	r.start()
	r.a.await(t, 0)
}

// fill flushes until the queue of a refuses, and returns the first number that it did not take.
func (r *rig) fill(from int) int {
	for n := from; ; n += 100 {
		if !r.flush("ab", "t", span(n, n+100)...) {
			return n
		}
	}
}

func (r *rig) shrink() {
	r.settings.Destinations[0].QueueLimit = 100 << 10
	if r.dir == "" {
		r.settings.HoldLimit = 200 << 10
	}
}

func TestAFullQueueRefusesOnlyItsOwnChunksAndTheyLeaveNoTrace(t *testing.T) {
	inMemoryAndOnDisk(t, func(r *rig) {
		reloading := false
		r.shrink()
		r.options.Reloading = func() bool { return reloading }
		r.a.set(hangs)
		r.settings.FlushTimeout = time.Second
		r.start()
		r.mustFlush("a", "t", 0)
		r.awaitDown("a")
		r.a.set(nil) // the write that hangs still holds back its partition
		next := r.fill(1)
		if chunks := 1 + next/100; r.processed != chunks {
			r.Errorf("%d chunks were taken, and %d processed", chunks, r.processed)
		}
		r.mustFlush("b", "t", -1)
		r.b.await(r.T, append(span(1, next), -1)...)
		reloading = true
		r.mustFlush("a", "t", next)
		r.stop(true)
		r.start()
		r.a.await(r.T, span(0, next+1)...)
	})
}

func TestDropOldestKeepsTheNewestAndCounts(t *testing.T) {
	inMemoryAndOnDisk(t, func(r *rig) {
		r.shrink()
		r.settings.Destinations[0].DropOldest = true
		r.a.set(down)
		r.start()
		const total = 10_000
		for n := 0; n < total; n += 100 {
			r.mustFlush("a", "t", span(n, n+100)...)
		}
		r.a.set(nil)
		dropped := int(testutil.ToFloat64(r.scope.Metrics.OutputDropped.WithLabelValues("a", "queue_full")))
		r.expectCounts("a", total-dropped, 0, dropped)
		if got := r.a.numbers(); dropped < total/2 || !slices.IsSorted(got) || got[len(got)-1] != total-1 {
			r.Errorf("dropped %d, and delivered %v", dropped, got)
		}
	})
}

func TestASecondaryStepsIn(t *testing.T) {
	t.Run("after secondary_after, until the output works", func(t *testing.T) {
		r := newRig(t, true)
		r.settings.Destinations[0].Secondary, r.settings.Destinations[0].SecondaryAfter = "b", 200*time.Millisecond
		r.a.set(down)
		r.start()
		r.mustFlush("a", "t", 0, 1)
		r.b.await(t, 0, 1)
		r.a.set(nil)
		n := 2
		testenv.Eventually(t, "the output to be used again", func() bool {
			r.mustFlush("a", "t", n)
			n++
			return len(r.a.numbers()) > 0
		})
		r.must(r.core.Drain(t.Context(), testenv.Patience))
		r.expectCounts("a", len(r.a.numbers()), n-len(r.a.numbers()), 0)
	})
	t.Run("when the queue is full", func(t *testing.T) {
		r := newRig(t, true)
		r.shrink()
		r.settings.Destinations[0].Secondary, r.settings.Destinations[0].SecondaryAfter = "b", time.Hour
		r.a.set(down)
		r.start()
		for n := 0; n < 10_000; n += 100 {
			testenv.Eventually(t, "room", func() bool { return r.flush("a", "t", span(n, n+100)...) })
		}
		r.a.set(nil)
		r.must(r.core.Drain(t.Context(), testenv.Patience))
		if got := slices.Sorted(slices.Values(append(r.a.numbers(), r.b.numbers()...))); !slices.Equal(got, span(0, 10_000)) || len(r.b.numbers()) == 0 {
			t.Errorf("the output has %d records, and the secondary %d", len(r.a.numbers()), len(r.b.numbers()))
		}
	})
	t.Run("at exit, only from memory", func(t *testing.T) {
		inMemoryAndOnDisk(t, func(r *rig) {
			r.settings.Destinations[0].Secondary, r.settings.Destinations[0].SecondaryAfter = "b", time.Hour
			r.a.set(hangs)
			r.settings.FlushTimeout = time.Second
			r.start()
			r.mustFlush("a", "t", 0)
			if lost, diverted := r.stop(false), len(r.b.numbers()); lost != 0 || (diverted == 1) != (r.dir == "") {
				r.Errorf("%d lost and %d diverted", lost, diverted)
			}
		})
	})
}

func TestAnExitCountsWhatIsLostWithAQueueInMemory(t *testing.T) {
	r := newRig(t, false)
	r.a.set(down)
	r.start()
	r.mustFlush("ab", "t", 0, 1, 2)
	if lost := r.stop(false); lost != 3 || len(r.b.numbers()) != 3 {
		t.Errorf("%d lost, and the healthy output has %v", lost, r.b.numbers())
	}
}

func TestADiskThatFailsCostsNothing(t *testing.T) {
	r := newRig(t, true)
	r.a.set(down)
	r.start()
	r.core.AwaitLoaded()
	for _, name := range []string{"a", "b"} {
		r.must(os.Rename(r.options.QueueDir(name), r.options.QueueDir(name)+".away"))
	}
	r.mustFlush("b", "t", 0)
	if got := r.b.numbers(); len(got) != 1 {
		t.Fatal("a chunk that was neither saved nor delivered was accepted")
	}
	for range 3 {
		if r.flush("ab", "t", 1) {
			t.Fatal("a chunk that was neither saved nor delivered was accepted")
		}
	}
	// The stop saves it, and the next run knows it.
	for _, name := range []string{"a", "b"} {
		r.must(os.Rename(r.options.QueueDir(name)+".away", r.options.QueueDir(name)))
	}
	r.stop(false)
	r.a.set(nil)
	r.start()
	r.mustFlush("ab", "t", 1)
	r.mustFlush("ab", "t", 2)
	r.a.await(t, 1, 2)
	r.b.await(t, 0, 1, 2)
	if r.processed != 3 {
		t.Errorf("3 chunks were processed %d times", r.processed)
	}
}

func TestManyPartitionsRecoverTogether(t *testing.T) {
	testenv.Slow(t)
	r := newRig(t, false)
	r.a.set(down)
	r.start()
	for n := range 2000 {
		r.mustFlush("a", fmt.Sprint(n), n)
	}
	r.awaitDown("a")
	r.a.set(nil)
	r.expectCounts("a", 2000, 0, 0)
}
