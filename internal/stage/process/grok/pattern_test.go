package grok

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/match/regex"
	"sluice/internal/testenv"
)

func mustCompile(t testing.TB, library *Library, pattern string) *Pattern {
	t.Helper()
	compiled, err := library.Compile(pattern)
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return compiled
}

// describe returns one entry for each capture, with / between a field's keys.
func describe(p *Pattern, text string) []string {
	captures, matched, err := p.Match(new(regex.Matcher), []byte(text), nil)
	if err != nil {
		return []string{err.Error()}
	}
	if !matched {
		return []string{"no match"}
	}
	var entries []string
	for _, c := range captures {
		value := map[Type]string{String: fmt.Sprintf("%q", c.Text), Int: fmt.Sprint(c.Int), Float: fmt.Sprintf("%.2f", c.Float)}
		entries = append(entries, strings.Join(p.Fields()[c.Field].Keys, "/")+"="+value[c.Type])
	}
	return entries
}

func TestCaptures(t *testing.T) {
	library := NewLibrary(false)
	check := func(pattern, text, want string) {
		t.Helper()
		if got := strings.Join(describe(mustCompile(t, library, pattern), text), " "); got != want {
			t.Errorf("%s on %q:\n got %s\nwant %s", pattern, text, got, want)
		}
	}
	check(`%{IPV4:[src][ip]}`, "10.0.0.254", `src/ip="10.0.0.254"`)
	check(`%{IPV4:[src][ip]}`, "999.1.2.3456", "no match")
	check(`%{IP:src.ip}:%{POSINT:[a.b]}`, "from 2001:db8::1:80", `src/ip="2001:db8::1" a.b="80"`)
	check(`(?<[a][b]>x)(?<c.d:int>\d)(y)`, "x1y", `a/b="x" c/d=1`)

	check(`user=%{WORD:user} %{GREEDYDATA:rest}`, "héllo 日本 user=bob çà", `user="bob" rest="çà"`)
	check(`%{DATA:before} n=%{INT:n} %{NOTSPACE:after}`, "\xff\xe6\x97 n=12 a\xc3", `before="\xff\xe6\x97" n="12" after="a\xc3"`)
	check(`(?<two>.{2})$`, "a日\xff", `two="日\xff"`)
	check(`%{UNIXPATH:path}`, "at /home/josé/x y", `path="/home/josé/x"`)

	check(`%{INT:n:int} %{NUMBER:f:float}`, "+9007199254740993 -1.5", "n=9007199254740993 f=-1.50")
	check(`%{NUMBER:a:int} %{NUMBER:b:int} %{INT:c:int}`, "-1.9 .5 010", "a=-1 b=0 c=10")
	check(`<%{DATA:n:int}><%{DATA:s}>`, "<><>", `s=""`)
	for _, notANumber := range []string{"-", "1.x", "NaN", "1e999"} {
		check(`%{NOTSPACE:n:int} %{NOTSPACE:f:float} %{WORD:w}`, notANumber+" "+notANumber+" x", `w="x"`)
	}
	check(`%{INT:n:int}`, "9223372036854775808", "")
	check(`%{INT:n;long} %{WORD:UNWANTED} %{WORD:UPPER}`, "1 a b", `n=1 UPPER="b"`)
	check(`%{INT:$.a.b} %{INT:$c['d:e']:int}`, "1 2", `a/b="1" c/d:e=2`)

	check(`%{QS:a} %{QS:b} %{QS:c}`, `"x y" '' "say \"hi\""`, `a="x y" b="" c="say \\\"hi\\\""`)
	check(`%{GREEDYDATA:all}`, `"a" or "b"`, `all="\"a\" or \"b\""`)
	check(`%{GREEDYDATA:all}`, `"`, `all="\""`)

	check(`a(?: %{INT:n})?(?: %{WORD:w})`, "a b", `w="b"`)
	check(`%{INT:v:int}|%{WORD:v}`, "x", `v="x"`)
	check(`%{WORD:a} %{WORD:b} %{WORD:[a]}`, "1 2 3", `a="1" a="3" b="2"`)
	check(`%{INT:a}|%{WORD:a.b}`, "x", `a/b="x"`)
	check(`%{WORD:a} %{WORD:a.b}`, "x y", "a cannot both be captured and hold a.b")
	check(`^%{WORD:w}$`, "last\n", `w="last"`)
	check(`%{GREEDYDATA:line}`, "one\ntwo", `line="one"`)
	check(`(?m)%{GREEDYDATA:lines}`, "one\ntwo", `lines="one\ntwo"`)
	check(`%{INT:n}%\{x\}`, "5%{x}", `n="5"`)
}

func TestBadPatterns(t *testing.T) {
	library := NewLibrary(false)
	definitions := "A a%{B}\nB b%{A}\nBROKEN %{NOWHERE}\nTWICE0 x\nDEEP0 x\n"
	for i := range 200 {
		definitions += fmt.Sprintf("TWICE%d %%{TWICE%d}%%{TWICE%[2]d}\nDEEP%[1]d %%{DEEP%[2]d}\n", i+1, i)
	}
	if err := library.AddText(definitions); err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string]string{
		`%{A}`:           "pattern A refers to itself: A -> B -> A",
		`%{TWICE60}`:     "expands to more than 512 KiB",
		`%{DEEP200}`:     "nested more than 100 deep",
		`%{BROKEN}`:      `in the definition of BROKEN: no pattern is called "NOWHERE"`,
		`%{IPORHOTS:ip}`: "IPORHOST",
		`%{INT:n`:        "is not closed",
		`%{INT:}`:        "no valid field name",
		`%{INT:n:itn}`:   `unknown type "itn"`,
		`%{INT:a..b}`:    "empty key",
		`%{INT:[a]b}`:    "needs quotes",
		`%{INT:$TAG}`:    "is the tag",
		`%{INT:n }`:      "remove the blank",
		`%{N=\d+}`:       "use custom_patterns",
		`%{INT} {IP:ip}`: "write %{IP:ip}",
		`%(IP:ip)`:       "write %{IP:ip}",
		`(%{INT:n}`:      "not a valid regular expression: missing closing )",
	} {
		if _, err := library.Compile(pattern); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 200 {
			t.Errorf("%s: got %v, want a short error with %q", pattern, err, want)
		}
	}
}

func TestPatternFolder(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		t.Helper()
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	write("a", "\ufeffORDER #%{ID:id}\r\n\r\n  # comment\r\nID [0-9]+\r\n+ID stray\r\n")
	write("..data/b", "ID\t [a-z]+\nWORD [A-Z]")
	write(".a.swp", "\x00\x01")
	write("folder/c", "not read!")
	if err := os.Symlink("..data/b", filepath.Join(dir, "b")); err != nil {
		t.Fatal(err)
	}
	library := NewLibrary(false)
	if err := library.AddDir(dir); err != nil {
		t.Fatal(err)
	}
	got := describe(mustCompile(t, library, "%{ORDER} %{WORD:w}"), "#ab CD")
	if want := `id="ab" w="C"`; strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s", got, want)
	}

	write("c", "# first\nLONELY\n")
	if err := library.AddDir(dir); err == nil || !strings.HasSuffix(err.Error(), "c, line 2: LONELY has no definition") {
		t.Errorf("got %v", err)
	}
}

func TestBuiltInDefinitionsCompile(t *testing.T) {
	for _, named := range []string{classicDefinitions, ecsDefinitions} {
		library := &Library{definitions: map[string]string{}}
		if err := library.AddText(commonDefinitions + named); err != nil {
			t.Fatal(err)
		}
		for _, name := range library.Names() {
			mustCompile(t, library, "%{"+name+"}")
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("X %{INT:[a][b]:int}", `%{X} %{QS:.q}(?<n:float>\d*)`, `1 "a\""2`)
	f.Fuzz(func(t *testing.T, definitions, pattern, text string) {
		library := NewLibrary(false)
		_ = library.AddText(definitions)
		compiled, err := library.Compile(pattern)
		if err != nil {
			return
		}
		captures, _, _ := compiled.Match(new(regex.Matcher), []byte(text), nil)
		for _, capture := range captures {
			if !strings.Contains(text, string(capture.Text)) {
				t.Fatalf("captured %q", capture.Text)
			}
		}
	})
}

func TestDocsListTheBuiltInNames(t *testing.T) {
	page := read(t, filepath.Join(testenv.Root(), "docs", "grok.md"))
	for _, name := range NewLibrary(true).Names() {
		if !strings.Contains(page, "`"+name+"`") {
			t.Errorf("%s is missing", name)
		}
	}
}
