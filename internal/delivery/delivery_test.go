package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"sluice/internal/output"
)

const noHold = 1

func TestEqualChunksAreNotDuplicates(t *testing.T) {
	inRig(t, setup{}, func(r *rig) {
		r.wantFlush(0, true, 0)
		r.wantFlush(0, true, 0)
		r.sinks[0].set(refusing)
		r.wantFlush(0, false, 0)
		r.wantFlush(0, false, 0)
		r.sinks[0].set(healthy)
		time.Sleep(10 * time.Second)
		r.wantFlush(0, true, 0)
		r.wantFlush(0, true, 0)
		if _, copies := r.sinks[0].count(); copies != 4*chunkRecords {
			t.Errorf("four equal chunks gave %d records", copies)
		}
	})
}

func TestARetryRepeatsNothingThatIsDone(t *testing.T) {
	for _, holdLimit := range []int64{0, noHold} {
		inRig(t, setup{outputs: 2, holdLimit: holdLimit}, func(r *rig) {
			r.sinks[1].set(func(_ context.Context, events []output.Event) (int, error) {
				return min(len(events), 1), errors.New("reset")
			})
			for settled := false; !settled; settled, _ = r.flush(0) {
				time.Sleep(time.Second)
			}
			r.wantOnce(0, 1)
			r.wantOnce(1, 1)
			if r.planned.Load() != 1 {
				t.Errorf("planned %d times", r.planned.Load())
			}
			distinct := map[[12]byte]bool{}
			for _, s := range r.sinks {
				for _, tries := range s.ids {
					for _, id := range tries {
						distinct[id] = true
					}
				}
			}
			if len(distinct) != 2*chunkRecords {
				t.Errorf("%d ids for 20 copies", len(distinct))
			}
			r.wantMetric(r.scope.Metrics.OutputDelivered.WithLabelValues("1"), 10)
			r.wantMetric(r.scope.Metrics.OutputRetried.WithLabelValues("1"), 9)
			r.wantMetric(r.scope.Metrics.OutputPending.WithLabelValues("1"), 0)
		})
	}
}

func TestHeldChunksArriveWithoutTheHost(t *testing.T) {
	inRig(t, setup{}, func(r *rig) {
		r.sinks[0].set(refusing)
		for n := range 100 {
			r.wantFlush(n, false, 0)
		}
		time.Sleep(3 * time.Hour)
		r.sinks[0].set(healthy)
		time.Sleep(5100 * time.Millisecond)
		r.wantOnce(0, 100)
		if writes := r.sinks[0].writes; writes < 3*3600/5 || writes > 3*3600/2 {
			t.Errorf("%d writes in three hours, want one probe each 2.5 to 5 s", writes)
		}
		r.wantFlush(7, true, 0)
		r.wantOnce(0, 100)
		r.wantMetric(r.scope.Metrics.HeldBytes, 0)
		if log := r.log.String(); strings.Count(log, "output is down") > 181 || !strings.Contains(log, "output works again") {
			t.Errorf("the log is\n%s", log)
		}
	})
}

func TestASilentOutputDelaysOneFlushAndItsLateAckCounts(t *testing.T) {
	inRig(t, setup{outputs: 2}, func(r *rig) {
		r.sinks[0].set(slow(20*time.Second, healthy))
		r.wantFlush(0, false, flushTimeout)
		r.wantFlush(1, false, 0)
		r.wantFlush(0, false, 0)
		r.wantOnce(1, 2)
		time.Sleep(time.Minute)
		r.wantFlush(0, true, 0)
		r.wantOnce(0, 2)
	})
}

func TestOneHungWriteIsWaitedForOnce(t *testing.T) {
	inRig(t, setup{}, func(r *rig) {
		r.sinks[0].set(slow(30*time.Second, healthy))
		r.wantFlush(0, false, flushTimeout)
		r.sinks[0].set(healthy)
		time.Sleep(time.Second)
		r.flush(1) // the probe
		r.wantOnce(0, 1)
		r.wantFlush(0, false, 0)
		r.wantFlush(2, true, 0)
	})
}

func TestSlowPlanningEndsTheWaitButNotTheWork(t *testing.T) {
	inRig(t, setup{holdLimit: noHold}, func(r *rig) {
		r.planTime = time.Minute
		r.wantFlush(0, false, flushTimeout)
		r.wantFlush(1, false, 0)
		time.Sleep(2 * time.Minute)
		r.wantFlush(0, true, 0)
		r.wantOnce(0, 1)
		if r.planned.Load() != 1 {
			t.Errorf("%d chunks were taken on at once", r.planned.Load())
		}
	})
}

func TestRefusedOrPanickingRecordsDelayNoOthers(t *testing.T) {
	inRig(t, setup{secondary: true}, func(r *rig) {
		r.sinks[0].set(func(ctx context.Context, events []output.Event) (int, error) {
			switch number(events[0]) / chunkRecords {
			case 0:
				return 0, fmt.Errorf("no privilege: %w", output.ErrRefused)
			case 1:
				panic("a fault in the output")
			}
			return healthy(ctx, events)
		})
		r.wantFlush(0, false, 0)
		r.wantFlush(1, false, 0)
		for n := range 70 {
			r.wantFlush(2+n, true, 0)
			time.Sleep(time.Second)
		}
		r.wantOnce(0, 70)
		r.wantOnce(1, 2)
	})
}

func TestManyRefusedChunksAreRetriedAtABoundedPace(t *testing.T) {
	inRig(t, setup{}, func(r *rig) {
		var writes atomic.Int64
		r.sinks[0].set(func(context.Context, []output.Event) (int, error) {
			writes.Add(1)
			return 0, output.ErrRefused
		})
		const chunks, span = 500, 10 * time.Second
		for n := range chunks {
			r.wantFlush(n, false, 0)
		}
		time.Sleep(span)
		if got, most := writes.Load()-chunks, int64(20*span.Seconds()); got > most || got < most/4 {
			r.t.Errorf("%d retries, want up to %d", got, most)
		}
	})
}

func TestAChunkThatAlwaysFailsDoesNotKeepTheOutputDown(t *testing.T) {
	inRig(t, setup{}, func(r *rig) {
		r.sinks[0].set(func(ctx context.Context, events []output.Event) (int, error) {
			if number(events[0]) == 0 {
				return refusing(ctx, events)
			}
			return healthy(ctx, events)
		})
		r.wantFlush(0, false, 0)
		const chunks = 600
		retries := 0
		for n := range chunks {
			time.Sleep(200 * time.Millisecond)
			if settled, _ := r.flush(1 + n); !settled {
				retries++
			}
		}
		time.Sleep(10 * time.Second)
		if r.wantOnce(0, chunks); retries > chunks/5 {
			t.Errorf("%d of %d good chunks were answered with a retry", retries, chunks)
		}
	})
}

func TestPastTheLimitChunksAreLostOnlyIfTheHostStaysAway(t *testing.T) {
	inRig(t, setup{holdLimit: 4000}, func(r *rig) {
		r.sinks[0].set(refusing)
		for n := range 10 {
			r.wantFlush(n, false, 0)
		}
		if held := testutil.ToFloat64(r.scope.Metrics.HeldBytes); held == 0 || held > 4000 || !strings.Contains(r.log.String(), "hold_limit is reached") {
			t.Fatalf("holding %v bytes\n%s", held, &r.log)
		}
		r.sinks[0].set(healthy)
		time.Sleep(2100 * time.Second)
		for n := range 9 {
			r.wantFlush(n, true, 0)
		}
		r.wantOnce(0, 9)
		time.Sleep(time.Hour)
		r.wantMetric(r.scope.Metrics.OutputDropped.WithLabelValues("0", "lost"), chunkRecords)
		r.wantMetric(r.scope.Metrics.OutputPending.WithLabelValues("0"), 0)
	})
}

func TestTheSecondaryTakesOverAndHandsBack(t *testing.T) {
	inRig(t, setup{secondary: true}, func(r *rig) {
		r.sinks[0].set(slow(2*time.Second, refusing))
		r.wantFlush(0, false, flushTimeout)
		r.wantFlush(1, false, 0)
		time.Sleep(secondaryAfter - time.Second)
		r.wantOnce(1, 0)
		time.Sleep(5 * time.Second)
		r.wantOnce(1, 2)
		r.wantMetric(r.scope.Metrics.OutputDiverted.WithLabelValues("0"), 20)

		r.sinks[0].set(healthy)
		time.Sleep(5 * time.Second)
		r.flush(2) // the probe
		r.wantOnce(0, 1)
		r.wantFlush(3, true, 0)
		r.wantOnce(0, 2)
	})
}

func TestTheSecondaryStepsInEarlyWhenRoomRunsOut(t *testing.T) {
	for holdLimit, mostRetries := range map[int64]int{noHold: 0, 4000: 3, 128 << 20: 1024} {
		inRig(t, setup{secondary: true, holdLimit: holdLimit}, func(r *rig) {
			r.sinks[0].set(refusing)
			retries := 0
			for n := range 1500 {
				if settled, _ := r.flush(n); !settled {
					retries++
				}
			}
			time.Sleep(time.Second)
			if r.wantOnce(1, 1500); retries > mostRetries || strings.Contains(r.log.String(), "hold_limit is reached") {
				t.Errorf("hold_limit %d: %d retries\n%s", holdLimit, retries, &r.log)
			}
		})
	}
}

func TestExit(t *testing.T) {
	check := func(name string, atExit behaviour, secondary behaviour, wantOwn, wantDiverted int, within time.Duration) {
		t.Run(name, func(t *testing.T) {
			inRig(t, setup{secondary: secondary != nil}, func(r *rig) {
				r.sinks[0].set(refusing)
				for n := range 20 {
					r.wantFlush(n, false, 0)
				}
				if r.sinks[0].set(atExit); secondary != nil {
					r.sinks[1].set(secondary)
				}
				start := time.Now()
				undelivered := r.Close()
				if took := time.Since(start); took > within || undelivered != (20-wantOwn-wantDiverted)*chunkRecords || !r.sinks[0].closed {
					t.Errorf("%d undelivered after %s", undelivered, took)
				}
				if r.wantOnce(0, wantOwn); secondary != nil {
					r.wantOnce(1, wantDiverted)
				}
				if undelivered > 0 && !strings.Contains(r.log.String(), "records=200") {
					t.Errorf("the count is not in the log:\n%s", &r.log)
				}
			})
		})
	}
	refusesRecords := func(context.Context, []output.Event) (int, error) { return 0, output.ErrRefused }
	check("the last try works", healthy, healthy, 20, 0, 0)
	check("still down", refusing, nil, 0, 0, 0)
	check("silent", slow(time.Hour, healthy), nil, 0, 0, flushTimeout)
	check("down with a secondary", refusing, healthy, 0, 20, 0)
	check("refused with a secondary", refusesRecords, healthy, 0, 20, 0)
	check("silent with a secondary", slow(time.Hour, healthy), healthy, 0, 20, 2*time.Second)
	check("both down", refusing, refusing, 0, 0, 0)
	check("both refuse", refusesRecords, refusesRecords, 0, 0, 0)
}

func TestAtExitTheSecondaryTakesAHungWriteThatThereWasNoRoomToHold(t *testing.T) {
	inRig(t, setup{secondary: true, holdLimit: noHold}, func(r *rig) {
		r.sinks[0].set(slow(time.Hour, healthy))
		r.wantFlush(0, false, flushTimeout)
		if undelivered := r.Close(); undelivered != 0 {
			t.Errorf("%d undelivered", undelivered)
		}
		r.wantOnce(1, 1)
	})
}

func TestAWriteThatFailsAfterTheHostGaveUpIsCountedAsLost(t *testing.T) {
	inRig(t, setup{holdLimit: noHold}, func(r *rig) {
		r.sinks[0].set(slow(90*time.Minute, refusing))
		r.wantFlush(0, false, flushTimeout)
		time.Sleep(3 * time.Hour)
		r.wantMetric(r.scope.Metrics.OutputDropped.WithLabelValues("0", "lost"), chunkRecords)
		r.wantMetric(r.scope.Metrics.OutputPending.WithLabelValues("0"), 0)
	})
}

func TestRandomFaultsLoseAndRepeatNothing(t *testing.T) {
	const workers, chunksEach = 4, 30
	for seed := range uint64(12) {
		inRig(t, setup{outputs: 2, secondary: seed%2 == 0, holdLimit: []int64{0, noHold, 5000}[seed%3]}, func(r *rig) {
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 0))
			draw := func(n int) int {
				mu.Lock()
				defer mu.Unlock()
				return random.IntN(n)
			}
			for _, s := range r.sinks {
				s.set(func(ctx context.Context, events []output.Event) (int, error) {
					time.Sleep([]time.Duration{0, 0, time.Second, 40 * time.Second}[draw(4)])
					if draw(2) == 0 {
						return healthy(ctx, events)
					}
					return draw(len(events)), []error{errors.New("reset"), output.ErrRefused}[draw(2)]
				})
			}
			var host sync.WaitGroup
			for n := range workers * chunksEach {
				host.Go(func() {
					for settled := false; !settled; {
						time.Sleep(time.Duration(draw(60_000)) * time.Millisecond)
						var took time.Duration
						if settled, took = r.flush(n); took > flushTimeout {
							t.Errorf("a flush took %s", took)
						}
					}
				})
			}
			host.Wait()
			if len(r.sinks) == 3 {
				for n, copies := range r.sinks[2].got {
					r.sinks[0].got[n] += copies
				}
			}
			r.wantOnce(0, workers*chunksEach)
			r.wantOnce(1, workers*chunksEach)
			r.wantMetric(r.scope.Metrics.HeldBytes, 0)
			if undelivered := r.Close(); undelivered != 0 || r.planned.Load() != workers*chunksEach {
				t.Errorf("seed %d: %d undelivered, %d planned", seed, undelivered, r.planned.Load())
			}
		})
	}
}
