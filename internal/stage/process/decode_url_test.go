package process

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestDecodeURL(t *testing.T) {
	escaped := func(times int) string { return `"%` + strings.Repeat("25", times-1) + `2F"` }
	for settings, cases := range map[string][][2]string{
		"": {
			{`"a%252Fb"`, `"a%2Fb"`}, {`"a+b%20c%2B"`, `"a b c+"`}, {`"caf%c3%A9 é"`, `"café é"`}, {`"plain"`, `"plain"`}, {`""`, `""`},
			{`"100%"`}, {`"%zz"`}, {`"%é1"`}, {`"caf%E9"`}, {`{}`}, {`["a+b","%",null]`, `["a b","%",null]`},
			{`"/docs/c++/"`, `"/docs/c++/"`}, {`"https://h/c++%20?q=a+b"`, `"https://h/c++ ?q=a b"`}, {`"mailto:a+b@c"`, `"mailto:a+b@c"`},
			{`"title:a+b"`, `"title:a b"`},
		},
		"loop: true":             {{`"a%252Fb"`, `"a/b"`}, {`"100%2525"`, `"100%"`}, {`"%25E9"`, `"%E9"`}, {escaped(32), `"/"`}, {escaped(33), `"%2F"`}, {`"%"`}},
		"loop: on":               {{`"%2Fc%2B%2B"`, `"/c++"`}, {`"/a%3Fb+c?d+e"`, `"/a?b+c?d e"`}},
		"loop: true, depth: 1":   {{escaped(2), `"/"`}, {escaped(3), `"%2F"`}},
		"strict: false":          {{`"%__+"`, `"%__+"`}, {`"a+b"`, `"a b"`}},
		"encoding: Cp1252":       {{`"%80"`, `"€"`}},
		"encoding: ISO8859_1":    {{`"%80"`, "\"\u0080\""}},
		"encoding: ISO-8859-1":   {{`"caf%E9"`, `"café"`}, {`"é=%E9"`, `"é=é"`}, {`"%80"`, "\"\u0080\""}},
		"encoding: windows-1252": {{`"%80"`, `"€"`}, {`"%81"`}},
		"encoding: shift_jis":    {{`"%83e%83X%83g"`, `"テスト"`}, {`"%83"`}},
		"encoding: utf8":         {{`"%EF%BF%BD"`, "\"\ufffd\""}},
	} {
		t.Run(settings, func(t *testing.T) { checkValues(t, "type: decode_url, "+settings, cases...) })
	}
	newRig(t, `{type: DecodeUrl, field: v, destination: w}`).check(`{"v":"plain"}`, `{"v":"plain","w":"plain"}`)
	checkLoadError(t, `{type: decode_url, field: v, depth: 2}`, "only with loop")
	checkLoadError(t, `{type: decode_url, field: v, encoding: klingon}`, "unknown character set")
	checkLoadError(t, `{type: decode_url, field: v, encoding: UTF-16}`, "does not extend ASCII")
}

func FuzzDecodeURL(f *testing.F) {
	for _, text := range []string{"a+b%2F", "é%C3%A9", "%", "\xff%41", "%C3é"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := new(urlDecoder).appendDecoded(nil, []byte(text), ' ')
		want, wantErr := url.QueryUnescape(text)
		if err == nil && (wantErr != nil || string(got) != want) || err != nil && wantErr == nil && utf8.ValidString(text) && utf8.ValidString(want) {
			t.Errorf("%q: got %q, %v; want %q, %v", text, got, err, want, wantErr)
		}
	})
}

func BenchmarkDecodeURL(b *testing.B) {
	benchmark(b, `{type: decode_url, field: request}`, benchmarkBody)
}
