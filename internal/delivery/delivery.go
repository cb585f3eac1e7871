// Package delivery keeps track of who still needs which record, and sees that they get it.
//
// A chunk becomes one job for each output that has records in it. The first flush, the host's
// retry and the background retry all start jobs the same way, and a job runs one attempt at a time.
// docs/delivery.md states the promises.
package delivery

import (
	"container/list"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

// Chunk is one flush's input, in memory that stays unchanged until its Plan is released.
type Chunk struct {
	Tag      record.Tag
	Data     []byte
	Received time.Time // at its first flush
}

// Copy is all that must be remembered to build an event again from its chunk.
type Copy struct {
	Record, Route uint32
	Reemitted     bool
}

// Parcel is one output's share of a chunk: events, and the copy that each stands for.
type Parcel struct {
	Events []output.Event
	Copies []Copy
}

// Plan holds the parcels made from a chunk, until it is released.
type Plan interface {
	Parcel(output int) Parcel
	Release()
}

// Stages turns chunks into events. Outputs are numbered as in Options.Destinations.
type Stages interface {
	// Plan makes every decision about a new chunk, charging quotas and counting as it goes.
	Plan(ctx context.Context, chunk Chunk) Plan
	// Rebuild makes exactly these copies again for one output, deciding and counting nothing.
	// The owner is the output that they were meant for, which differs when a secondary takes them.
	Rebuild(ctx context.Context, chunk Chunk, copies []Copy, output, owner int) Plan
}

// Destination is an output with its secondary. Secondaries must not form a cycle.
type Destination struct {
	Name           string
	Output         output.Output
	Secondary      string // a destination's name, or ""
	SecondaryAfter time.Duration
}

// Options configure a Core.
type Options struct {
	Stages       Stages
	Destinations []Destination
	FlushTimeout time.Duration
	HoldLimit    int64
}

// Core delivers one instance's chunks.
type Core struct {
	stages       Stages
	lanes        []*lane
	flushTimeout time.Duration
	holdLimit    int64
	scope        telemetry.Scope
	buffers      bufferPool

	overLimit, loss         *telemetry.Trouble
	okSeconds, retrySeconds prometheus.Observer

	// mu guards what follows, and every chunk, job and lane. It is never held across I/O.
	mu      sync.Mutex
	ctx     context.Context // of the attempts that start now
	cancel  context.CancelFunc
	phase   phase
	nextID  uint64
	running int           // goroutines that plan or write
	overdue int           // chunks that the host stopped waiting for while they were being planned
	changed chan struct{} // signalled when running drops, for Close

	awaited    map[fingerprint][]*chunk // answered with a retry, and not yet come back for
	unheld     list.List                // those of them that keep no bytes, oldest first
	heldBytes  int64
	heldChunks int
	timer      *time.Timer
	timerDue   time.Time
}

// phase is where a Core is in its life.
type phase uint8

const (
	open      phase = iota
	lastTry         // closing: each output gets one more chance
	diverting       // closing: what is left goes to secondaries
	closed
)

// New returns a Core whose outputs are already started, or will be before the first Flush.
func New(options Options, scope telemetry.Scope) *Core {
	d := &Core{
		stages: options.Stages, flushTimeout: options.FlushTimeout, holdLimit: options.HoldLimit, scope: scope,
		lanes:        newLanes(options.Destinations, scope),
		overLimit:    scope.Trouble("hold_limit is reached, so chunks now depend on Fluent Bit's buffer and Retry_Limit"),
		loss:         scope.Trouble("records are lost"),
		okSeconds:    scope.Metrics.FlushDuration.WithLabelValues("ok"),
		retrySeconds: scope.Metrics.FlushDuration.WithLabelValues("retry"),
		nextID:       rand.Uint64() >> 1, // low enough never to wrap, which would cost MongoDB's index its order
		changed:      make(chan struct{}, 1),
		awaited:      map[fingerprint][]*chunk{},
	}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	scope.Metrics.HoldLimit.Set(float64(options.HoldLimit))
	return d
}

// locked runs change under the lock, which a panic then cannot leave held.
func (d *Core) locked(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

// signal wakes whoever waits on a channel of capacity one, now or next.
func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
