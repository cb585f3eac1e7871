package process

import (
	"errors"

	"sluice/internal/record"
	"sluice/internal/stage/process/secrets"
)

var errUnreadable = errors.New("the bytes could not be read as a record, so its keys are unknown")

// redactor takes each value of a record that the step covers to a masker.
type redactor struct {
	masker *masker
	only   fieldSet // nil for the whole record
	except fieldSet
	note   failureNote

	pass *pass
	// The records of a group stand together and share it, so it is searched once.
	group, maskedGroup *record.Group
	// failedAt and cause are the current record's first failure.
	failedAt string
	cause    error
}

func (w *redactor) begin(p *pass) {
	w.pass = p
	w.masker.onSecret = p.onSecret
	w.masker.finder.Refill()
}

func (w *redactor) end() {
	p, counts := w.pass, w.masker.counts
	w.pass, w.group, w.maskedGroup = nil, nil, nil
	w.masker.onSecret = nil
	clear(w.masker.counts[:])
	for kind, count := range counts {
		if count > 0 && !p.Trial {
			p.step.scope.Metrics.Redactions.WithLabelValues(p.step.label, secrets.Kind(kind).String()).Add(float64(count))
		}
	}
}

func (w *redactor) process(p *pass, r *record.Record) error {
	w.cause = nil
	r.DropRepeats()
	top := reach{only: w.only, except: w.except, all: w.only == nil}
	if p.everywhere {
		top.except, top.all = nil, true
	}
	for _, f := range r.View().Fields() {
		masked := w.maskField(r.Batch(), f.Key, f.Value, top)
		if masked != nil {
			r.Root().Set(f.Key, masked)
		}
	}
	if top.all && (r.View().Metadata() != nil || r.Group != nil) {
		w.maskEntryMetadata(r)
	}
	if w.cause == nil {
		return nil
	}
	return w.note.fail(p, r, record.KeyPath(w.failedAt), w.cause)
}

// maskField returns a top-level field's new value, or nil if it stays.
func (w *redactor) maskField(batch *record.Batch, key []byte, value record.Value, top reach) record.Value {
	if isMetadataKey(key) {
		top.all = false
	}
	if isBrokenData(key, value) {
		return w.maskBrokenData(batch, key, top)
	}
	masked, err := w.masker.maskField(batch, key, value, top)
	if err != nil && w.cause == nil {
		w.failedAt, w.cause = w.masker.showKey(key), err
	}
	return masked
}

// maskBrokenData masks the bytes whatever fields the step is narrowed to, since they may hold any.
func (w *redactor) maskBrokenData(batch *record.Batch, key []byte, top reach) record.Value {
	if w.masker.isExcepted(key, top) {
		return nil
	}
	w.failedAt, w.cause = record.BrokenKey, errUnreadable
	return w.masker.wholeMask(batch)
}

// maskEntryMetadata searches what Fluent Bit keeps beside the body, which outputs copy into it or send along.
func (w *redactor) maskEntryMetadata(r *record.Record) {
	r.SetMetadata(w.maskMap(r.Batch(), r.View().Metadata()))
	if r.Group == nil {
		return
	}
	if r.Group != w.group {
		masked := &record.Group{Metadata: w.maskMap(r.Batch(), r.Group.Metadata), Body: w.maskMap(r.Batch(), r.Group.Body)}
		w.group, w.maskedGroup = r.Group, masked
	}
	r.Group = w.maskedGroup
}

func (w *redactor) maskMap(batch *record.Batch, value record.Value) record.Value {
	masked, err := w.masker.maskField(batch, nil, value, reach{all: true})
	if err != nil && w.cause == nil {
		w.failedAt, w.cause = "metadata", err
	}
	if masked == nil {
		return value
	}
	return masked
}

// afterPanic masks every field but the Kubernetes metadata, and that too if the step covers some of it.
func (w *redactor) afterPanic(r *record.Record) {
	var walker setWalker
	mask := r.Batch().NewText([]byte(defaultMask))
	for _, f := range r.View().Fields() {
		inSet, inside := walker.enter(w.only, f.Key)
		if !isMetadataKey(f.Key) || inSet || len(inside) > 0 {
			r.Root().Set(f.Key, mask)
		}
	}
	r.DropRepeats()
	r.SetMetadata(nil)
	r.Group = nil
}
