package throttle

import (
	"slices"

	"sluice/internal/record"
)

// fieldIndex holds the quotas that are filed under one field, by the value they want, best first.
type fieldIndex struct {
	path   record.Path
	quotas map[string][]*quota
}

// file indexes quotas that are given best first, and warns of those that another always outranks.
func (set *quotaSet) file(ranked []*quota) {
	users := map[string]int{}
	for _, q := range ranked {
		for _, d := range q.demands {
			users[d.String()]++
		}
	}
	fields, first := map[string]*fieldIndex{}, map[string]*quota{}
	for rank, q := range ranked {
		q.rank = rank
		demands := q.describeDemands()
		if earlier := first[demands]; earlier != nil {
			q.At.Warnf("can never apply: quota %q comes first and has the same match_by", earlier.Name)
			continue
		}
		first[demands], q.unproven = q, q.demands
		values := slices.DeleteFunc(slices.Clone(q.demands), func(d demand) bool { return d.absent })
		if len(values) == 0 {
			set.unfiled = append(set.unfiled, q)
			continue
		}
		rarest := slices.MinFunc(values, func(a, b demand) int { return users[a.String()] - users[b.String()] })
		q.unproven = slices.DeleteFunc(slices.Clone(q.demands), func(d demand) bool { return d.String() == rarest.String() })
		if fields[rarest.field] == nil {
			fields[rarest.field] = &fieldIndex{path: rarest.path, quotas: map[string][]*quota{}}
			set.fields = append(set.fields, fields[rarest.field])
		}
		fields[rarest.field].quotas[rarest.text] = append(fields[rarest.field].quotas[rarest.text], q)
	}
	if catchAll := first[""]; catchAll != nil && set.fallback != nil {
		set.fallback.At.Warnf("can never apply: quota %q has no match_by, so it matches every record", catchAll.Name)
	}
}

// pick returns the quota that applies to r, or nil.
func (set *quotaSet) pick(r *record.Record, text *textBuffer) *quota {
	best := betterMatch(nil, set.unfiled, r, text)
	for _, field := range set.fields {
		if value, present := text.of(r.Get(field.path)); present {
			best = betterMatch(best, field.quotas[string(value)], r, text)
		}
	}
	if best == nil {
		return set.fallback
	}
	return best
}

// betterMatch returns the first of the ranked candidates that matches r and outranks best, or else best.
func betterMatch(best *quota, candidates []*quota, r *record.Record, text *textBuffer) *quota {
	for _, q := range candidates {
		if best != nil && best.rank < q.rank {
			break
		}
		if q.matches(r, text) {
			return q
		}
	}
	return best
}

func (q *quota) matches(r *record.Record, text *textBuffer) bool {
	for i := range q.unproven {
		d := &q.unproven[i]
		if value, present := text.of(r.Get(d.path)); present == d.absent || present && string(value) != d.text {
			return false
		}
	}
	return true
}
