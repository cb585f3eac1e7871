package throttle

import (
	"fmt"
	"log/slog"
	"maps"
	"time"
)

const (
	maxWarningsPerMinute = 100
	// maxWarnedGroups bounds the memory that a long warning_delay takes.
	maxWarnedGroups = 4096
)

// warnings paces the warnings about groups. A group is remembered for the whole delay, and one that
// could not be remembered gets no warning.
type warnings struct {
	warned map[groupKey]time.Time

	minuteStart time.Time
	given       int  // in this minute
	holdingBack bool // in this minute, and has said so
}

// warning is one line for the log. The zero warning says that others are being held back.
type warning struct {
	quota *quota
	group string
	rate  float32
}

func (w *warnings) appendIfDue(due []warning, o *offender, now time.Time, delay time.Duration) []warning {
	waiting := func(since time.Time) bool { return now.Sub(since).Abs() < delay }
	if now.Sub(w.minuteStart).Abs() >= time.Minute {
		w.minuteStart = now
		w.given = 0
		w.holdingBack = false
		maps.DeleteFunc(w.warned, func(_ groupKey, since time.Time) bool { return !waiting(since) })
	}
	if since, known := w.warned[o.group]; known && waiting(since) || w.holdingBack {
		return due
	}
	if w.given == maxWarningsPerMinute || len(w.warned) == maxWarnedGroups {
		w.holdingBack = true
		return append(due, warning{})
	}
	if w.warned == nil {
		w.warned = map[groupKey]time.Time{}
	}
	w.warned[o.group] = now
	w.given++
	return append(due, warning{o.quota, o.name, o.rate})
}

func (w warning) log(log *slog.Logger) {
	if w.quota == nil {
		log.Warn("more groups are over their limits; their warnings are held back for up to a minute")
		return
	}
	log.Warn("quota exceeded", "quota", w.quota.Name, "group", w.group,
		"rate", fmt.Sprintf("%.1f/s", w.rate), "limit", w.quota.describeLimit(), "action", w.quota.Action)
}
