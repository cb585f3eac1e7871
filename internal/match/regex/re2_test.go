package regex

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func checkRE2(t *testing.T, expression string, texts ...string) {
	t.Helper()
	standard, wantErr := regexp.Compile(expression)
	ours, err := CompileRE2(expression)
	if (err == nil) != (wantErr == nil) {
		t.Fatalf("%s: got %v, want %v", expression, err, wantErr)
	}
	if err != nil {
		return
	}
	for _, text := range texts {
		if got := ours.Match([]byte(text)); got != standard.MatchString(text) {
			t.Fatalf("%s on %q: got %t", expression, text, got)
		}
	}
}

func TestHeavyRE2AnswersAsGoDoes(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(3, 4))}
	for range 1500 {
		checkRE2(t, g.pick("", "(?m)", "(?i)", "(?U)")+g.expression(4), g.text(), g.text(), g.longText(), g.longText())
	}
	checkRE2(t, `a$`, "a\n", "a")
	checkRE2(t, `[[:^alpha:]&&b]\Q.\E[^\x00-\x{10FFFF}]?`, "&.", "a.", "b.")
	checkRE2(t, `(?i)straße|İ`, "STRAẞE", "ſtraße", "i", "ı")
	checkRE2(t, `(?:(a)|b)*a\d`, string(hardText(maxFrames))+"a1")
}

func FuzzRE2(f *testing.F) {
	f.Add(`(?i)\b(error|fatal)\pL{1,2}$`, "a FATALé")
	f.Fuzz(func(t *testing.T, expression, text string) { checkRE2(t, expression, text) })
}

func BenchmarkRE2(b *testing.B) {
	line := []byte(`203.0.113.9 - - [17/May/2025:10:05:03 +0000] "GET /catalogue/garden-furniture/images/folding-chair.png HTTP/1.1" 200 20302 ` +
		`"https://shop.example.com/catalogue/" "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36"`)
	for name, expression := range map[string]string{
		"five words":   `(?i)error|fatal|panic|timeout|refused`,
		"twenty words": `(?i)\b(` + strings.ReplaceAll("error fatal panic timeout refused denied failed exception critical alert oom killed crash abort invalid unreachable severe broken corrupt lost", " ", "|") + `)\b`,
		"anchored":     `^GET /health`,
		"status":       `" 5\d\d `,
		"wildcards":    `(?i).*bot.*crawl`,
	} {
		ours, err := CompileRE2(expression)
		if err != nil {
			b.Fatal(err)
		}
		for engine, match := range map[string]func([]byte) bool{"ours": ours.Match, "regexp": ours.standard.Match} {
			b.Run(name+"/"+engine, func(b *testing.B) {
				for b.Loop() {
					match(line)
				}
			})
		}
	}
}
