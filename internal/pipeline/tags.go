package pipeline

import "sluice/internal/record"

// leavingTag returns the tag of a record on its route.
func (w *pass) leavingTag(d departure) record.Tag {
	template, reemitted := &w.pipeline.routes[d.route].tag, d.reemittedBy != nil
	if template.IsZero() && !reemitted {
		return w.tag
	}
	if template.IsConstant() && !reemitted {
		return record.Tag{Text: template.String()}
	}
	w.scratch = w.scratch[:0]
	if reemitted {
		w.scratch = append(w.scratch, record.ReemitPrefix...)
	}
	if template.IsZero() {
		w.scratch = append(w.scratch, w.tag.Text...)
	} else {
		w.scratch = template.Append(w.scratch, w.tag, d.record.View(), w.batch.Finder())
	}
	if string(w.scratch) != w.lastTag {
		known, ok := w.tags[string(w.scratch)]
		if !ok {
			known = string(w.scratch)
			w.tags[known] = known
		}
		w.lastTag = known
	}
	return record.Tag{Text: w.lastTag, Reemitted: reemitted}
}
