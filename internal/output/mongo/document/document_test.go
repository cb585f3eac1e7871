package document

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"
	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

var testID = [12]byte{0x69, 0x55, 0xb9, 11: 1} // with the seconds of recordtest.Time

const ourID = `"_id":{"$oid":"6955b9000000000000000001"}`

func eventOf(body record.Value) *output.Event {
	r := recordtest.Read(record.AppendEntry(nil, recordtest.Time, body))[0]
	return &output.Event{Record: r.View(), Tag: record.Tag{Text: "app\xff"}, ID: testID}
}

// fromJSON makes an event. In its text, ~ stands for the byte FF and ^ for FE, which are never UTF-8.
func fromJSON(t testing.TB, text string) *output.Event {
	body, err := record.AppendFromJSON(nil, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if strings.ContainsAny(text, "~^") {
		body = bytes.ReplaceAll(bytes.ReplaceAll(body, []byte("~"), []byte{0xff}), []byte("^"), []byte{0xfe})
	}
	return eventOf(body)
}

func paths(texts ...string) (parsed []record.Path) {
	for _, text := range texts {
		path, _ := record.ParsePath(text)
		parsed = append(parsed, path)
	}
	return parsed
}

func asJSON(t *testing.T, doc []byte) string {
	t.Helper()
	text, err := bson.MarshalExtJSON(bson.Raw(doc), false, false)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func encode(t *testing.T, format Format, event *output.Event) bson.Raw {
	t.Helper()
	doc, err := NewEncoder(&format).Append(nil, event)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

// check compares the fields that follow our _id.
func check(t *testing.T, format Format, body, want string) {
	t.Helper()
	if got := asJSON(t, encode(t, format, fromJSON(t, body))); got != "{"+ourID+","+want+"}" {
		t.Errorf("%s\n got %s\nwant %s", body, got, want)
	}
}

func TestValues(t *testing.T) {
	decimal, _ := bson.ParseDecimal128("18446744073709551615")
	date := time.Date(1969, 7, 20, 20, 17, 40, 123_999_999, time.UTC)
	farOff := record.AppendDate(nil, time.Unix(1<<60, 0))
	for _, c := range []struct {
		value []byte
		want  any
	}{
		{msgp.AppendUint64(nil, 1<<64-1), decimal},
		{msgp.AppendUint64(nil, 1<<63-1), int64(1<<63 - 1)},
		{msgp.AppendInt64(nil, 1<<31), int64(1 << 31)},
		{msgp.AppendInt64(nil, -1<<31), int32(-1 << 31)},
		{msgp.AppendFloat32(nil, 0.5), 0.5},
		{msgp.AppendString(nil, "a\xffb"), "a\uFFFDb"},
		{msgp.AppendString(nil, "日本語\x00"), "日本語\x00"},
		{msgp.AppendBytes(nil, []byte("日本語")), "日本語"},
		{msgp.AppendBytes(nil, []byte("a\xffb")), []byte("a\xffb")},
		{record.AppendDate(nil, date), date},
		{record.AppendEventTime(nil, recordtest.Time), recordtest.Time},
		{[]byte{0xd4, 9, 'x'}, bson.Binary{Subtype: 0x80, Data: []byte{9, 'x'}}},
		{farOff, bson.Binary{Subtype: 0x80, Data: farOff[2:]}},
		{[]byte{0x82, 0x01, 0xc3, 0xc2, 0xc0}, bson.D{{Key: "1", Value: true}, {Key: "false", Value: nil}}},
	} {
		want, _ := bson.Marshal(bson.D{{Key: "_id", Value: bson.ObjectID(testID)}, {Key: "v", Value: c.want}})
		if got := encode(t, Format{}, eventOf(append([]byte("\x81\xa1v"), c.value...))); !bytes.Equal(got, want) {
			t.Errorf("%x\n got %s\nwant %s", c.value, got, bson.Raw(want))
		}
	}
}

func TestKeys(t *testing.T) {
	const stamps = `"time":{"$date":"2026-01-01T00:00:00Z"},"tag":"app�"`
	plain, stamped := Format{TimeKey: "time"}, Format{TimeKey: "time", IncludeTime: true, TagKey: "tag"}
	replacing := Format{Dot: new("_"), Dollar: new("_")}

	check(t, plain, `{"a":1,"b":{"c":1,"c":[{"d":1,"d":2}]},"a":2}`, `"b":{"c":[{"d":2}]},"a":2`)
	check(t, plain, `{"a.b":1,"$c":2,"time":3,"tag":4}`, `"a.b":1,"$c":2,"time":3,"tag":4`)
	check(t, plain, `{"_id":7,"a":{"_id":8}}`, `"original_id":7,"a":{"_id":8}`)
	check(t, plain, `{"_id":7,"original_id":8}`, `"original_id_2":7,"original_id":8`)
	check(t, plain, `{"a~":1,"a^":2}`, `"a�":1,"a�_2":2`)
	check(t, plain, `{"__broken_data":"a","b":{"__broken_data":"a"}}`, `"__broken_data":{"$binary":{"base64":"YQ==","subType":"00"}},"b":{"__broken_data":"a"}`)
	check(t, stamped, `{"time":1,"tag":2,"original_tag":3,"a":{"time":4}}`, `"original_time":1,"original_tag_2":2,"original_tag":3,"a":{"time":4},`+stamps)
	check(t, replacing, `{"a.b":1,"a_b":2}`, `"a_b_2":1,"a_b":2`)
	check(t, replacing, `{"a.b.c":1,"a_b.c":{"a.b.c":0},"a.b_c":3,"a_b_c_2":4}`, `"a_b_c":1,"a_b_c_3":{"a_b_c":0},"a_b_c_4":3,"a_b_c_2":4`)
	check(t, replacing, `{"$id":1,"a$":[{"$$b.":2}]}`, `"_id_2":1,"a$":[{"_$b_":2}]`)
	check(t, Format{TimeKey: "a_t", IncludeTime: true, Dot: new("_")}, `{"a.t":1}`, `"a_t_2":1,"a_t":{"$date":"2026-01-01T00:00:00Z"}`)
	check(t, Format{Dot: new("")}, `{"a.b":1,".":2}`, `"ab":1,"":2`)
}

// With a search for each name this would take hours.
func TestManyCollidingKeys(t *testing.T) {
	const count = 1 << 16
	body := msgp.AppendMapHeader(nil, count)
	for i := range count {
		body = msgp.AppendNil(msgp.AppendString(body, strings.NewReplacer("0", ".", "1", "_").Replace(fmt.Sprintf("%016b", i))))
	}
	var stored bson.M
	if err := bson.Unmarshal(encode(t, Format{Dot: new("_")}, eventOf(body)), &stored); err != nil || len(stored) != count+1 {
		t.Errorf("%d keys, %v", len(stored), err)
	}
}

func TestInvalid(t *testing.T) {
	nils := append(msgp.AppendArrayHeader([]byte("\x81\xa1a"), 3<<20), bytes.Repeat([]byte{0xc0}, 3<<20)...)
	for event, want := range map[*output.Event]error{
		fromJSON(t, `{"a":[{"b\u0000":1}]}`):                                       ErrNULInKey,
		fromJSON(t, `{"a":`+strings.Repeat("[", 99)+strings.Repeat("]", 99)+`}`):   nil,
		fromJSON(t, `{"a":`+strings.Repeat("[", 100)+strings.Repeat("]", 100)+`}`): ErrTooDeep,
		eventOf(nils): ErrTooLarge, // small as msgpack
	} {
		encoder := NewEncoder(&Format{})
		if got, err := encoder.Append([]byte("before"), event); !errors.Is(err, want) || err != nil && string(got) != "before" {
			t.Errorf("%v with %d bytes, want %v", err, len(got), want)
		}
		if next, _ := encoder.Append(nil, fromJSON(t, `{"a":{"b":1}}`)); asJSON(t, next) != "{"+ourID+`,"a":{"b":1}}` {
			t.Errorf("after %v came %s", want, bson.Raw(next))
		}
	}
}

func TestDateKeys(t *testing.T) {
	conversions, err := ToDates(paths("at"), func() time.Time { return recordtest.Time })
	if err != nil {
		t.Fatal(err)
	}
	format := Format{Conversions: conversions}
	for want, values := range map[string][]string{
		"2025-11-14T22:13:20Z": {
			`1763158400`, `"1763158400"`, `"2025-11-14T22:13:20Z"`, `"2025-11-14 22:13:20"`, `"2025-11-15 07:13:20 +0900"`,
			`"2025-11-14 22:13:20 UTC"`, `"Fri, 14 Nov 2025 22:13:20 GMT"`, `"Nov 14 22:13:20"`, `"14/Nov/2025:23:13:20 +0100"`,
			`"2025/11/14 22:13:20"`, `"Fri Nov 14 22:13:20 UTC 2025"`, `"Fri Nov 14 22:13:20 2025"`,
			`"20251114221320"`, `20251114221320`, `"20251114T221320Z"`, `"20251114T231320+0100"`, `"Nov 14 2025 22:13:20"`,
			`"November 14, 2025 22:13:20 UTC"`, `"Fri Nov 14 2025 23:13:20 GMT+0100"`, `"14-Nov-2025 22:13:20"`,
		},
		"2025-11-14T22:13:20.123Z": {
			`1763158400.123`, `"1763158400.123"`, `1763158400123`, `1763158400123.0`, `1763158400123999`, `1763158400123999999`,
			`"1763158400123999999"`, `"2025-11-14T23:13:20.1239+01:00"`, `"20251114221320123"`, `20251114221320123`, `"20251114221320.123"`,
		},
		"2025-11-14T00:00:00Z": {`"2025-11-14"`, `"20251114"`, `20251114`, `"Nov 14 2025"`, `"14 November 2025"`, `"2025/11/14"`, `"2025-11-14 00:00"`},
		"2025-02-01T00:00:00Z": {`"Feb 1 2025"`, `"Feb 1, 2025"`, `"1 Feb 2025"`, `"2025/2/1"`},
	} {
		for _, value := range values {
			check(t, format, `{"at":`+value+`}`, `"at":{"$date":"`+want+`"}`)
		}
	}
	for _, value := range []string{`"soon"`, `""`, `"NaN"`, `"1e400"`, `"2025-02-30"`, `0`, `404`, `-1`, `1.5`, `"2025"`, `"1.2.3"`, `20250230`, `"10000101"`,
		`"20251114256100"`, `"202511142213"`, `9999999999`, `9223372036854775807`, `null`, `true`, `[1763158400]`, `{"at":1}`} {
		check(t, format, `{"at":`+value+`}`, `"at":`+value)
	}
}

func TestConversionsFollowPaths(t *testing.T) {
	const text, converted = `"0123456789abcdefABCDEF01"`, `{"$oid":"0123456789abcdefabcdef01"}`
	format := Format{Dot: new("_"), Conversions: ToObjectIDs(paths("a.b", "_id", "short"))}
	check(t, format, `{"a":{"b":`+text+`},"a.b":`+text+`}`, `"a":{"b":`+converted+`},"a_b":`+text)
	check(t, format, `{"a.b":`+text+`,"_id":`+text+`,"short":"0123"}`, `"a_b":`+converted+`,"original_id":`+converted+`,"short":"0123"`)
	// The reader gives two long, equal maps the same bytes.
	padding := `,"c":"` + strings.Repeat("x", 100) + `"}`
	check(t, format, `{"a":{"b":`+text+padding+`,"z":{"b":`+text+padding+`}`, `"a":{"b":`+converted+padding+`,"z":{"b":`+text+padding)
}

func TestIDs(t *testing.T) {
	id := func(format Format, event *output.Event) string { return ID(encode(t, format, event)).String() }
	one, two := Format{IDKey: paths("a")}, Format{IDKey: paths("a", "b")}
	for _, c := range []struct {
		format     Format
		body, want string
	}{
		{one, `{"a":"x","_id":7}`, `{"_id":"x","a":"x","original_id":7}`},
		{Format{IDKey: paths("_id")}, `{"a":1,"_id":{"b":7}}`, `{"_id":{"b":7},"a":1}`},
		{Format{IDKey: paths("_id")}, `{"_id":null}`, `{` + ourID + `,"original_id":null}`},
		{Format{IDKey: paths("_id"), Conversions: ToObjectIDs(paths("_id"))}, `{"_id":"0123456789abcdef01234567"}`, `{"_id":{"$oid":"0123456789abcdef01234567"}}`},
		{two, `{"a":1}`, `{` + ourID + `,"a":1}`},
		// The first half of SHA-256 over 01 A1 78. Stored ids depend on it.
		{two, `{"b":"x","a":1}`, `{"_id":{"$binary":{"base64":"eftdS2MrgbraGfn6MgJs3w==","subType":"00"}},"b":"x","a":1}`},
	} {
		if got := asJSON(t, encode(t, c.format, fromJSON(t, c.body))); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.body, got, c.want)
		}
	}

	wide := eventOf([]byte("\x82\xa1a\xd3\x00\x00\x00\x00\x00\x00\x00\x01\xa1b\xc4\x01x"))
	for _, same := range [][2]*output.Event{
		{wide, fromJSON(t, `{"a":1.0,"b":"x"}`)},
		{fromJSON(t, `{"a":{"x":1,"y":2},"b":1}`), fromJSON(t, `{"a":{"y":2,"x":1},"b":1}`)},
	} {
		if id(two, same[0]) != id(two, same[1]) {
			t.Errorf("%q and %q differ", same[0].Record.AppendBody(nil), same[1].Record.AppendBody(nil))
		}
	}
	for _, format := range []Format{one, two} {
		seen := map[string]string{}
		for _, a := range []string{`1`, `"1"`, `1.5`, `[1]`, `true`, `"x~"`, `"x^"`, `"x�"`, `{"x~":1}`, `{"x^":1}`, `{"x.y":1}`, `{"x_y":1}`} {
			format.Dot = new("_")
			got := id(format, fromJSON(t, `{"a":`+a+`,"b":1}`))
			if seen[got] != "" {
				t.Errorf("%s and %s have the id %s", a, seen[got], got)
			}
			seen[got] = a
		}
	}
	if id(two, fromJSON(t, `{"a":"xy","b":"z"}`)) == id(two, fromJSON(t, `{"a":"x","b":"yz"}`)) {
		t.Error("values run together")
	}
}

func TestBroken(t *testing.T) {
	format := Format{TimeKey: "at", TagKey: "tag", BesideBroken: paths("k.pod", "bad", "missing", "at", "_id", "__broken_id")}
	event := fromJSON(t, `{"k":{"pod":"web","node":1},"bad":{"\u0000":1},"at":2,"_id":3,"__broken_id":4}`)
	data := `"__broken_data":` + strings.TrimSuffix(asJSON(t, encode(t, Format{}, eventOf(msgp.AppendBytes([]byte("\x81\xa1v"), event.Record.AppendBody(nil)))))[len(ourID)+6:], "}")
	want := "{" + ourID + "," + data + `,"k":{"pod":"web"},"original_at":2,"original_id":3,"original___broken_id":4,"at":{"$date":"2026-01-01T00:00:00Z"},"tag":"app�"`
	encoder := NewEncoder(&format)
	if got := asJSON(t, encoder.AppendBroken(nil, event, "c")); got != want+"}" {
		t.Errorf("\n got %s\nwant %s}", got, want)
	}
	if got := asJSON(t, encoder.AppendRejected(nil, event, "c")); got != want+`,"__broken_collection":"c"}` {
		t.Errorf("\n got %s", got)
	}
}

func TestPartsStartWhereOneDocumentEnds(t *testing.T) {
	encoder := NewEncoder(&Format{TimeKey: "time"})
	broken := func(size int) []byte {
		return encoder.AppendBroken(nil, eventOf(msgp.AppendBytes([]byte("\x81\xa1v"), make([]byte, size))), "c")
	}
	most := MaxSize - (len(broken(1<<16)) - 1<<16)
	if whole := broken(most); len(whole) != MaxSize || len(bson.Raw(whole).Lookup(partKey).Value) > 0 {
		t.Errorf("%d bytes", len(whole))
	}
	if parts := broken(most + 1); bson.Raw(parts).Lookup(partsKey).Int32() != 2 || !bytes.Equal(parts, broken(most+1)) {
		t.Error("want two parts, the same each time")
	}
}

func TestOrdinaryRecordAllocatesNothing(t *testing.T) {
	encoder := NewEncoder(&Format{TimeKey: "time", IncludeTime: true, Dot: new("_"), IDKey: paths("k.id", "time"), Conversions: ToObjectIDs(paths("k.id"))})
	event, buffer := fromJSON(t, `{"time":1,"k":{"id":"0123456789abcdef01234567","a.b":[1.5,"é"]}}`), make([]byte, 0, 1024)
	if allocations := testing.AllocsPerRun(10, func() { _, _ = encoder.Append(buffer, event) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestObjectIDsSortByTime(t *testing.T) {
	id := func(nanoseconds int, counter uint64) string {
		r := recordtest.Read(record.AppendEntry(nil, recordtest.Time.Add(time.Duration(nanoseconds)), record.Value{0x80}))[0]
		event := output.Event{Record: r.View()}
		binary.BigEndian.PutUint64(event.ID[4:], counter)
		return ObjectID(&event).Hex()
	}
	for _, at := range []int{0, 1, 124, 125, 999, 1000, 999_800, 1e6, 123_456_789, 999e6, 999_999_000, 999_999_750, 999_999_999} {
		ids := []string{id(at, 0), id(at, 1), id(at, math.MaxUint64), id(at+250, 0)}
		if !slices.IsSorted(ids) || len(slices.Compact(ids)) != 4 {
			t.Errorf("at %d ns: %v", at, ids)
		}
	}
	// Many nodes share a millisecond, also if a float carried it. Counters that agree in their low bits must not meet.
	for millisecond := range 1000 {
		seconds := float64(recordtest.Time.Unix())
		asFloat := seconds + float64(millisecond)/1000
		at := int((asFloat - seconds) * 1e9)
		if id(at, 7) != id(millisecond*1e6, 7) || id(at, 7) == id(at, 7+1<<51) {
			t.Fatalf("%d ns does not have the range of a whole millisecond", at)
		}
	}
	// Stored ids depend on these.
	for want, got := range map[string]string{
		"6955b9003edcba9876543210": id(0, 0xfedcba9876543210),
		"6955b9004010059876543210": id(250, 0xfedcba9876543210),
	} {
		if got != want {
			t.Errorf("%s, want %s", got, want)
		}
	}
}

func TestHeavyRepeatedMapsEncodeAsTheFirstTime(t *testing.T) {
	const id = `"0123456789abcdef01234567"`
	format := Format{Dot: new("_"), Conversions: ToObjectIDs(paths("converted.id"))}
	encoder := NewEncoder(&format)
	for i := range 4 * mostCachedMaps {
		// The first half repeats 400 maps, and the second fills the cache with more.
		number, length := i/3%400, smallestCachedMap
		if i > 2*mostCachedMaps {
			number, length = i/3, i/3%1000
		}
		pod := fmt.Sprintf(`{"id":%s,"a.b":%d,"pad":"%s"}`, id, number, strings.Repeat("x", length))
		event := fromJSON(t, `{"plain":`+pod+`,"converted":`+pod+`}`)
		got, err := encoder.Append(nil, event)
		encoder.Reset()
		if want := encode(t, format, event); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("record %d: %v\n got %s\nwant %s", i, err, bson.Raw(got), want)
		}
		if encoder.maps.size > mostCachedBytes+3*largestCachedMap || len(encoder.maps.byHash) > mostCachedMaps {
			t.Fatalf("record %d: the cache has %d maps in %d bytes", i, len(encoder.maps.byHash), encoder.maps.size)
		}
	}
}
