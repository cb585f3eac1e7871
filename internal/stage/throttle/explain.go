package throttle

import (
	"fmt"
	"strings"

	"sluice/internal/record"
)

// Explanation says what a record would be charged to. Where no quota applies, only Limit is set.
type Explanation struct {
	Quota   string
	Group   string   // as logs and metrics name it
	GroupBy []string // the fields whose values make up Group
	Limit   string   // such as "100 records per 1m0s", or "no limit"
	Action  string   // drop or reemit
}

const noLimit = "no limit"

// Explain returns r's quota and group, and charges nothing.
func (t *Throttle) Explain(r *record.Record) Explanation {
	q := t.quotas.Load().pick(r, new(textBuffer))
	if q == nil {
		return Explanation{Limit: noLimit}
	}
	e := Explanation{Quota: q.Name, Group: groupName(r, q, t.mask), Limit: q.describeLimit(), Action: q.Action}
	for _, path := range q.GroupBy {
		e.GroupBy = append(e.GroupBy, path.String())
	}
	return e
}

func (q *quota) describeLimit() string {
	var amounts []string
	if q.BucketSize != unlimited {
		noun := "records"
		if q.BucketSize == 1 {
			noun = "record"
		}
		amounts = append(amounts, fmt.Sprintf("%d %s", q.BucketSize, noun))
	}
	if q.BucketBytes != unlimited {
		amounts = append(amounts, fmt.Sprintf("%d bytes", q.BucketBytes))
	}
	if amounts == nil {
		return noLimit
	}
	limit := fmt.Sprintf("%s per %s", strings.Join(amounts, " and "), q.Duration)
	if q.clock == clockEvent {
		limit += " of record time"
	}
	return limit
}
