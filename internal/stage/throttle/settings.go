// Package throttle holds groups of records to quotas.
package throttle

import (
	"time"

	"sluice/internal/config"
	"sluice/internal/record"
)

// Settings configure one throttle.
type Settings struct {
	At config.Node

	QuotaList
	Path         config.File   `key:"path" doc:"A YAML file that holds quotas and default in their place. It is read again when it changes."`
	WarningDelay time.Duration `key:"warning_delay" default:"60s" doc:"The least time between two warnings about one group."`
	ReemitTo     []string      `key:"reemit_to" doc:"Outputs that take the records over a reemit quota, in place of their usual ones."`
}

// RetiredKeys says what takes the place of fluent-plugin-quota-throttle's other options.
func (*Settings) RetiredKeys() map[string]string {
	return map[string]string{
		"enable_metrics": "quotas are always counted; set the top-level metrics_listen to serve the counts",
		"labels":         "metrics name each throttled group by its values, so put the fields in a quota's group_by",
	}
}

// QuotaList is the part of the settings that a quota file can hold.
type QuotaList struct {
	Quotas  []Quota `key:"quotas" doc:"The quotas. Of those whose match_by holds, the one with most pairs applies, the first on a tie."`
	Default *Quota  `key:"default" doc:"The quota for records that no other matches. Without it they have no limit."`
}

// Quota is the settings of one limit.
type Quota struct {
	At config.Node

	Name          string        `key:"name" doc:"Names the quota in logs and metrics. Without it, its place in the list does."`
	Description   string        `key:"description" doc:"A note for readers, which has no effect."`
	MatchBy       config.Pairs  `key:"match_by" doc:"Field paths with the values, compared as text, that a record must have. Without it, every record matches."`
	GroupBy       []record.Path `key:"group_by" doc:"Field paths. Each combination of their values has a bucket of its own; without them there is one bucket."`
	BucketSize    int64         `key:"bucket_size" default:"-1" min:"-1" doc:"The records that a bucket passes in each window; -1 is no limit. This or bucket_bytes is required."`
	BucketBytes   config.Size   `key:"bucket_bytes" default:"-1" doc:"The bytes of record bodies, as msgpack, that a bucket passes in each window; -1 is no limit."`
	Duration      time.Duration `key:"duration" doc:"The length of a window, required with a limit. Windows are aligned to the Unix epoch."`
	Action        string        `key:"action" default:"drop" enum:"drop,reemit" doc:"Whether the excess is dropped, or goes on with secondary. before its tag."`
	UseApproxRate bool          `key:"use_approx_rate" doc:"Keep a full bucket shut in later windows, until its group slows to the limit."`
	Clock         string        `key:"clock" default:"auto" enum:"auto,arrival,event" doc:"Which window a record counts in. auto takes that of its own time where it can be a backlog, and else the present one; arrival always takes the present one; event believes any past time."`

	dormant bool // it never applies
}

const (
	unlimited    = -1
	actionReemit = "reemit"
)

// clock is the setting of that name, in a form that is quick to compare.
type clock uint8

const (
	clockAuto clock = iota
	clockArrival
	clockEvent
)

var clocks = map[string]clock{"auto": clockAuto, "arrival": clockArrival, "event": clockEvent}

func (q *Quota) limited() bool { return q.BucketSize != unlimited || q.BucketBytes != unlimited }

// check reports what decoding cannot know.
func (q *Quota) check() {
	if !q.At.Has("bucket_size") && !q.At.Has("bucket_bytes") {
		q.At.Errorf("needs bucket_size or bucket_bytes; bucket_size: -1 is no limit")
	}
	if !q.limited() || q.Duration > 0 {
		return
	}
	at := q.At.Key("duration")
	if at.Kind() == config.Missing {
		at.Errorf("is required, such as 60s")
		return
	}
	if _, err := config.ParseDuration(at.Text()); err == nil { // decoding has reported any other
		at.Errorf("%q must be more than 0", at.Text())
	}
}
