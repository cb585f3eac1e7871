package mongotail

import (
	"math"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/record"
)

const readAt = 1700000000

func TestDateHasThreeDecimals(t *testing.T) {
	for _, ms := range []int64{0, 7, 70, 1709204400500, 1709204400999, -1, lastISODate + 1, math.MaxInt64, math.MinInt64} {
		date := time.UnixMilli(ms).UTC()
		if got, want := string(appendDate(nil, date)), date.Format("2006-01-02T15:04:05.000Z07:00"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func parse(t testing.TB, extendedJSON string) (document bson.Raw) {
	t.Helper()
	must(t, bson.UnmarshalExtJSON([]byte(extendedJSON), false, &document))
	return document
}

func writerFor(t testing.TB, timeKey string, textKeys ...string) *entryWriter {
	var timePath record.Path
	if timeKey != "" {
		must(t, timePath.UnmarshalText([]byte(timeKey)))
	}
	textPaths := make([]record.Path, len(textKeys))
	for i, key := range textKeys {
		must(t, textPaths[i].UnmarshalText([]byte(key)))
	}
	return newEntryWriter(timePath, textPaths)
}

// convert returns the time and the body of a document's entry.
func convert(t testing.TB, w *entryWriter, document bson.Raw) (time.Time, record.Value) {
	t.Helper()
	var batch record.Batch
	batch.Read(w.write(document, time.Unix(readAt, 0)), time.Time{})
	if len(batch.Records) != 1 || batch.Broken > 0 {
		t.Fatalf("%s did not become one record", document)
	}
	return batch.Records[0].Time, batch.Records[0].View().AppendBody(nil)
}

func depthOf(v record.Value) (deepest int) {
	for item := range v.Items() {
		deepest = max(deepest, depthOf(item))
	}
	for _, item := range v.Pairs() {
		deepest = max(deepest, depthOf(item))
	}
	if v.Kind() == record.Map || v.Kind() == record.Array {
		deepest++
	}
	return deepest
}

func TestEveryTypeIsReadable(t *testing.T) {
	check := func(value, want string) {
		t.Helper()
		_, body := convert(t, writerFor(t, ""), parse(t, `{"v":`+value+`}`))
		if got := string(body.Key([]byte("v")).AppendJSON(nil)); got != want {
			t.Errorf("%s became %s, want %s", value, got, want)
		}
	}
	check(`1.5`, `1.5`)
	check(`{"$numberDouble":"NaN"}`, `"NaN"`)
	check(`{"$numberDouble":"-Infinity"}`, `"-Inf"`)
	check(`"日本語\u0000"`, `"日本語\u0000"`)
	check(`{"z":{"_id":1},"a":[1,[],{}]}`, `{"z":{"_id":1},"a":[1,[],{}]}`)
	check(`{"$binary":{"base64":"AP8=","subType":"00"}}`, `"AP8="`)
	check(`{"$binary":{"base64":"AP8=","subType":"02"}}`, `"AP8="`)
	check(`{"$uuid":"00112233-4455-6677-8899-aabbccddeeff"}`, `"00112233-4455-6677-8899-aabbccddeeff"`)
	check(`{"$undefined":true}`, `null`)
	check(`{"$oid":"507f1f77bcf86cd799439011"}`, `"507f1f77bcf86cd799439011"`)
	check(`true`, `true`)
	check(`{"$date":"2024-02-29T12:00:00.5+01:00"}`, `"2024-02-29T11:00:00.500Z"`)
	check(`null`, `null`)
	check(`{"$regularExpression":{"pattern":"^a+","options":"i"}}`, `"/^a+/i"`)
	check(`{"$dbPointer":{"$ref":"a.b","$id":{"$oid":"507f1f77bcf86cd799439011"}}}`, `{"$ref":"a.b","$id":"507f1f77bcf86cd799439011"}`)
	check(`{"$code":"f()"}`, `"f()"`)
	check(`{"$symbol":"s"}`, `"s"`)
	check(`{"$code":"f()","$scope":{"x":1}}`, `{"code":"f()","scope":{"x":1}}`)
	check(`-7`, `-7`)
	check(`{"$timestamp":{"t":4000000000,"i":2}}`, `{"t":4000000000,"i":2}`)
	check(`{"$numberLong":"9223372036854775807"}`, `9223372036854775807`)
	check(`{"$numberDecimal":"18446744073709551615.10"}`, `"18446744073709551615.10"`)
	check(`{"$minKey":1}`, `"MinKey"`)
	check(`{"$maxKey":1}`, `"MaxKey"`)
}

func TestKeys(t *testing.T) {
	check := func(w *entryWriter, document, want string) {
		t.Helper()
		if _, body := convert(t, w, parse(t, document)); string(body.AppendJSON(nil)) != want {
			t.Errorf("%s became %s, want %s", document, body.AppendJSON(nil), want)
		}
	}
	check(writerFor(t, ""), `{"_id":5,"a":1}`, `{"_id_str":"5","a":1}`)
	check(writerFor(t, ""), `{"_id":5,"_id_str":"4"}`, `{"_id_str":"5","original_id_str":"4"}`)
	check(writerFor(t, ""), `{"_id":5,"_id_str":"4","original_id_str":"3"}`, `{"_id_str":"5","original_original_id_str":"4","original_id_str":"3"}`)
	check(writerFor(t, "", "a", "b", "absent"), `{"a":7,"b":null,"c":7}`, `{"a":"7","b":null,"c":7}`)
	check(writerFor(t, "_id"), `{"_id":5}`, `{"_id_str":"5"}`)
	for _, spelling := range []string{"m.t", "$.m.t", "$m['t']", "[m][t]"} {
		check(writerFor(t, spelling), `{"m":{"t":1700000000,"a":1},"t":1}`, `{"m":{"a":1},"t":1}`)
		check(writerFor(t, "", spelling), `{"m":{"t":7,"a":1},"t":1}`, `{"m":{"t":"7","a":1},"t":1}`)
	}
	check(writerFor(t, "m.t"), `{"m":1,"m.t":1700000000}`, `{"m":1}`)
}

func TestTimeKey(t *testing.T) {
	check := func(value string, wantMillis int64, wantKept bool) {
		t.Helper()
		at, body := convert(t, writerFor(t, "t"), parse(t, `{"t":`+value+`}`))
		if kept := body.Len() == 1; at.UnixMilli() != wantMillis || kept != wantKept {
			t.Errorf("%s gave the time %d and the body %s", value, at.UnixMilli(), body.AppendJSON(nil))
		}
	}
	check(`{"$date":"2001-09-09T01:46:40.123Z"}`, 1e12+123, false)
	check(`"2001-09-09T03:46:40.25+02:00"`, 1e12+250, false)
	check(`1000000000`, 1e12, false)
	check(`"1000000000"`, 1e12, false)
	check(`"1000000000.123"`, 1e12+123, false)
	check(`1000000000.123`, 1e12+123, false)
	check(`{"$timestamp":{"t":1000000000,"i":9}}`, 1e12, false)
	for _, noTime := range []string{`"yesterday"`, `"2024"`, `"20240301"`, `"NaN"`, `null`, `-1`, `1000000000000`, `4294967295`, `{"$numberDouble":"NaN"}`, `{"$date":"1900-01-01T00:00:00Z"}`} {
		check(noTime, readAt*1000, true)
	}
}

func TestDeepDocumentEndsInText(t *testing.T) {
	const levels = 150
	_, body := convert(t, writerFor(t, ""), parse(t, strings.Repeat(`{"a":`, levels)+"7"+strings.Repeat("}", levels)))
	for range maxDepth {
		body = body.Key([]byte("a"))
	}
	if got, _ := body.Text(); string(got) != strings.Repeat(`{"a":`, levels-maxDepth)+"7"+strings.Repeat("}", levels-maxDepth) {
		t.Errorf("level %d holds %s", maxDepth, body.AppendJSON(nil))
	}
}

func FuzzEntry(f *testing.F) {
	f.Add([]byte(parse(f, `{"_id":{"a":[1.5]},"t":1,"k":{"$code":"f","$scope":{}},"b":{"$binary":{"base64":"AP8=","subType":"02"}}}`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var decoded bson.D // decoding and encoding leaves what a server would store
		if bson.Raw(data).Validate() != nil || bson.Unmarshal(data, &decoded) != nil {
			return
		}
		document, err := bson.Marshal(decoded)
		if err != nil {
			return
		}
		at, body := convert(t, writerFor(t, "t", "k"), document)
		if depthOf(body) > maxDepth || body.Len() < len(decoded)-1 || at.Unix() < 0 || at.Unix() > math.MaxInt32 {
			t.Errorf("%v became %s at %v", decoded, body.AppendJSON(nil), at)
		}
	})
}

func BenchmarkEntry(b *testing.B) {
	document := parse(b, `{"_id":{"$oid":"507f1f77bcf86cd799439011"},"time":{"$date":"2024-02-29T12:00:00Z"},"stream":"stdout","log":"`+strings.Repeat("x", 400)+
		`","kubernetes":{"pod_name":"web-1","namespace_name":"shop","host":"node-1","container_name":"nginx","labels":{"app":"nginx","tier":"front"}}}`)
	w, now := writerFor(b, "time"), time.Now()
	b.ReportAllocs()
	b.SetBytes(int64(len(document)))
	for b.Loop() {
		w.write(document, now)
	}
}
