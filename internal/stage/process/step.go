package process

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/config"
	"sluice/internal/match/condition"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

// worker does a step's work. It serves one run at a time and is used again for later ones, so its
// fields are scratch memory that needs no lock.
type worker interface {
	// process returns errDrop, or the cause of a failure. If it edits the record before its last
	// chance to fail or panic, it calls pass.checkpoint first.
	process(p *pass, r *record.Record) error
}

// A worker or fieldWorker may have these methods, which are called once for each run.
type (
	beginner interface{ begin(p *pass) }
	ender    interface{ end() } // called even after a panic
)

var errDrop = errors.New("the record is to be dropped")

// safeguard is a worker that no record may get past untreated. Its step also takes the records for
// which the condition cannot be evaluated, and broken ones, whose fields a condition cannot see.
type safeguard interface {
	// afterPanic makes the record safe without the code that panicked.
	afterPanic(r *record.Record)
}

// step is one configured processor.
type step struct {
	at              config.Node
	label, typeName string
	when            condition.Condition
	removesSource   bool
	isSafeguard     bool
	dropReason      string
	newWorker       func() worker
	idle            sync.Pool // of *pass

	scope                     telemetry.Scope
	failureLog                *telemetry.RateLimitedLog // nil if failures are noted in the records
	failures, panics, dropped prometheus.Counter
	lastFailure               atomic.Pointer[time.Time] // nil unless failureLog has a recovery to come
}

// recoveryTime is how long a step must go without a failure to have recovered.
// One clean chunk proves little, since good and bad lines alternate.
const recoveryTime = time.Minute

func newStep(label, typeName string, settings Settings, shared *Shared) *step {
	common, scope := settings.common(), shared.scope.With("processor", label, "type", typeName)
	s := &step{
		at: common.At, label: label, typeName: typeName, when: common.If, newWorker: settings.build(shared), scope: scope,
		failures: scope.Metrics.ProcessorFailures.WithLabelValues(label, typeName, "failed"),
		panics:   scope.Metrics.ProcessorFailures.WithLabelValues(label, typeName, "panic"),
	}
	dropReason, onFailure := telemetry.DroppedByProcessor, "a processor failed and left the record as it was"
	switch settings := settings.(type) {
	case interface{ removesSource() bool }:
		s.removesSource = settings.removesSource()
	case *sampleSettings:
		dropReason = telemetry.DroppedBySample
	case *redactSettings:
		s.isSafeguard, onFailure = true, "a value could not be searched for secrets, and was masked whole"
	}
	s.dropReason = dropReason
	s.dropped = scope.Metrics.Dropped.WithLabelValues(dropReason)
	if !common.At.Has("failure_key") {
		s.failureLog = scope.WarningLog(onFailure)
	}
	return s
}

// pass is one step's run over the records of one chunk.
type pass struct {
	Call
	step    *step
	worker  worker
	records []*record.Record
	next    int // the record being worked on
	kept    int // records before it that were not dropped

	saved            *record.Record // the current record at its checkpoint
	trace            *StepTrace
	failures, panics int
	firstFailure     error
}

func (s *step) run(call Call, records []*record.Record) []*record.Record {
	p, _ := s.idle.Get().(*pass)
	if p == nil {
		p = &pass{worker: s.newWorker()}
	}
	p.Call, p.step, p.records = call, s, records
	p.run()
	kept := p.kept
	clear(records[kept:])
	if !call.Trial {
		p.report()
	}
	if p.panics == 0 { // otherwise the worker's memory is not to be trusted
		*p = pass{worker: p.worker}
		s.idle.Put(p)
	}
	return records[:kept]
}

// run sets up one guard for all records, and a new one after each panic.
func (p *pass) run() {
	if w, ok := p.worker.(ender); ok {
		defer func() { _ = p.guard(w.end) }()
	}
	if w, ok := p.worker.(beginner); ok {
		_ = p.guard(func() { w.begin(p) }) // the records then fare as they can
	}
	for p.next < len(p.records) {
		err := p.guard(p.processRest)
		if err != nil {
			p.afterPanic(err)
		}
	}
}

// afterPanic moves on from the record on which the worker panicked.
func (p *pass) afterPanic(cause error) {
	p.panics++
	if !p.Trial {
		p.step.scope.Metrics.LastErrors.Set("processor", p.step.label, cause)
	}
	p.rollBack()
	if w, ok := p.worker.(safeguard); ok {
		err := p.guard(func() { w.afterPanic(p.records[p.next]) })
		if err != nil {
			cause = errDrop
		}
	}
	p.finish(cause)
}

func (p *pass) guard(work func()) (err error) {
	if !p.Trial {
		return p.step.scope.Guard(func() error {
			work()
			return nil
		})
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	work()
	return nil
}

func (p *pass) processRest() {
	for p.next < len(p.records) {
		r := p.records[p.next]
		held := p.takes(r)
		if p.Trace != nil {
			p.trace = &StepTrace{Label: p.step.label, Type: p.step.typeName, Held: held, Before: r.View().AppendBody(nil), TimeBefore: r.Time}
		}
		var err error
		if held {
			err = p.worker.process(p, r)
		}
		if err != nil && !errors.Is(err, errDrop) {
			p.failures++
			if p.firstFailure == nil {
				p.firstFailure = err
			}
		}
		p.finish(err)
	}
}

// takes reports whether the step works on a record.
func (p *pass) takes(r *record.Record) bool {
	when := &p.step.when
	if !p.step.isSafeguard {
		return when.Holds(r, p.Tag)
	}
	return p.everywhere || when.MayHold(r, p.Tag) || r.Kind(brokenPath) == record.Binary
}

var brokenPath = record.KeyPath(record.BrokenKey)

// finish moves on from the current record.
func (p *pass) finish(err error) {
	r, trace := p.records[p.next], p.trace
	p.next++
	p.saved, p.trace = nil, nil
	dropped := err != nil && errors.Is(err, errDrop)
	if !dropped {
		p.records[p.kept] = r
		p.kept++
	} else if p.OnDrop != nil {
		p.OnDrop(r, p.step.dropReason, p.step.label)
	}
	if trace != nil {
		trace.Dropped, trace.After, trace.TimeAfter = dropped, r.View().AppendBody(nil), r.Time
		if !dropped {
			trace.Failure = err
		}
		p.Trace(*trace)
	}
}

// checkpoint notes the state that rollBack, or a panic, returns the current record to.
// Objects opened before it are no longer valid.
func (p *pass) checkpoint() { p.saved = p.records[p.next].Fork() }

func (p *pass) rollBack() {
	if p.saved != nil {
		*p.records[p.next] = *p.saved
	}
}

func (p *pass) report() {
	s := p.step
	if dropped := len(p.records) - p.kept; dropped > 0 {
		s.dropped.Add(float64(dropped))
	}
	if p.panics > 0 {
		s.panics.Add(float64(p.panics))
	}
	if p.failures > 0 {
		s.failures.Add(float64(p.failures))
		s.scope.Metrics.LastErrors.Set("processor", s.label, p.firstFailure)
		if s.failureLog != nil {
			s.failureLog.Fail(p.firstFailure, "tag", p.Tag, "records", p.failures)
			s.lastFailure.Store(new(s.scope.Now()))
		}
		return
	}
	last := s.lastFailure.Load()
	if last == nil || s.scope.Now().Sub(*last) < recoveryTime {
		return
	}
	isFirstToNotice := s.lastFailure.CompareAndSwap(last, nil)
	if isFirstToNotice {
		s.failureLog.Recover("the processor has stopped failing")
	}
}
