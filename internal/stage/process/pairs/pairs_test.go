package pairs

import (
	"fmt"
	"strings"
	"testing"
)

// marked returns the text with each pair written as <name|value>.
func marked(text string) string {
	var out strings.Builder
	done := 0
	for pair := range All([]byte(text)) {
		fmt.Fprintf(&out, "%s<%s|%s>", text[done:pair.Start], pair.Name, pair.Value)
		done = pair.End
	}
	return out.String() + text[done:]
}

func TestPairs(t *testing.T) {
	for text, want := range map[string]string{
		"ts=2024-03-01T10:00:00Z level=warn":     "<ts|2024-03-01T10:00:00Z><level|warn>",
		"foo= bar=baz":                           "<foo|><bar|baz>",
		"x=7;y:8;z":                              "<x|7><y|8>z",
		"x = 7, y : é; z=":                       "<x|7> <y|é> <z|>",
		"took=13 ms;user=Ann Lee":                "<took|13 ms><user|Ann Lee>",
		"at=now level=warn disk is full":         "<at|now><level|warn> disk is full",
		`msg="a \"b\"; c=1" user='x y' n=1`:      `<msg|a "b"; c=1><user|x y><n|1>`,
		`dir="C:\logs" n=1`:                      `<dir|C:\logs><n|1>`,
		"user_id=5 http.status=200 x-id=a 5xx=0": "<user_id|5><http.status|200><x-id|a><5xx|0>",
		"url=https://h:8/a?b=1&c=2 peer=[::1]:8": "<url|https://h:8/a?b=1&c=2><peer|[::1]:8>",
		"image=nginx:1.27 sum=sha256:YQ== n=1":   "<image|nginx:1.27><sum|sha256:YQ==><n|1>",
		"ids=1,2,3 at=10:00:00,123,n=1":          "<ids|1,2,3><at|10:00:00,123><n|1>",
		"tags=[a, b] opts={x=1, y=2} n=1":        "<tags|[a, b]><opts|{x=1, y=2}><n|1>",
		"done (rows=3) [id=7]":                   "done (<rows|3>) [<id|7>]",
		"a=1 | b=2|c=3":                          "<a|1> <b|2><c|3>",
		"error: code=5":                          "error: <code|5>",
		"10:00:00 Status: all is well, really":   "10:00:00 <Status|all is well, really>",
		"a=1\r\nb=2\n":                           "<a|1>\r\n<b|2>\n",
	} {
		if got := marked(text); got != want {
			t.Errorf("%q:\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestOtherTextHoldsNoPair(t *testing.T) {
	for _, text := range []string{
		"", "2024-03-01T10:00:00Z up", "see https://example.com/a?b=1", "GET /a?b=1&c=2", `C:\logs`, "fe80::1 ab:cd:ef:01:02:03",
		"std::vector", "a == b", "a => b", `{"a":"b","c":1}`, `msg="never closed`, "note:",
	} {
		if got := marked(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

// FuzzAll checks that a pair's stretch of the text holds nothing but its name, its value and punctuation.
func FuzzAll(f *testing.F) {
	f.Add("x a=1, b : 2;c='3' d= e=[4 ;] \xff")
	f.Fuzz(func(t *testing.T, text string) {
		done := 0
		for pair := range All([]byte(text)) {
			if pair.Start < done || pair.End <= pair.Start {
				t.Fatalf("%q: a pair at %d to %d, after %d", text, pair.Start, pair.End, done)
			}
			done = pair.End
			rest, named := strings.CutPrefix(text[pair.Start:pair.End], string(pair.Name))
			const punctuation = " \t=:;,|\"'"
			if !named || !strings.Contains(rest, `\`) && strings.Trim(rest, punctuation) != strings.Trim(string(pair.Value), punctuation) {
				t.Fatalf("%q: %q was read as %q and %q", text, text[pair.Start:pair.End], pair.Name, pair.Value)
			}
		}
	})
}
