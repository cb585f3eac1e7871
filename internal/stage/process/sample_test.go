package process

import (
	"fmt"
	"slices"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

func TestSampleCountsAcrossChunks(t *testing.T) {
	g := newRig(t, `{type: sample, rate: 3, if: 'level != "error"'}`)
	kept := ""
	for i := range 7 {
		body := fmt.Sprintf(`{"n":%d}`, i)
		tried := bodiesOf(g.chain.Run(Call{Trial: true}, recordtest.Records(t, body)))
		got := bodiesOf(g.run(body))
		if tried != got {
			t.Errorf("the trial gave %q, and the run %q", tried, got)
		}
		kept += got
		g.check(`{"level":"error"}`, `{"level":"error"}`)
	}
	if kept != `{"n":0}{"n":3}{"n":6}` || g.count("records_dropped_total", "sample") != 4 || g.count("records_dropped_total", "processor") != 0 {
		t.Errorf("kept %s", kept)
	}
	checkLoadError(t, `{type: sample}`, "required")
	checkLoadError(t, `{type: sample, rate: 0}`, "rate")
	checkLoadError(t, `{type: sample, rate: 0.1}`, "rate")
}

func indexesOf(records []*record.Record) []int {
	var indexes []int
	for _, r := range records {
		indexes = append(indexes, r.Index)
	}
	return indexes
}

func TestSampleByKey(t *testing.T) {
	const settings = `{type: sample, rate: 10, key: trace.id}`
	one, other := newRig(t, settings), newRig(t, settings)
	var numbers, texts []string
	for i := range 3000 {
		numbers = append(numbers, fmt.Sprintf(`{"trace":{"id":%d}}`, i))
		texts = append(texts, fmt.Sprintf(`{"trace":{"id":"%d"}}`, i))
	}
	kept, keptElsewhere := indexesOf(one.run(numbers...)), indexesOf(other.run(texts...))
	if !slices.Equal(kept, keptElsewhere) {
		t.Errorf("one step kept %v, and the other %v", kept, keptElsewhere)
	}
	// The first values pin the hash, on which nodes of different releases must agree.
	if got := fmt.Sprint(kept[:4]); len(kept) < 250 || len(kept) > 350 || got != "[2 49 51 57]" {
		t.Errorf("kept %d, starting with %s", len(kept), got)
	}
	if got := len(one.run(`{}`, `{}`, `{"trace":{"id":""}}`)); got != 1 {
		t.Errorf("kept %d records without a key, want the first", got)
	}
}

func BenchmarkSample(b *testing.B) {
	b.Run("in turn", func(b *testing.B) { benchmark(b, `{type: sample, rate: 10}`, benchmarkBody) })
	b.Run("by key", func(b *testing.B) { benchmark(b, `{type: sample, rate: 10, key: request}`, benchmarkBody) })
}
