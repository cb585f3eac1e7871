package process

import (
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

func TestLookAheadMasksWhatLaterStepsWouldExpose(t *testing.T) {
	for _, c := range []struct{ steps, body, want string }{
		{`{type: modify, rename: {pw: password}}`, `{"pw":"x","n":"x"}`, `{"pw":"[REDACTED]","n":"x"}`},
		{`{type: modify, rename: {pin: password}}`, `{"pin":8841,"n":1}`, `{"pin":"[REDACTED]","n":1}`},
		{`{type: decode_url, field: q}`, `{"q":"pass%77ord%3Dhunter%32","n":1}`, `{"q":"[REDACTED]","n":1}`},
		{`{type: decode_url, field: q}`, `{"q":"pass%77ord%3Dhunter%32","pwd":"hunter2"}`, `{"q":"[REDACTED]","pwd":"[REDACTED]"}`},
		{`{type: grok, field: log, pattern: 'login %{WORD:user} %{WORD:password}'}`, `{"log":"login ann hunter2"}`, `{"log":"[REDACTED]"}`},
		{`{type: drop, if: "true"}, {type: modify, rename: {pw: password}}`, `{"pw":"hunter2"}`, `{"pw":"[REDACTED]"}`},
		{`{type: parse_json, field: log, merge: true}`, `{"log":"{\"a\":1,\"token\":\"hunter2\"}"}`, `{"log":"{\"a\":1,\"token\":\"[REDACTED]\"}"}`},
		{`{type: modify, rename: {a: b}}`, `{"a":"plain"}`, `{"a":"plain"}`},
	} {
		g := newRig(t, "["+c.steps+", {type: redact}]")
		r := recordtest.Records(t, c.body)[0]
		exposure := NewExposure(r)
		g.chain.LookAhead("test", r.Fork(), exposure)
		g.chain.Redact("test", []*record.Record{r})
		exposure.Mask(r)
		if got := string(new(record.JSONWriter).AppendBody(nil, r.View())); got != c.want {
			t.Errorf("%s shows %s as %s, want %s", c.steps, c.body, got, c.want)
		}
		if g.count("redactions_total", "")+g.count("records_dropped_total", "") > 0 {
			t.Errorf("%s: looking ahead was counted", c.steps)
		}
	}
}
