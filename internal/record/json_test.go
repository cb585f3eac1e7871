package record_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"sluice/internal/record"
)

func TestJSONKeepsOrderAndDigits(t *testing.T) {
	check := func(text, want string) {
		t.Helper()
		value, err := record.AppendFromJSON(nil, []byte(text))
		if got := record.Value(value).AppendJSON(nil); err != nil || string(got) != want {
			t.Errorf("%.60s gives %.60s, %v", text, got, err)
		}
	}
	same := func(text string) { t.Helper(); check(text, text) }
	same(`{"z":9007199254740993,"a":18446744073709551615,"m":-9223372036854775808,"f":1.0,"e":1e+300,"t":true,"n":null}`)
	same(`[` + strings.Repeat(`{"a":[]},`, 40) + `"<é\n\u0000>"]`)
	same(strings.Repeat("[", 256) + strings.Repeat("]", 256))
	check(" [123456789012345678901234567890, 1e999]\r\n", `["123456789012345678901234567890","1e999"]`)
	check("\"a\xffb\"", "\"a\uFFFDb\"")
	for _, text := range []string{"", " ", "{", `{"a":1}x`, "1 2", "0\f", "{}\u00a0", "[1,]", "[,1]", `{"a":1,}`, "01", "-", "1.", "1.e1", "1e+", "tru", `"\x"`, `"\u12"`, "\"a\nb\"", `"abcdefghij\`, "{1:2}", "]", strings.Repeat("[", 257) + strings.Repeat("]", 257)} {
		if value, err := record.AppendFromJSON(nil, []byte(text)); err == nil || value != nil {
			t.Errorf("%.20q was accepted", text)
		}
	}
}

func TestJSONOfWhatJSONLacks(t *testing.T) {
	value := record.Value(unhex(t, "94 cb7ff8000000000000 c402ff00 c4026869 d6ff00000001"))
	if got := value.AppendJSON(nil); string(got) != `["NaN","/wA=","hi","1970-01-01T00:00:01Z"]` {
		t.Errorf("got %s", got)
	}
}

func samePair(a, b record.Field) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value)
}

// Short strings are read in a window, for which neither the text nor the output need have room.
func TestAJSONStringOfAnyLengthAtAnyDistanceFromTheEnd(t *testing.T) {
	for length := range 70 {
		for _, ending := range []string{"", `\"`, `\\`, "é"} {
			for padding := range 40 {
				text := []byte(`["` + strings.Repeat("x", length) + ending + `"` + strings.Repeat(" ", padding) + "]")
				packed, err := record.AppendFromJSON(make([]byte, 0, 2*padding), text)
				if got, want := record.Value(packed).AppendJSON(nil), bytes.ReplaceAll(text, []byte(" "), nil); err != nil || !bytes.Equal(got, want) {
					t.Fatalf("%s gives %s, %v", text, got, err)
				}
			}
		}
	}
}

func FuzzJSON(f *testing.F) {
	longInteger := regexp.MustCompile(`\d{19}`) // it may become text
	f.Add([]byte(` { "a long key, é" : "and a \"longer\" value\\" , "b" : [ -0.5E-3 , false ] } `))
	f.Add([]byte(`"\ud83d\ude42 \ude42\ud83d\u0041 \u0000\/\b\f\n\r\t"`))
	f.Add([]byte(`{"a":[1,-2,3.5e3,"\u00e9\ud83d",null,true],"a":{}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var reader record.JSONReader
		packed, err := reader.Append(make([]byte, 0, 64), text)
		if err == nil && !slices.EqualFunc(reader.AppendFields(nil, packed), record.Value(packed).AppendFields(nil), samePair) {
			t.Fatalf("the reader's fields are not those of %x", packed)
		}
		if valid := json.Valid(text); valid != (err == nil) && (!valid || !strings.Contains(err.Error(), "nested deeper")) {
			t.Fatalf("the standard library says valid: %v; got %v", valid, err)
		}
		if value, rest := record.Cut(packed); err == nil && (value == nil || len(rest) > 0 || !json.Valid(value.AppendJSON(nil))) {
			t.Fatalf("not one value: %x", packed)
		}
		var want, got any
		if err == nil && utf8.Valid(text) && json.Unmarshal(text, &want) == nil && !longInteger.Match(text) {
			_ = json.Unmarshal(record.Value(packed).AppendJSON(nil), &got) // it was just found valid
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("got %v, and the standard library %v", got, want)
			}
		}
	})
}
