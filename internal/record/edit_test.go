package record_test

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv/property"
)

func path(t testing.TB, text string) record.Path {
	t.Helper()
	p, err := record.ParsePath(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestPaths(t *testing.T) {
	check := func(body, text, want string) {
		t.Helper()
		r := recordtest.Records(t, body)[0]
		var finder record.Finder
		for _, got := range []record.Value{r.Get(path(t, text)), finder.Get(r.View(), path(t, text))} {
			if string(got.AsText()) != want {
				t.Errorf("%s in %s is %q, want %q", text, body, got.AsText(), want)
			}
		}
	}
	const pod = `{"kubernetes":{"labels":{"app":"short","app.kubernetes.io/name":"long"}}}`
	check(pod, "kubernetes.labels.app", "short")
	check(pod, "kubernetes.labels.app.kubernetes.io/name", "long")
	check(pod, `$kubernetes['labels']["app.kubernetes.io/name"]`, "long")
	check(pod, "kubernetes.Labels.app", "")
	check(`{"a.b":"flat","a":{"b":"nested"}}`, "a.b", "nested")
	check(`{"a.b":"flat","a":{"c":1}}`, "a.b", "flat")
	check(`{"a.b":"flat"}`, "$a['b']", "")
	check(`{"a b":1}`, "$['a b']", "1")
	check(`{"a":{"b":1,"b":2}}`, "a.b", "2")
	for _, text := range []string{"", "a..b", "a.", "$", "$a[b]", "$a['b"} {
		if _, err := record.ParsePath(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestEditsLandWhereReadsLook(t *testing.T) {
	check := func(body, text, afterSet, afterDelete string) {
		t.Helper()
		r := recordtest.Records(t, body)[0]
		fork := r.Fork()
		r.Set(path(t, text), r.Batch().NewInt(9))
		fork.Delete(path(t, text))
		if recordtest.JSON(r) != afterSet || recordtest.JSON(fork) != afterDelete {
			t.Errorf("%s in %s: set gives %s, delete %s", text, body, recordtest.JSON(r), recordtest.JSON(fork))
		}
	}
	check(`{"a":1,"b":2}`, "a", `{"a":9,"b":2}`, `{"b":2}`)
	check(`{"a":1,"a":2}`, "a", `{"a":9}`, `{}`)
	check(`{}`, "a.b.c", `{"a":{"b":{"c":9}}}`, `{}`)
	check(`{"a":{"b.c":1}}`, "a.b.c", `{"a":{"b.c":9}}`, `{"a":{}}`)
	check(`{"a":"text"}`, "a.b", `{"a":"text"}`, `{"a":"text"}`)
}

func TestDatesLeaveAsTextWhereThereIsNoDateType(t *testing.T) {
	r := recordtest.Records(t, `{"n":1}`)[0]
	r.Set(path(t, "a.when"), r.Batch().NewDate(time.Date(1960, 2, 3, 4, 5, 6, 7000, time.UTC)))
	var got map[string]any
	if err := msgpack.Unmarshal(r.View().AppendPortableBody(nil), &got); err != nil {
		t.Fatal(err)
	}
	if when := got["a"].(map[string]any)["when"]; when != "1960-02-03T04:05:06.000007Z" {
		t.Errorf("got %#v", when)
	}
}

func TestHeavyAMillionKeys(t *testing.T) {
	r := recordtest.Records(t, `{}`)[0]
	inner, one := r.Open(path(t, "inner")), r.Batch().NewInt(1)
	for i := range 1_000_000 {
		inner.Set(fmt.Append(nil, i), one)
	}
	for i := range 500_000 {
		inner.Delete(fmt.Append(nil, 2*i))
	}
	again := recordtest.Read(record.AppendEntry(nil, recordtest.Time, r.Get(path(t, "inner"))))[0]
	if len(again.View().Fields()) != 500_000 || again.Get(path(t, "999999")) == nil || again.Get(path(t, "2")) != nil {
		t.Errorf("%d keys are left", len(again.View().Fields()))
	}
}

var keys = rapid.SampledFrom([]string{"a", "b", "c", "", "日本", strings.Repeat("k", 40)})

func values(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.String().AsAny(),
		rapid.Float64().AsAny(), rapid.Uint64Min(math.MaxInt64 + 1).AsAny(), rapid.StringN(100, 300, -1).AsAny(),
	}
	if depth > 0 {
		items := rapid.Map(rapid.SliceOfN(values(depth-1), 0, 17), func(s []any) any { return append([]any{}, s...) })
		kinds = append(kinds, items, bodies(depth).AsAny(), bodies(depth).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func bodies(depth int) *rapid.Generator[map[string]any] { return rapid.MapOf(keys, values(depth-1)) }

func encode(t *rapid.T, value any) []byte {
	var out bytes.Buffer
	encoder := msgpack.NewEncoder(&out)
	encoder.SetSortMapKeys(true)
	encoder.UseCompactInts(true)
	if err := encoder.Encode(value); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// edited is the plain model of Set and Delete. It copies what it changes.
func edited(body map[string]any, at []string, value any, remove bool) map[string]any {
	result := map[string]any{}
	maps.Copy(result, body)
	child, isMap := body[at[0]].(map[string]any)
	switch {
	case len(at) == 1 && remove:
		delete(result, at[0])
	case len(at) == 1:
		result[at[0]] = value
	case isMap || body[at[0]] == nil && !remove:
		result[at[0]] = edited(child, at[1:], value, remove)
	}
	return result
}

func TestEditsAgreeWithAnIndependentDecoder(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		models := rapid.SliceOfN(bodies(3), 1, 3).Draw(t, "bodies")
		models = append(models, models...) // equal maps share their bytes
		var chunk []byte
		for _, model := range models {
			chunk = record.AppendEntry(chunk, recordtest.Time, encode(t, model))
		}
		records := recordtest.Read(chunk)
		for range rapid.IntRange(0, 12).Draw(t, "edits") {
			i := rapid.IntRange(0, len(records)-1).Draw(t, "record")
			at := rapid.SliceOfN(keys, 1, 3).Draw(t, "path")
			switch rapid.IntRange(0, 3).Draw(t, "edit") {
			case 0:
				value := values(1).Draw(t, "value")
				records[i].Set(record.KeyPath(at...), encode(t, value))
				models[i] = edited(models[i], at, value, false)
			case 1:
				records[i].Delete(record.KeyPath(at...))
				models[i] = edited(models[i], at, nil, true)
			case 2:
				records, models = append(records, records[i].Fork()), append(models, models[i])
			default:
				var want any = models[i]
				for _, key := range at {
					inner, _ := want.(map[string]any)
					want = inner[key]
				}
				if got := records[i].Get(record.KeyPath(at...)).Any(); !reflect.DeepEqual(got, want) {
					t.Fatalf("%q is %#v, want %#v", at, got, want)
				}
			}
		}
		for i, r := range records {
			var decoded map[string]any
			if err := msgpack.Unmarshal(r.View().AppendBody(nil), &decoded); err != nil {
				t.Fatal(err)
			}
			fromJSON, err := record.AppendFromJSON(nil, []byte(recordtest.JSON(r)))
			if want := encode(t, models[i]); err != nil || !bytes.Equal(encode(t, decoded), want) || !bytes.Equal(encode(t, record.Value(fromJSON).Any()), want) {
				t.Fatalf("record %d is %s (%v), want %#v", i, recordtest.JSON(r), err, models[i])
			}
		}
	})
}
