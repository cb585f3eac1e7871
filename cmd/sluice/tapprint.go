package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"sluice/internal/inspect"
	"sluice/internal/match/condition"
	"sluice/internal/record"
)

// tapPrinter turns a tap's messages into lines.
type tapPrinter struct {
	out, notes io.Writer
	condition  condition.Condition
	limit      int // 0 for none

	printed int
	skipped int64 // since they were last reported
	records record.Batch
	bodies  record.JSONWriter
}

type tapLine struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Tag  string    `json:"tag"`
	// Outcome is queued if any output got a copy, and otherwise dropped.
	Outcome string `json:"outcome"`
	inspect.Fate
	Record json.RawMessage `json:"record"`
}

func (p *tapPrinter) hasEnough() bool { return p.limit > 0 && p.printed == p.limit }

func (p *tapPrinter) print(id string, message inspect.Message) error {
	p.skipped += message.Skipped
	batch := message.Batch
	if batch == nil {
		return nil
	}
	if !batch.Read(&p.records) {
		p.skipped += int64(len(batch.Fates))
		return nil
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for i, r := range p.records.Records {
		if p.hasEnough() || !p.condition.Holds(r, batch.Tag) {
			continue
		}
		line := tapLine{ID: id, Time: r.Time, Tag: batch.Tag, Outcome: "queued", Fate: batch.Fates[i], Record: p.bodies.AppendBody(nil, r.View())}
		if len(line.Outputs) == 0 {
			line.Outcome = "dropped"
		}
		if err := encoder.Encode(line); err != nil {
			return err
		}
		p.printed++
	}
	_, err := p.out.Write(escapeUnprintable(lines.Bytes()))
	return err
}

func (p *tapPrinter) note(text string) { fmt.Fprintln(p.notes, "sluice:", text) }

func (p *tapPrinter) reportSkipped() {
	if p.skipped > 0 {
		p.note(fmt.Sprintf("skipped %s, so as not to slow the agent", counted(int(p.skipped), "record")))
	}
	p.skipped = 0
}
