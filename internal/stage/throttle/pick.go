package throttle

import (
	"slices"

	"sluice/internal/record"
)

// fieldIndex finds the quotas that want a value of one field. Each list has the best quota first.
type fieldIndex struct {
	path    record.Path
	byText  map[string][]*quota
	byTyped map[string][]*quota // those that want a boolean or number, once more
}

// index makes the quotas, given best first, quick to pick. It warns of those that another always outranks.
func (set *quotaSet) index(ranked []*quota) {
	users := map[string]int{}
	for _, q := range ranked {
		for _, d := range q.demands {
			users[d.String()]++
		}
	}
	first := map[string]*quota{}
	fields := map[*record.Path]*fieldIndex{}
	for rank, q := range ranked {
		q.rank = rank
		demands := q.describeDemands()
		if earlier := first[demands]; earlier != nil {
			q.At.Warnf("can never apply: quota %q comes first and has the same match_by", earlier.Name)
			continue
		}
		first[demands] = q
		set.indexByRarestDemand(q, users, fields)
	}
	if catchAll := first[""]; catchAll != nil && set.fallback != nil {
		set.fallback.At.Warnf("can never apply: quota %q has no match_by, so it matches every record", catchAll.Name)
	}
}

// indexByRarestDemand puts q under the value that it shares with the fewest other quotas.
func (set *quotaSet) indexByRarestDemand(q *quota, users map[string]int, fields map[*record.Path]*fieldIndex) {
	values := slices.DeleteFunc(slices.Clone(q.demands), func(d demand) bool { return d.absent })
	if len(values) == 0 {
		q.unchecked = q.demands
		set.unindexed = append(set.unindexed, q)
		return
	}
	rarest := slices.MinFunc(values, func(a, b demand) int { return users[a.String()] - users[b.String()] })
	q.unchecked = slices.DeleteFunc(slices.Clone(q.demands), func(d demand) bool { return d.String() == rarest.String() })

	field := fields[rarest.path]
	if field == nil {
		field = &fieldIndex{path: *rarest.path, byText: map[string][]*quota{}, byTyped: map[string][]*quota{}}
		fields[rarest.path] = field
		set.fields = append(set.fields, field)
	}
	field.byText[rarest.text] = append(field.byText[rarest.text], q)
	if rarest.typed != "" {
		field.byTyped[rarest.typed] = append(field.byTyped[rarest.typed], q)
	}
}

// pick returns the quota that applies to r, or nil.
func (set *quotaSet) pick(r *record.Record, buffer *textBuffer) *quota {
	best := betterMatch(nil, set.unindexed, r, buffer)
	for _, field := range set.fields {
		value := r.Get(field.path)
		text, present := buffer.of(value)
		if !present {
			continue
		}
		best = betterMatch(best, field.byText[string(text)], r, buffer)
		if len(field.byTyped) > 0 {
			best = betterMatch(best, field.byTyped[string(buffer.typed(value))], r, buffer)
		}
	}
	if best == nil {
		return set.fallback
	}
	return best
}

// betterMatch returns the first of the ranked candidates that matches r and outranks best, or else best.
func betterMatch(best *quota, candidates []*quota, r *record.Record, buffer *textBuffer) *quota {
	for _, q := range candidates {
		if best != nil && best.rank <= q.rank {
			break
		}
		if q.matches(r, buffer) {
			return q
		}
	}
	return best
}

func (q *quota) matches(r *record.Record, buffer *textBuffer) bool {
	for i := range q.unchecked {
		if !q.unchecked[i].metBy(r, buffer) {
			return false
		}
	}
	return true
}
