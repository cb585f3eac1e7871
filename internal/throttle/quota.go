package throttle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/config"
	"sluice/internal/record"
)

// quota is a Quota made ready for judging.
type quota struct {
	Quota
	demands []demand
	rank    int // of the quotas that match, the lowest rank applies
	excess  Verdict
	// identity starts the key of each of its groups. It follows from the settings that give counts
	// their meaning, so a quota that is read again unchanged finds its buckets.
	identity groupKey

	passedTotal, excessTotal prometheus.Counter
	// Verdicts not yet added to those counters, guarded by the Throttle's mutex.
	passed, refused int
}

// demand is one pair of match_by.
type demand struct {
	field  string
	path   record.Path
	text   string
	absent bool // written as null: the field must be missing or nil
}

// quotaSet is the quotas in force. Its structure never changes; a reload replaces it whole.
type quotaSet struct {
	all      []*quota
	fallback *quota // nil where there is no default
	// Each quota is filed under the one demand that it shares with the fewest others.
	fields  []*fieldIndex
	unfiled []*quota
}

type fieldIndex struct {
	path   record.Path
	quotas map[string][]*quota
}

func newQuotaSet(list *QuotaList, hasher *hasher) *quotaSet {
	set := &quotaSet{}
	names := map[string]bool{}
	add := func(settings Quota, fallbackName string) *quota {
		settings.check()
		q := &quota{Quota: settings, demands: demandsOf(&settings), excess: Drop}
		if q.Name = strings.ToValidUTF8(cmp.Or(q.Name, fallbackName), "\uFFFD"); names[q.Name] {
			q.At.Warnf("another quota is called %q too, so logs and metrics cannot tell them apart", q.Name)
		}
		names[q.Name] = true
		if q.Action == actionReemit {
			q.excess = Reemit
		}
		q.identity = hasher.extend(groupKey{}, fmt.Appendf(nil, "%q %q %q %d %d %d %t %s",
			q.Name, q.describeDemands(), q.groupKeys(), q.BucketSize, q.BucketBytes, q.Duration, q.UseApproxRate, q.Clock))
		set.all = append(set.all, q)
		return q
	}
	var ranked []*quota
	for i, settings := range list.Quotas {
		q := add(settings, fmt.Sprintf("quotas[%d]", i))
		if at := q.At.Key("match_by"); at.Kind() == config.Map && len(q.MatchBy) == 0 {
			// Quota files of the Fluentd plugin rely on this.
			at.Warnf("is empty, so the quota never applies; leave match_by out to match every record")
			continue
		}
		ranked = append(ranked, q)
	}
	if list.Default != nil {
		set.fallback = add(*list.Default, "default")
		if len(set.fallback.MatchBy) > 0 {
			set.fallback.At.Key("match_by").Warnf("has no effect, since the default takes whatever no quota matches")
		}
	}
	slices.SortStableFunc(ranked, func(a, b *quota) int { return len(b.demands) - len(a.demands) })
	set.file(ranked)
	return set
}

func demandsOf(q *Quota) (demands []demand) {
	at := q.At.Key("match_by")
	nulls := map[string]bool{}
	for _, entry := range at.Entries() {
		nulls[entry.Key] = entry.Value.Kind() == config.Missing
	}
	for _, pair := range q.MatchBy {
		path, err := record.ParsePath(pair.Key)
		if err != nil {
			at.Errorf("%v", err)
		}
		demands = append(demands, demand{field: pair.Key, path: path, text: pair.Value, absent: nulls[pair.Key]})
	}
	return demands
}

func (d demand) String() string {
	if d.absent {
		return d.field + " is missing"
	}
	return fmt.Sprintf("%s=%q", d.field, d.text)
}

// describeDemands gives the same text for the same pairs in any order.
func (q *quota) describeDemands() string {
	var texts []string
	for _, d := range q.demands {
		texts = append(texts, d.String())
	}
	slices.Sort(texts)
	return strings.Join(texts, ", ")
}

func (q *quota) groupKeys() (keys [][]string) {
	for _, path := range q.GroupBy {
		keys = append(keys, path.Keys())
	}
	return keys
}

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
		first[demands] = q
		values := slices.DeleteFunc(slices.Clone(q.demands), func(d demand) bool { return d.absent })
		if len(values) == 0 {
			set.unfiled = append(set.unfiled, q)
			continue
		}
		rarest := slices.MinFunc(values, func(a, b demand) int { return users[a.String()] - users[b.String()] })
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
	for i := range q.demands {
		d := &q.demands[i]
		if value, present := text.of(r.Get(d.path)); present == d.absent || present && string(value) != d.text {
			return false
		}
	}
	return true
}
