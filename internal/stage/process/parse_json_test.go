package process

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

// logLine returns a body with text under "log".
func logLine(text string) string {
	quoted, _ := json.Marshal(text)
	return `{"log":` + string(quoted) + `}`
}

func TestParseJSON(t *testing.T) {
	g := newRig(t, `{type: parse_json, field: log}`)
	for _, value := range []string{`{"id":9007199254740993}`, `{"z":1,"a":[1.5,null,{"é":true}]}`, `[]`, `"text"`, `-12`, `true`, `false`, `null`, `18446744073709551615`} {
		g.check(logLine(value), `{"log":`+value+`}`)
	}
	g.check(logLine("\ufeff {\"a\":1}\r\n"), `{"log":{"a":1}}`)
	g.check(`{"other":"{}"}`, `{"other":"{}"}`)
	g.check(`{"log":null}`, `{"log":null}`)
	for _, text := range []string{``, `plain`, `{"a":1`, `{"a":}`, `{} {}`, `[INFO] started [ok]`, `2026-01-01`, `nope`} {
		g.checkFails(logLine(text))
	}
	g.checkFails(`{"log":[5]}`)
}

func TestParseJSONMerge(t *testing.T) {
	const line = `"log":"{\"a\":1,\"s\":\"new\",\"a\":2}"`
	newRig(t, `{type: parse_json, field: log, merge: true}`).check(`{`+line+`,"s":"old"}`, `{`+line+`,"s":"old","a":2,"log_s":"new"}`)
	newRig(t, `{type: parse_json, field: log, merge: true, overwrite: true}`).check(`{`+line+`,"s":"old"}`, `{`+line+`,"s":"new","a":2}`)
	newRig(t, `{type: parse_json, field: in.log, merge: true}`).check(`{"in":{`+line+`}}`, `{"in":{`+line+`,"s":"new","a":2}}`)
	newRig(t, `{type: parse_json, field: in.log, merge: true}`).check(`{"in.log":"{\"a\":1}"}`, `{"in.log":"{\"a\":1}","a":1}`)
	newRig(t, `{type: parse_json, field: in.log, merge: true, destination: .}`).check(`{"in":{`+line+`}}`, `{"in":{`+line+`},"s":"new","a":2}`)

	g := newRig(t, `{type: parse_json, field: log, merge: true, destination: to.app}`)
	g.check(`{`+line+`}`, `{`+line+`,"to":{"app":{"s":"new","a":2}}}`)
	g.check(`{`+line+`,"to":{"app":{"s":0}}}`, `{`+line+`,"to":{"app":{"s":0,"a":2,"log_s":"new"}}}`)
	g.check(logLine(`{}`), logLine(`{}`))
	g.checkFails(`{` + line + `,"to":1}`)
	g.checkFails(`{` + line + `,"to":{"app":1}}`)
	g.checkFails(logLine(`[1]`))
}

func TestMergeLosesNoValueToAClash(t *testing.T) {
	g := newRig(t, `{type: parse_json, field: log, merge: true, remove_source: true}`)
	g.check(`{"time":1,"log":"{\"time\":2}"}`, `{"time":1,"log_time":2}`)
	g.check(`{"time":1,"log":"{\"time\":2,\"log_time\":3}"}`, `{"time":1,"log_time":3,"log_log_time":2}`)
	g.check(`{"time":1,"log_time":3,"log":"{\"time\":2}"}`, `{"time":1,"log_time":3,"log_log_time":2}`)
	g.check(`{"time":1,"log":"{\"time\":1}"}`, `{"time":1}`)
	g.check(`{"log":"{\"log\":\"inner\"}"}`, `{"log":"inner"}`)
	newRig(t, `[{type: modify, remove: [a]}, {type: parse_json, field: log, merge: true, remove_source: true}, {type: modify, rename: {a: b}}]`).
		check(`{"a":1,"log":"{\"a\":2}"}`, `{"b":2}`)
	newRig(t, `{type: parse_json, field: log, merge: true}`).check(`{"log":"{\"log\":1}"}`, `{"log":"{\"log\":1}","log_log":1}`)
	newRig(t, `{type: parse_json, field: kubernetes, merge: true, remove_source: true}`).check(`{"namespace":1,"kubernetes":"{\"namespace\":{}}"}`, `{"namespace":1}`)
}

func TestAtPrefix(t *testing.T) {
	g := newRig(t, `{type: parse_json, field: log, merge: true, remove_source: true, at_prefix: _}`)
	g.check(logLine(`{"@a":1,"@b":2,"_b":3,"c":{"@d":4}}`), `{"_a":1,"@b":2,"_b":3,"c":{"@d":4}}`)
	newRig(t, `{type: parse_json, field: log, merge: true, remove_source: true, at_prefix: ""}`).check(logLine(`{"@a":1,"@kubernetes":2}`), `{"a":1}`)
}

func TestHeavyParseJSONKeepsRecordsWithinTheNestingLimit(t *testing.T) {
	nested := func(levels int) string { return strings.Repeat(`{"a":`, levels) + "1" + strings.Repeat("}", levels) }
	for settings, deepest := range map[string]int{"": 255, "merge: true": 256, "destination: x.y": 254, "merge: true, destination: x": 255} {
		g := newRig(t, `{type: parse_json, field: log, `+settings+`}`)
		body := g.run(logLine(nested(deepest)))[0].View().AppendBody(nil)
		if value, _ := record.Cut(body); value == nil || g.failures() != 0 {
			t.Errorf("%s: %d levels should fit", settings, deepest)
		}
		g.checkFails(logLine(nested(deepest + 1)))
		g.checkFails(logLine(nested(100_000)))
	}
}

func TestHeavyParseJSONMergesManyKeys(t *testing.T) {
	var pairs []string
	for i := range 100_000 {
		pairs = append(pairs, `"k`+strconv.Itoa(i)+`":1`)
	}
	r := newRig(t, `{type: parse_json, field: log, merge: true}`).run(logLine("{" + strings.Join(pairs, ",") + "}"))[0]
	if got := len(r.View().Fields()); got != len(pairs)+1 {
		t.Errorf("got %d keys", got)
	}
}

// FuzzParseJSON holds the step, with its quick refusals, to the standard library's idea of JSON.
func FuzzParseJSON(f *testing.F) {
	for _, text := range []string{`{"a":[1,2.5e3,"x"]}`, `-0.1E+2`, ` null `, `"\ud800"`, `[INFO]`, `{"kubernetes":1}`} {
		f.Add(text)
	}
	g := newRig(f, `{type: parse_json, field: log, destination: parsed}`)
	f.Fuzz(func(t *testing.T, text string) {
		r := recordtest.Records(t, `{}`)[0]
		r.Set(record.KeyPath("log"), r.Batch().NewText([]byte(text)))
		g.chain.Run(Call{}, []*record.Record{r})
		valid := json.Valid([]byte(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))))
		if parsed := r.Get(record.KeyPath("parsed")) != nil; parsed != valid && len(text) < 2*record.MaxDepth {
			t.Errorf("%q: parsed %v, valid %v", text, parsed, valid)
		}
	})
}

func BenchmarkParseJSON(b *testing.B) {
	line := logLine(`{"time":"2026-01-01T12:00:00.123Z","level":"info","msg":"request served","method":"GET","path":"/api/orders/1842","status":200,"took":0.0132,"user":{"id":9007199254740993,"plan":"pro"}}`)
	b.Run("in place", func(b *testing.B) { benchmark(b, `{type: parse_json, field: log}`, line) })
	b.Run("merge", func(b *testing.B) { benchmark(b, `{type: parse_json, field: log, merge: true}`, line) })
	b.Run("plain text", func(b *testing.B) { benchmark(b, `{type: parse_json, field: log}`, logLine("2026-01-01 started")) })
}
