package record_test

import (
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

func TestKindOfEditedFields(t *testing.T) {
	r := recordtest.Records(t, `{"a":{"b":1},"c":"x","d":null}`)[0]
	r.Set(record.KeyPath("a", "n", "m"), r.Batch().NewBool(true))
	r.Delete(record.KeyPath("c"))
	for key, want := range map[string]record.Kind{"a": record.Map, "c": record.Missing, "d": record.Nil, "e": record.Missing} {
		if byPath, byKey := r.Kind(record.KeyPath(key)), r.Root().Kind([]byte(key)); byPath != want || byKey != want {
			t.Errorf("%s: got %d and %d, want %d", key, byPath, byKey, want)
		}
	}
	if got := r.Kind(record.KeyPath("a", "n", "m")); got != record.Bool {
		t.Errorf("got %d", got)
	}
}
