package record_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv/property"
)

// storeAndRead returns the views as a StoredReader gives them back.
func storeAndRead(t rapid.TB, views []*record.View) (read []*record.View) {
	var writer record.StoredWriter
	var data []byte
	for _, v := range views {
		data = writer.Append(data, v)
	}
	reader := record.StoredReader{Batch: new(record.Batch), Data: data}
	for len(data) > 0 {
		v, rest, err := reader.Read(data)
		if err != nil {
			t.Fatal(err)
		}
		read, data = append(read, v), rest
	}
	return read
}

// seenByAnOutput returns all that an output can learn of a body.
func seenByAnOutput(v *record.View) string {
	var text strings.Builder
	var finder record.Finder
	fmt.Fprintf(&text, "%x %x %x", v.AppendBody(nil), v.AppendPortableBody(nil), v.WithMetadataIn([]byte("a")).AppendPortableBody(nil))
	for _, f := range slices.Concat(v.Fields(), v.FieldsIn(new([]record.Field)), []record.Field{{Key: []byte("absent")}}) {
		key := string(f.Key)
		fmt.Fprintf(&text, "\n%q %x %x %x", key, f.Value, finder.Get(v, record.KeyPath(key)), finder.Get(v, record.DottedPath(key, "b")))
	}
	for _, f := range v.CompoundFields() {
		if kind := f.Value.Kind(); kind == record.Map || kind == record.Array {
			fmt.Fprintf(&text, "\ncompound %q %x", f.Key, f.Value)
		}
	}
	return text.String()
}

// checkStored stores the records twice over, as a sender does with those that a write has left.
func checkStored(t rapid.TB, records []*record.Record) {
	var views []*record.View
	for _, r := range records {
		views = append(views, r.View())
	}
	once := storeAndRead(t, views)
	for _, read := range [][]*record.View{once, storeAndRead(t, once)} {
		for i, v := range views {
			if got, want := seenByAnOutput(read[i]), seenByAnOutput(v); got != want {
				t.Fatalf("record %d is\n%s\nwant\n%s", i, got, want)
			}
			if got, want := read[i].Size(), len(v.AppendBody(nil)); got != want {
				t.Fatalf("record %d has the size %d, want %d", i, got, want)
			}
		}
	}
}

func TestAStoredRecordIsTheSameToAnOutput(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var chunk []byte
		for _, body := range rapid.SliceOfN(bodies(3), 1, 3).Draw(t, "bodies") {
			entry := record.AppendEntry(nil, recordtest.Time, encode(t, body))
			chunk = slices.Concat(chunk, entry, entry)
		}
		records := recordtest.Read(chunk)
		for _, r := range records {
			if rapid.Bool().Draw(t, "edited") {
				r.Root().Set([]byte(keys.Draw(t, "key")), r.Batch().NewDate(recordtest.Time))
				r.SetMetadata(record.Value("\x81\xa1m\x01"))
			}
		}
		checkStored(t, records)
	})
}

// Fields that lie end to end in the chunk, or in parsed JSON, are stored in one copy.
func TestAnEditedRecordIsStoredAsItNowIs(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		r := recordtest.Read(record.AppendEntry(nil, recordtest.Time, encode(t, bodies(2).Draw(t, "body"))))[0]
		var reader record.JSONReader
		parsed, err := reader.Append(nil, []byte(`{"@p":1,"q":"x","@r":"y","s":2,"t":[],"u":1,"v":2,"u":3,"w":null}`))
		if err != nil {
			t.Fatal(err)
		}
		added := reader.AppendFields(nil, parsed)
		switch f := &added[rapid.IntRange(0, len(added)-1).Draw(t, "added")]; rapid.IntRange(0, 4).Draw(t, "change") {
		case 0:
			f.Key = bytes.TrimPrefix(f.Key, []byte("@"))
		case 1:
			f.Value = record.Value("\x80")
		case 2:
			f.Key = r.Batch().Keep(bytes.Repeat([]byte("z"), 40))
		case 3:
			f.Key = bytes.ToUpper(f.Key)
		}
		r.Root().AddAll(added)
		for range rapid.IntRange(0, 3).Draw(t, "edits") {
			key := []byte(rapid.OneOf(keys, rapid.SampledFrom([]string{"q", "s", "v", strings.Repeat("z", 40)})).Draw(t, "key"))
			if rapid.Bool().Draw(t, "deleted") {
				r.Root().Delete(key)
			} else {
				r.Root().Set(key, r.Batch().NewInt(7))
			}
		}
		checkStored(t, []*record.Record{r})
	})
}

func TestParsedFieldsKeepNothingOfThoseWhoseMemoryTheyTake(t *testing.T) {
	var reader record.JSONReader
	var fields []record.Field
	for _, key := range []string{"short", strings.Repeat("long", 10)} {
		parsed, err := reader.Append(nil, fmt.Appendf(nil, `{%q:1}`, key))
		if err != nil {
			t.Fatal(err)
		}
		r := recordtest.Records(t, `{}`)[0]
		fields = reader.AppendFields(fields[:0], parsed)
		r.Root().AddAll(fields)
		checkStored(t, []*record.Record{r})
	}
}

func TestASmallMapThatRecordsShareIsStoredOnce(t *testing.T) {
	namespace := record.Value("\x81\xa4name\xaca-namespace!")
	records := recordtest.Records(t, `{"n":1}`, `{"n":2}`, `{"n":3,"first":{"in":"another place"}}`, `{"n":4}`)
	var writer record.StoredWriter
	var data []byte
	for _, r := range records {
		r.Root().Set([]byte("kubernetes_namespace"), namespace)
	}
	for _, r := range records[:2] {
		data = writer.Append(data, r.View())
	}
	if count := bytes.Count(data, namespace); count != 1 {
		t.Errorf("it is stored %d times", count)
	}
	checkStored(t, records)
}

func TestKeysInUnusualFormsAreStoredAsTheyCame(t *testing.T) {
	for _, body := range []string{
		"83 05 80 c40161 80 a162 80", // one key is a byte shorter than text, and one a byte longer
		"82 d90161 80 a162 80",
		"82 a161 80 a161 9101",
		"82 da0100" + strings.Repeat("61", 256) + "80 a162 80",
		"df00000002 d920" + strings.Repeat("61", 32) + "80 a0 9101",
		"80",
	} {
		checkStored(t, recordtest.Read(unhex(t, "9201"+body)))
	}
}

// A step may open a map and then find nothing to change. Sealing encodes it again, perhaps to another length.
func TestARecordWithAMapThatWasOnlyOpenedIsStoredAsItCame(t *testing.T) {
	for _, inner := range []string{
		"df00000001 a162 01", // Fluent Bit's filters write maps with the longest header
		"82 a162 01 a162 02",
		"81 05 01",
		"81 a162 d6ff00000001", // a date that no edit put there
	} {
		records := recordtest.Read(unhex(t, "9201 84 a161"+inner+"a163 a3616263 a164 9101 a165 01"))
		want := records[0].View().AppendBody(nil)
		records[0].Open(record.KeyPath("a"))
		stored := storeAndRead(t, []*record.View{records[0].View()})[0]
		if got := stored.AppendPortableBody(nil); !slices.Equal(got, want) {
			t.Errorf("the body is %x, want %x", got, want)
		}
	}
}

func TestAddressMapKnowsValuesByAddressUpToItsLimit(t *testing.T) {
	var known record.AddressMap[int]
	equal := make(record.Value, 5000)
	for range 2 {
		for i := range equal {
			if _, ok := known.Get(equal[i:]); ok {
				t.Fatalf("value %d is known before it was put", i)
			}
			known.Put(equal[i:], i)
		}
		for i := range equal {
			if got, ok := known.Get(equal[i:]); ok != (i < 1024) || ok && got != i {
				t.Fatalf("value %d gives %d, %v", i, got, ok)
			}
		}
		known.Clear()
	}
}
