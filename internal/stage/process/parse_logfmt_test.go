package process

import (
	"strconv"
	"strings"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

func TestParseLogfmt(t *testing.T) {
	g := newRig(t, `{type: parse_logfmt, field: log, remove_source: true}`)
	for text, want := range map[string]string{
		`ts=2024-03-01T10:00:00Z level=warn n=5`:            `{"ts":"2024-03-01T10:00:00Z","level":"warn","n":"5"}`,
		`a= b="" c=x=y http.status=200 d=`:                  `{"a":"","b":"","c":"x=y","http.status":"200","d":""}`,
		`m="say \"hi\"\n\\ \u00e9\x41 \/ \ud83d\ude00" a=1`: `{"m":"say \"hi\"\n\\ éA / 😀","a":"1"}`,
		`p="C:\Users" q={"a":1} r=a\b`:                      `{"p":"C:\\Users","q":"{\"a\":1}","r":"a\\b"}`,
		"\ufeff a=1\t b=2 a=3\r\n":                          `{"b":"2","a":"3"}`,
		`kubernetes=x kubernetes.host=y n=1`:                `{"n":"1"}`,
	} {
		g.check(logLine(text), want)
	}
	for _, text := range []string{``, `plain`, `listening on port=80`, `a=1 and more`, `=1`, `a="open`, `a="x\"`, `a="x"y`, `{"a":"b=c"}`, `http://a/?b=c`} {
		g.checkFails(logLine(text))
	}
	g.check(`{"time":1,"log":"time=2"}`, `{"time":1,"log_time":"2"}`)
	newRig(t, `{type: parse_logfmt, field: log, overwrite: true}`).check(`{"a":1,"log":"a=2"}`, `{"a":"2","log":"a=2"}`)
	newRig(t, `{type: parse_logfmt, field: kubernetes.note}`).checkFails(`{"kubernetes":{"note":"host=other"}}`)
}

// FuzzParseLogfmt takes the text both as a line, and as a value that a logger has quoted.
func FuzzParseLogfmt(f *testing.F) {
	for _, text := range []string{`a=1 b="x\"y" c=`, `a="\ud83d\ude00\`, "\xff\n"} {
		f.Add(text)
	}
	g := newRig(f, `{type: parse_logfmt, field: log}`)
	f.Fuzz(func(t *testing.T, text string) {
		records := recordtest.Records(t, `{}`, `{}`)
		for i, line := range []string{text, "a=1 value=" + strconv.Quote(text) + " z="} {
			records[i].Set(record.KeyPath("log"), records[i].Batch().NewText([]byte(line)))
		}
		g.chain.Run(Call{}, records)
		if got := records[1].Get(record.KeyPath("value")); got == nil || string(got.AsText()) != text || g.count("panics_total", "") > 0 {
			t.Errorf("%q came back as %q", text, got)
		}
	})
}

func BenchmarkParseLogfmt(b *testing.B) {
	const line = `ts=2026-01-01T12:00:00.123Z level=info msg="request served" method=GET path=/api/orders/1842 status=200 took=0.0132`
	b.Run("line", func(b *testing.B) { benchmark(b, `{type: parse_logfmt, field: log}`, logLine(line)) })
	b.Run("plain text", func(b *testing.B) {
		benchmark(b, `{type: parse_logfmt, field: log}`, logLine(strings.ReplaceAll(line, "=", " ")))
	})
}
