package process

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

func TestChoosingFields(t *testing.T) {
	check := func(settings, in, want string) {
		t.Helper()
		newRig(t, `{type: decode_url, `+settings+`}`).check(in, want)
	}
	check(`path: query, fields: [".message", "param"]`,
		`{"message":"a+b","param":"a+b","query":{"message":"a+b","param":"a+b"}}`,
		`{"message":"a b","param":"a+b","query":{"message":"a+b","param":"a b"}}`)
	check(`fields: ["message", "sub*"]`, `{"message":"+","subMessage":"+","other":"+","asub":"+"}`, `{"message":" ","subMessage":" ","other":"+","asub":"+"}`)
	check(`path: l, fields: "app*"`, `{"l":{"app.k8s.io/name":"+","b":"+"},"app":"+"}`, `{"l":{"app.k8s.io/name":" ","b":"+"},"app":"+"}`)
	check(`path: l, fields: ".app*"`, `{"l":{"app":"+"},"app":"+"}`, `{"l":{"app":"+"},"app":" "}`)
	check(`fields: "q.*"`, `{"q":{"a":"+"},"q.b":"+","r":"+"}`, `{"q":{"a":" "},"q.b":" ","r":"+"}`)
	check(`fields: [a, "a*", "*", a, q.a, "q.*"]`, `{"a":"%2541","":"%2541","q":{"a":"%2541"}}`, `{"a":"%41","":"%41","q":{"a":"%41"}}`)
	check(`fields: "*"`, `{"n":1,"m":{"a":"+"},"z":null,"__broken_data":"+"}`, `{"n":1,"m":{"a":"+"},"z":null,"__broken_data":"+"}`)
	check(`field: l.app.io/name`, `{"l":{"app":"+","app.io/name":"+"}}`, `{"l":{"app":"+","app.io/name":" "}}`)
	check(`field: "$l['a*']"`, `{"l":{"a*":"+","ab":"+"}}`, `{"l":{"a*":" ","ab":"+"}}`)
	check(`field: a`, `{"a":"first","a":"+"}`, `{"a":" "}`)
	check(`path: no.such, fields: [a, "*"], failure_key: why`, `{"a":"+"}`, `{"a":"+"}`)
	check(`field: a, if: 'n > 1 && $tag == "test"'`, `{"a":"+","n":2}`, `{"a":" ","n":2}`)
	check(`field: a, if: 'n > 1'`, `{"a":"+"}`, `{"a":"+"}`)
}

func TestDestinations(t *testing.T) {
	check := func(settings, in, want string) {
		t.Helper()
		newRig(t, `{type: convert, to: int, `+settings+`}`).check(in, want)
	}
	check(`field: a, destination: b.c`, `{"a":"1"}`, `{"a":"1","b":{"c":1}}`)
	check(`field: a, destination: b`, `{"b":0,"a":1}`, `{"b":1,"a":1}`)
	check(`field: a, destination: "@timestamp"`, `{"a":"1"}`, `{"a":"1","@timestamp":1}`)
	check(`fields: [a, b.c], destination: "${field}_n"`, `{"a":"1","b":{"c":"2"}}`, `{"a":"1","b":{"c":"2","c_n":2},"a_n":1}`)
	check(`field: a, destination: n.$FIELD`, `{"a":"1"}`, `{"a":"1","n":{"a":1}}`)
	check(`field: a, destination: "$n['${field}.x']"`, `{"a":"1"}`, `{"a":"1","n":{"a.x":1}}`)
	check(`fields: "*", destination: "n.${field}"`, `{"a.b":"1","${field}":"2"}`, `{"a.b":"1","${field}":"2","n":{"a.b":1,"${field}":2}}`)
	check(`fields: "q.*", destination: "${field}_n"`, `{"q":{"a":"1"}}`, `{"q":{"a":"1","a_n":1}}`)
	check(`path: p, field: a, destination: b`, `{"p":{"a":"1"}}`, `{"p":{"a":"1","b":1}}`)
	check(`path: p, field: a, destination: .b`, `{"p":{"a":"1"}}`, `{"p":{"a":"1"},"b":1}`)
	check(`path: p, field: .a, destination: "${field}"`, `{"a":"1"}`, `{"a":"1","p":{"a":1}}`)
	check(`path: p.q, field: a, destination: b`, `{"p.q":{"a":"1"}}`, `{"p.q":{"a":"1","b":1}}`)
	// Each field is read as it was before the step.
	check(`fields: [a, a_], destination: "${field}_"`, `{"a":"1","a_":"2"}`, `{"a":"1","a_":1,"a__":2}`)
	newRig(t, `{type: convert, to: int, field: a, destination: b.c.d}`).checkFails(`{"a":"1","b":{"c":"text"}}`)
}

func TestFailures(t *testing.T) {
	newRig(t, `{type: convert, to: int, fields: [a, b, c]}`).expect(`{"a":"x","b":"2","c":"y"}`, `{"a":"x","b":2,"c":"y"}`, 1)
	g := newRig(t, `{type: Convert, to: int, path: p, field: a, destination: n.a, failure_key: why}`)
	g.expect(`{"p":{"a":"x"}}`, `{"p":{"a":"x","why":"convert: p.a: not a whole number"}}`, 1)
	g.check(`{"p":{"a":"1"}}`, `{"p":{"a":"1","n":{"a":1}}}`)
}

func TestRemoveSource(t *testing.T) {
	check := func(settings, in, want string) {
		t.Helper()
		newRig(t, `{type: parse_json, remove_source: true, `+settings+`}`).check(in, want)
	}
	check(`field: a, destination: b`, `{"a":"1"}`, `{"b":1}`)
	check(`field: a, merge: true`, `{"a":"{}"}`, `{}`)
	check(`fields: "a*", destination: "n.${field}"`, `{"a1":"1","a2":"2"}`, `{"n":{"a1":1,"a2":2}}`)
	// The result is never what goes.
	check(`field: a`, `{"a":"1"}`, `{"a":1}`)
	check(`field: a, destination: a`, `{"a":"1"}`, `{"a":1}`)
	check(`field: a.b, destination: a`, `{"a":{"b":"{\"b\":1}"}}`, `{"a":{"b":1}}`)

	g := newRig(t, `{type: parse_json, remove_source: true, field: a, destination: b.c}`)
	g.checkFails(`{"a":"plain"}`)
	g.checkFails(`{"a":"1","b":"text"}`)
}

func TestTheTagCanOnlyBeRead(t *testing.T) {
	records := recordtest.Tagged(t, "a=1", `{}`)
	if got := bodiesOf(newRig(t, `{type: parse_logfmt, field: $TAG, destination: .}`).runRecords(records)); got != `{"a":"1"}` {
		t.Errorf("got %s", got)
	}
	for _, settings := range []string{`field: $TAG`, `field: $TAG, destination: a, remove_source: true`, `field: a, path: $TAG`, `field: a, failure_key: $TAG`} {
		checkLoadError(t, `{type: parse_json, `+settings+`}`, "is the tag")
	}
}

func TestLoadErrorsOfCommonSettings(t *testing.T) {
	for settings, want := range map[string]string{
		``:                                   "needs either field or fields",
		`field: a, fields: [b]`:              "needs either field or fields",
		`fields: []`:                         "needs either field or fields",
		`field: ""`:                          "must name a field",
		`field: "", destination: "${field}"`: "must name a field",
		`field: "a*"`:                        "a glob goes in fields",
		`fields: ["a[", b]`:                  `glob "a["`,
		`fields: [a..b]`:                     "empty key",
		`field: a, destination: .`:           "the result is one value",
		`field: a, destination: "${tag}"`:    "only ${field}",
		`field: a, destination: "${field}."`: `"${field}." has an empty key`,
		`field: a, failure_key: .`:           "must name a field",
		`field: a, if: "a >"`:                `condition "a >"`,
		`field: a, destinatn: b`:             `did you mean "destination"`,
	} {
		checkLoadError(t, `{type: parse_json, `+settings+`}`, want)
	}
	checkLoadError(t, `{type: parse_jsno}`, `did you mean "parse_json"`)
}

// Memory stands in for time: a step that encoded the map again for each of its keys would need gigabytes.
func TestHeavyCostGrowsInStepWithTheKeys(t *testing.T) {
	const keys = 10_000
	var pairs []string
	for i := range keys {
		pairs = append(pairs, fmt.Sprintf(`"k%d":"{\"m%[1]d\":1}"`, i))
	}
	body := `{"a":{"b":{` + strings.Join(pairs, ",") + `}}}`
	for _, settings := range []string{
		`type: parse_json, fields: "a.b.*"`,
		`type: parse_json, path: a.b, fields: "*", destination: "to.${field}"`,
		`type: parse_json, path: a.b, fields: "*", merge: true`,
		`type: parse_json, path: a.b, fields: "*", merge: true, destination: x.y`,
		`type: parse_json, path: a.b, fields: "*", merge: true, destination: ".x.${field}"`,
		`type: modify, remove: "a.b.*"`,
		`type: modify, remove: "**.k1*"`,
		`type: modify, keep: "a.b.k1*"`,
		`type: flatten`,
		`type: redact, keys: "m*"`,
	} {
		g, records := newRig(t, "{"+settings+"}"), recordtest.Records(t, body)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		g.runRecords(records)
		runtime.ReadMemStats(&after)
		if perKey := (after.TotalAlloc - before.TotalAlloc) / keys; perKey > 4096 || g.failures() > 0 || bodiesOf(records) == body {
			t.Errorf("%s: %d bytes for each key, %d failures", settings, perKey, g.failures())
		}
	}
}

func TestLogHubSpellings(t *testing.T) {
	newRig(t, `{type: Convert, field: a, className: java.lang.Integer, destinationTemplate: "${field}_n"}`).
		check(`{"a":"1"}`, `{"a":"1","a_n":1}`)
	checkLoadError(t, `{type: UserAgent, field: a, cacheSize: 5, agentsFile: /no/such.yaml}`, "/no/such.yaml")
}

// BenchmarkWideRecords gives the speed for ten times the keys, and for ten times the bytes in each value.
func BenchmarkWideRecords(b *testing.B) {
	for _, size := range []struct{ keys, bytes int }{{100, 10}, {1000, 10}, {10_000, 10}, {10, 1000}, {10, 10_000}} {
		var members, pairs []string
		for i := range size.keys {
			value := strings.Repeat("x", size.bytes)
			members = append(members, fmt.Sprintf(`"k%d":"%s"`, i, value))
			pairs = append(pairs, fmt.Sprintf(`k%d=%s`, i, value))
		}
		object, line := "{"+strings.Join(members, ",")+"}", logLine(strings.Join(pairs, " "))
		for _, c := range []struct{ name, step, body string }{
			{"parse_json", `type: parse_json, field: log, merge: true`, logLine(object)},
			{"clashes", `type: parse_json, field: log, merge: true`, strings.ReplaceAll(object, `"x`, `"y`)[:len(object)-1] + "," + logLine(object)[1:]},
			{"parse_logfmt", `type: parse_logfmt, field: log`, line},
			{"replace", `type: replace, field: log, pattern: 'k(\d+)=', with: '$1:'`, line},
			{"redact", `type: redact, keys: ["k1*"]`, `{"a":` + object + "," + line[1:]},
			{"flatten", `type: flatten`, `{"a":` + object + "}"},
			{"keep", `type: modify, keep: "a.k1*"`, `{"a":` + object + "}"},
			{"remove", `type: modify, remove: "k1*"`, object},
		} {
			b.Run(fmt.Sprintf("%s/%d keys of %d bytes", c.name, size.keys, size.bytes), func(b *testing.B) {
				g, chunk := newRig(b, "{"+c.step+"}"), recordtest.Chunk(b, c.body)
				var batch record.Batch
				b.SetBytes(int64(len(chunk)))
				for b.Loop() {
					batch.Reset()
					batch.Read(chunk, recordtest.Time)
					g.chain.Run(Call{}, batch.Records)
				}
			})
		}
	}
}
