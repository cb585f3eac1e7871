package throttle

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/zeebo/xxh3"

	"sluice/internal/record"
)

// quota is a Quota made ready for judging.
type quota struct {
	Quota
	demands []demand
	// unchecked are the demands that finding the quota in its set's index leaves to be checked.
	unchecked []demand
	rank      int // of the quotas that match, the lowest rank applies
	excess    Verdict
	clock     clock
	// identity starts the key of each of its groups. It follows from the settings that give counts
	// their meaning, so a quota keeps its counts under another name, limit, action or clock.
	identity groupKey

	passedTotal, excessTotal prometheus.Counter
	// Verdicts not yet added to those counters, guarded by the mutex of the throttle's state.
	passed, refused int
}

// quotaSet is the quotas in force. Its structure never changes; a reload replaces it whole.
type quotaSet struct {
	all      []*quota
	fallback *quota        // nil where there is no default
	paths    []record.Path // all that the quotas read
	// Each quota is indexed under the one demand that it shares with the fewest others.
	fields    []*fieldIndex
	unindexed []*quota
}

func newQuotaSet(list *QuotaList) *quotaSet {
	set := &quotaSet{}
	names, paths := map[string]bool{}, sharedPaths{}
	add := func(settings Quota, fallbackName string) *quota {
		settings.check()
		q := &quota{Quota: settings, demands: demandsOf(&settings, paths), excess: Drop, clock: clocks[settings.Clock]}
		q.GroupBy = nil
		for _, path := range settings.GroupBy {
			q.GroupBy = append(q.GroupBy, *paths.share(path))
		}
		q.Name = strings.ToValidUTF8(cmp.Or(q.Name, fallbackName), "\uFFFD")
		if names[q.Name] {
			q.At.Warnf("another quota is called %q too, so logs and metrics cannot tell them apart", q.Name)
		}
		names[q.Name] = true
		if q.Action == actionReemit {
			q.excess = Reemit
		}
		identity := xxh3.Hash128(fmt.Appendf(nil, "%q %q %d", q.describeDemands(), q.groupKeys(), q.Duration))
		q.identity = groupKey{identity.Lo, identity.Hi}
		set.all = append(set.all, q)
		return q
	}
	var ranked []*quota
	for i, settings := range list.Quotas {
		q := add(settings, fmt.Sprintf("quotas[%d]", i))
		if !q.dormant {
			ranked = append(ranked, q)
		}
	}
	if list.Default != nil {
		settings := *list.Default
		if len(settings.MatchBy) > 0 {
			settings.At.Key("match_by").Warnf("has no effect, since the default takes whatever no quota matches")
			settings.MatchBy = nil
		}
		set.fallback = add(settings, "default")
	}
	slices.SortStableFunc(ranked, func(a, b *quota) int { return len(b.demands) - len(a.demands) })
	set.index(ranked)
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		for _, path := range paths[name] {
			set.paths = append(set.paths, *path)
		}
	}
	return set
}

// sharedPaths makes equal paths one, since a batch remembers look-ups by the path's identity.
type sharedPaths map[string][]*record.Path

func (s sharedPaths) share(path record.Path) *record.Path {
	for _, known := range s[path.String()] {
		if reflect.DeepEqual(*known, path) {
			return known
		}
	}
	s[path.String()] = append(s[path.String()], &path)
	return &path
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
