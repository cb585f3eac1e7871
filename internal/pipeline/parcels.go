package pipeline

import (
	"sluice/internal/delivery"
	"sluice/internal/output"
	"sluice/internal/record"
)

// leavingTag returns the tag of a record on its route.
func (w *plan) leavingTag(r *record.Record, c delivery.Copy) record.Tag {
	template := w.pipeline.routes[c.Route].tag
	if template.IsZero() && !c.Reemitted {
		return w.tag
	}
	if template.IsConstant() && !c.Reemitted {
		return record.Tag{Text: template.String()}
	}
	w.scratch = w.scratch[:0]
	if c.Reemitted {
		w.scratch = append(w.scratch, record.ReemitPrefix...)
	}
	if template.IsZero() {
		w.scratch = append(w.scratch, w.tag.Text...)
	} else {
		w.scratch = template.Append(w.scratch, w.tag, r.View(), w.batch.Finder())
	}
	if string(w.scratch) != w.lastTag {
		known, ok := w.tags[string(w.scratch)]
		if !ok {
			known = string(w.scratch)
			w.tags[known] = known
		}
		w.lastTag = known
	}
	return record.Tag{Text: w.lastTag, Reemitted: c.Reemitted}
}

// pack adds a record to an output's parcel. The owner is that output, or the one whose secondary it is.
func (w *plan) pack(number, owner int, r *record.Record, tag record.Tag, c delivery.Copy) {
	view := r.View()
	outputs := w.pipeline.outputs
	if key := outputs[number].metadataKeyFor(outputs[owner]); len(key) > 0 && view.HasMetadata() {
		w.scratch = view.AppendAllMetadata(w.scratch[:0])
		fork := r.Fork()
		setKeepingOriginal(fork.Root(), key, w.batch.Keep(w.scratch))
		view = fork.View()
	}
	parcel := &w.parcels[number]
	parcel.Events = append(parcel.Events, output.Event{Record: view, Tag: tag})
	parcel.Copies = append(parcel.Copies, c)
}

// setKeepingOriginal moves what the record itself has under key to original_<key>.
func setKeepingOriginal(body *record.Object, key []byte, value record.Value) {
	if own := body.Get(key); own != nil {
		setKeepingOriginal(body, append([]byte("original_"), key...), own)
	}
	body.Set(key, value)
}
