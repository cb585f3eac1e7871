package throttle

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/record"
)

const (
	maxOffenders = 1024
	// maxGroupSeries is the number of groups that a throttle shows in metrics.
	maxGroupSeries = 20
	// offencePeriod is the step in which counts age: they cover this period and the one before.
	offencePeriod = time.Minute
)

// offenders are the groups that were over quota lately. Only they have names.
type offenders struct {
	byGroup map[groupKey]*offender
	active  []*offender // those refused a record since takeActive
	// floor is the count that a group must pass to get in. It rises each time the table fills, so
	// that a crowd of small offenders neither hides the large ones nor has a name made for each record.
	floor       int
	periodStart time.Time

	shown map[groupSeries]int
}

type offender struct {
	group             groupKey
	quota             *quota
	name              string
	rate              float32
	current, previous int // refused records, by period
	active            bool
}

type groupSeries struct{ quota, group string }

func (o *offender) count() int { return o.current + o.previous }

// note counts a record that g was refused, at a rate in records a second.
func (s *offenders) note(c *claim, r *record.Record, g *group, rate float32, mask Mask) {
	g.unreported++
	o := s.byGroup[c.group]
	if o == nil {
		if int(g.unreported) <= s.floor {
			return
		}
		o = &offender{group: c.group, name: groupName(r, c.quota, mask)}
		s.add(o)
	}
	o.quota = c.quota
	o.rate = rate
	o.current += int(g.unreported)
	g.unreported = 0
	if !o.active {
		o.active = true
		s.active = append(s.active, o)
	}
}

func (s *offenders) add(o *offender) {
	if s.byGroup == nil {
		s.byGroup = map[groupKey]*offender{}
	}
	if len(s.byGroup) == maxOffenders {
		lesser := s.ranked()[maxOffenders/2:]
		s.floor = max(s.floor, lesser[0].count())
		for _, gone := range lesser {
			delete(s.byGroup, gone.group)
		}
	}
	s.byGroup[o.group] = o
}

// ranked returns the offenders, the most throttled first.
func (s *offenders) ranked() []*offender {
	return slices.SortedFunc(maps.Values(s.byGroup), func(a, b *offender) int {
		if a.count() != b.count() {
			return b.count() - a.count()
		}
		return cmp.Compare(a.group[0], b.group[0])
	})
}

// takeActive returns the offenders that were refused a record since it was last called.
// The slice is valid until the next note.
func (s *offenders) takeActive() []*offender {
	active := s.active
	for _, o := range active {
		o.active = false
	}
	s.active = active[:0]
	return active
}

// age starts a new period when one is due, and forgets the groups that were refused nothing in the last.
func (s *offenders) age(now time.Time) {
	if s.periodStart.IsZero() {
		s.periodStart = now
	}
	if now.Sub(s.periodStart).Abs() < offencePeriod {
		return
	}
	s.periodStart = now
	s.floor = 0
	for group, o := range s.byGroup {
		o.previous = o.current
		o.current = 0
		if o.previous == 0 {
			delete(s.byGroup, group)
		}
	}
}

// Offender is a group that was over its quota in the last one to two minutes.
type Offender struct {
	Quota   string
	Group   string  // as logs and metrics name it, with control characters quoted
	Limit   string  // such as "100 records per 1m0s"
	Action  string  // drop or reemit
	Records int     // over the quota in that time
	Rate    float64 // records a second that the group sent when it was last refused
}

// OverQuota returns up to limit offenders, the most throttled first.
func (t *Throttle) OverQuota(limit int) []Offender {
	t.state.mu.Lock()
	defer t.state.mu.Unlock()
	ranked := t.state.offenders.ranked()
	var list []Offender
	for _, o := range ranked[:min(len(ranked), limit)] {
		list = append(list, Offender{
			Quota: o.quota.Name, Group: o.name, Limit: o.quota.describeLimit(), Action: o.quota.Action,
			Records: o.count(), Rate: float64(o.rate),
		})
	}
	return list
}

// publish shows the most throttled groups, and removes the series of all others.
func (s *offenders) publish(gauges *prometheus.GaugeVec) {
	if len(s.byGroup)+len(s.shown) == 0 {
		return
	}
	top := map[groupSeries]int{}
	for _, o := range s.ranked()[:min(len(s.byGroup), maxGroupSeries)] {
		top[groupSeries{o.quota.Name, o.name}] += o.count()
	}
	for series := range s.shown {
		if top[series] == 0 {
			gauges.DeleteLabelValues(series.quota, series.group)
		}
	}
	for series, count := range top {
		gauges.WithLabelValues(series.quota, series.group).Set(float64(count))
	}
	s.shown = top
}
