package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"sluice/internal/inspect"
	"sluice/internal/telemetry"
)

type lineKind uint8

const (
	plainLine lineKind = iota
	headingLine
	alertLine
)

// tableLine is one line of top's output. Its text is all printable.
type tableLine struct {
	kind lineKind
	text string
}

// table is one part of that output. It takes no room without rows.
type table struct {
	heading []any
	rows    [][]any
	kinds   []lineKind
}

func newTable(heading ...any) *table { return &table{heading: heading} }

func (t *table) add(isAlert bool, cells ...any) {
	kind := plainLine
	if isAlert {
		kind = alertLine
	}
	t.rows, t.kinds = append(t.rows, cells), append(t.kinds, kind)
}

func (t *table) lines() []tableLine {
	if len(t.rows) == 0 {
		return nil
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range append([][]any{t.heading}, t.rows...) {
		var cells []string
		for _, cell := range row {
			cells = append(cells, printable(fmt.Sprint(cell)))
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // a Builder takes everything
	lines, aligned := []tableLine{{}}, strings.Split(text.String(), "\n")
	for i, kind := range append([]lineKind{headingLine}, t.kinds...) {
		lines = append(lines, tableLine{kind, strings.TrimRight(aligned[i], " ")})
	}
	return lines
}

// statusLines has what is wrong first, and the longest tables last.
func statusLines(statuses []*inspect.Status) (lines []tableLine) {
	for i, s := range statuses {
		if i > 0 {
			lines = append(lines, tableLine{})
		}
		title := fmt.Sprintf("%s: sluice %s, up %s", s.ID, s.Version, s.Time.Sub(s.Started).Round(time.Second))
		lines = append(lines, tableLine{headingLine, printable(title)})
		if !s.ConfigOK {
			lines = append(lines, tableLine{alertLine, "The configuration on disk is invalid, so the last good one runs. See sluice check."})
		}
		if len(s.Namespaces) == 0 {
			lines = append(lines, tableLine{alertLine, "No record has come from Fluent Bit yet."})
		}
		for _, t := range []*table{unroutedTable(s), quotaTable(s), errorTable(s), outputTable(s), routeTable(s), namespaceTable(s)} {
			lines = append(lines, t.lines()...)
		}
	}
	return lines
}

func unroutedTable(s *inspect.Status) *table {
	t := flowTable("NO ROUTE TOOK", "DROPPED")
	mostFirst := func(a, b inspect.Unrouted) int { return cmp.Compare(b.Records, a.Records) }
	for _, u := range slices.SortedStableFunc(slices.Values(s.Unrouted), mostFirst) {
		t.add(u.Dropped > 0, flowCells(u.Flow, u.Dropped)...)
	}
	return t
}

func quotaTable(s *inspect.Status) *table {
	t := newTable("OVER QUOTA", "RECORDS", "ACTION", "QUOTA", "THROTTLE", "LIMIT")
	for _, o := range s.OverQuota {
		t.add(true, o.Group, o.Records, o.Action, o.Quota, o.Throttle, o.Limit)
	}
	return t
}

func errorTable(s *inspect.Status) *table {
	t := newTable("LAST ERROR OF", "AGO", "MESSAGE")
	add := func(of string, last *telemetry.LastError) {
		if last != nil {
			age := s.Time.Sub(last.Time)
			t.add(age < time.Minute, of, max(age, 0).Round(time.Second), last.Message)
		}
	}
	for _, o := range s.Outputs {
		add("output "+o.Name, o.LastError)
	}
	for _, step := range s.FailedSteps {
		add(fmt.Sprintf("%s %s (%d failed)", step.Name, step.Type, step.Failures), step.LastError)
	}
	return t
}

func flowCells(f inspect.Flow, more ...any) []any {
	return append([]any{f.Name, fmt.Sprintf("%.0f", f.RecordsPerSecond), byteSize(f.BytesPerSecond), f.Records, byteSize(float64(f.Bytes))}, more...)
}

func flowTable(name string, more ...any) *table {
	return newTable(append([]any{name, "REC/S", "BYTES/S", "RECORDS", "BYTES"}, more...)...)
}

func outputTable(s *inspect.Status) *table {
	t := flowTable("OUTPUT", "QUEUED", "SIZE", "AGE", "STATE")
	for _, o := range s.Outputs {
		age := time.Duration(o.Queue.AgeSeconds) * time.Second
		isAlert := !o.Up || o.Queue.Full || len(o.PeersDown) > 0
		t.add(isAlert, flowCells(o.Flow, o.Queue.Records, byteSize(float64(o.Queue.Bytes)), age, outputState(o))...)
	}
	return t
}

func outputState(o inspect.Output) string {
	parts := []string{"up"}
	if !o.Up {
		parts[0] = "down"
	}
	if o.Queue.Full {
		parts = append(parts, "queue full")
	}
	if o.Diverted > 0 {
		parts = append(parts, fmt.Sprint(o.Diverted, " to the secondary"))
	}
	if o.Dropped > 0 {
		parts = append(parts, fmt.Sprint(o.Dropped, " dropped"))
	}
	if len(o.PeersDown) > 0 {
		parts = append(parts, "peers down: "+strings.Join(o.PeersDown, " "))
	}
	return strings.Join(parts, ", ")
}

func routeTable(s *inspect.Status) *table {
	t := flowTable("ROUTE")
	for _, r := range s.Routes {
		t.add(false, flowCells(r.Flow)...)
	}
	return t
}

func namespaceTable(s *inspect.Status) *table {
	t := flowTable("NAMESPACE", "DELIVERED", "DROPPED")
	busiestFirst := func(a, b inspect.Namespace) int {
		return cmp.Or(cmp.Compare(b.RecordsPerSecond, a.RecordsPerSecond), cmp.Compare(b.Records, a.Records))
	}
	for _, n := range slices.SortedStableFunc(slices.Values(s.Namespaces), busiestFirst) {
		var dropped []string
		for _, reason := range slices.Sorted(maps.Keys(n.Dropped)) {
			dropped = append(dropped, fmt.Sprint(n.Dropped[reason], " ", reason))
		}
		t.add(false, flowCells(n.Flow, n.Delivered, cmp.Or(strings.Join(dropped, ", "), "0"))...)
	}
	return t
}

func byteSize(bytes float64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%.0fB", bytes)
	}
	unit := 0
	for bytes /= 1024; bytes >= 1024; bytes /= 1024 {
		unit++
	}
	return fmt.Sprintf("%.1f%ciB", bytes, "KMGTPEZ"[unit])
}
