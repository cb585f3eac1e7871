// Package recordtest builds chunks and records for tests from JSON.
package recordtest

import (
	"testing"
	"time"

	"sluice/internal/record"
)

// Time is the time of the records made here.
var Time = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// Chunk returns a chunk with one entry for each JSON body.
func Chunk(t testing.TB, bodies ...string) []byte {
	t.Helper()
	var chunk []byte
	for _, body := range bodies {
		value, err := record.AppendFromJSON(nil, []byte(body))
		if err != nil {
			t.Fatalf("%s: %v", body, err)
		}
		chunk = record.AppendEntry(chunk, Time, value)
	}
	return chunk
}

// Read returns a chunk's records.
func Read(chunk []byte) []*record.Record {
	var batch record.Batch
	batch.Read(chunk, Time)
	return batch.Records
}

// Records returns one record for each JSON body.
func Records(t testing.TB, bodies ...string) []*record.Record {
	t.Helper()
	return Read(Chunk(t, bodies...))
}

// JSON returns a record's body as compact JSON, with its keys in order.
func JSON(r *record.Record) string {
	return string(new(record.JSONWriter).AppendBody(nil, r.View()))
}

// Tagged returns one record for each JSON body, as if they had arrived with tag.
func Tagged(t testing.TB, tag string, bodies ...string) []*record.Record {
	t.Helper()
	batch := record.Batch{Source: record.NewSource(record.Tag{Text: tag})}
	batch.Read(Chunk(t, bodies...), Time)
	return batch.Records
}
