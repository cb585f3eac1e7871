package process

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv"
)

const combinedLine = `192.0.2.7 - ann [03/Mar/2025:09:15:02 -0700] "GET /a?b=1 HTTP/1.1" 200 512 "-" "curl/8.5"`

// checkGrok wants a line to gain the keys of added, which is JSON without its braces.
func checkGrok(t *testing.T, settings, line, added string) {
	t.Helper()
	in := logLine(line)
	kept := strings.TrimSuffix(recordtest.JSON(recordtest.Records(t, in)[0]), "}")
	newRig(t, `{type: grok, field: log, `+settings+`}`).check(in, kept+","+added+"}")
}

func accessLogBodies(t testing.TB) (bodies []string) {
	text, err := os.ReadFile(testenv.Data(t, "access-log", "access.log"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		bodies = append(bodies, logLine(line))
	}
	return bodies
}

func TestWhereGrokPutsPlainCaptures(t *testing.T) {
	for _, c := range [][3]string{
		{`field: log, pattern: "%{WORD:a} %{WORD:b}"`, `{"b":1,"log":"x y"}`, `{"b":"y","log":"x y","a":"x"}`},
		{`field: log, pattern: "%{WORD:a} %{WORD:log}", remove_source: true`, `{"log":"x y"}`, `{"log":"y","a":"x"}`},
		{`field: log, pattern: "%{WORD:a}"`, `{"log":["x","y"]}`, `{"log":["x","y"],"a":"y"}`},
		{`field: log, patterns: ["%{INT:n}", "%{WORD:w}"]`, `{"log":["x","1"]}`, `{"log":["x","1"],"w":"x","n":"1"}`},
		{`field: in.log, pattern: "%{WORD:.a}"`, `{"in":{"log":"x"}}`, `{"in":{"log":"x"},"a":"x"}`},
		{`field: log, pattern: "%{WORD:kubernetes}"`, `{"log":"x"}`, `{"log":"x","kubernetes":"x"}`},
		{`field: kubernetes.pod_name, pattern: "%{WORD:app}-"`, `{"kubernetes":{"pod_name":"x-1"}}`, `{"kubernetes":{"pod_name":"x-1","app":"x"}}`},
		{`field: log, pattern: "x", destination: to`, `{"log":"x","to":1}`, `{"log":"x","to":1}`},
	} {
		newRig(t, `{type: grok, `+c[0]+`}`).check(c[1], c[2])
	}
}

func TestGrok(t *testing.T) {
	checkGrok(t, `pattern: "%{COMBINEDAPACHELOG}"`, combinedLine,
		`"clientip":"192.0.2.7","ident":"-","auth":"ann","timestamp":"03/Mar/2025:09:15:02 -0700","verb":"GET","request":"/a?b=1",`+
			`"httpversion":"1.1","response":"200","bytes":"512","referrer":"-","agent":"curl/8.5"`)
	checkGrok(t, `pattern: "%{COMBINEDAPACHELOG}", ecs: true`, combinedLine,
		`"source":{"address":"192.0.2.7"},"user":{"name":"ann"},"timestamp":"03/Mar/2025:09:15:02 -0700",`+
			`"http":{"request":{"method":"GET"},"version":"1.1","response":{"status_code":200,"body":{"bytes":512}}},`+
			`"url":{"original":"/a?b=1"},"user_agent":{"original":"curl/8.5"}`)
	checkGrok(t, `grok: "%{IPV4:[src][ip]}"`, "10.0.0.254", `"src":{"ip":"10.0.0.254"}`)
	checkGrok(t, `pattern: "é %{INT:n:int} %{NUMBER:f:float}"`, "日本 é -3 0.5", `"n":-3,"f":0.5`)
	checkGrok(t, `pattern: "%{WORD:a} %{INT:b} %{INT:a:int}"`, "x 1 2", `"a":["x",2],"b":"1"`)
	checkGrok(t, `pattern: "%{WORD:w}", destination: to.here`, "x", `"to":{"here":{"w":"x"}}`)
	checkGrok(t, `patterns: ["^%{INT:n}$", "%{WORD:first}", "%{WORD:second}"]`, "x", `"first":"x"`)
	checkGrok(t, `pattern: '/%{INT:id}/'`, "/a/7/b", `"id":"7"`)
	checkGrok(t, `pattern: "%{ID:id}\n", custom_patterns: {ID: "[0-9]+\n"}`, "7", `"id":"7"`)
	checkGrok(t, `patterns: '(?<n>\d{1,2}),'`, "123,", `"n":"23"`)
	checkGrok(t, `pattern: "%{ID:id}", customPatterns: {ID: "%{WORD}-%{INT}", WORD: "[a-z]{1,2}"}`, "abc-1", `"id":"bc-1"`)
}

func TestGrokPlaces(t *testing.T) {
	newRig(t, `{type: grok, field: log, pattern: "%{WORD:level} %{GREEDYDATA:log}"}`).
		check(`{"log":"info a b","level":1}`, `{"log":"a b","level":"info"}`)
	newRig(t, `{type: grok, field: in.log, pattern: "%{WORD:level} %{GREEDYDATA:.}"}`).
		check(`{"in":{"log":"info a"}}`, `{"in":{"log":"a","level":"info"}}`)
	newRig(t, `{type: grok, field: log, pattern: "%{INT}"}`).check(`{"log":"1"}`, `{"log":"1"}`)

	g := newRig(t, `{type: grok, path: in, field: log, pattern: "%{WORD:.top.a} %{WORD:sub.b}"}`)
	g.check(`{"in":{"log":"x y"}}`, `{"in":{"log":"x y","sub":{"b":"y"}},"top":{"a":"x"}}`)
	g.checkFails(`{"in":{"log":"x y"},"top":1}`)
	g.checkFails(`{"in":{"log":"x y","sub":1}}`)
}

func TestGrokFailures(t *testing.T) {
	g := newRig(t, `{type: grok, field: log, pattern: "%{IPV4:[src][ip]}(?: %{WORD:n:int})?"}`)
	g.checkFails(logLine("999.1.2.3456"))
	g.check(logLine("10.0.0.1 many"), `{"log":"10.0.0.1 many","src":{"ip":"10.0.0.1"}}`)
	g.checkFails(`{"log":5}`)
	g.check(`{"other":"10.0.0.1"}`, `{"other":"10.0.0.1"}`)
	newRig(t, `{type: grok, field: log, pattern: "%{INT:n}", failure_key: why}`).
		expect(`{"log":"x"}`, `{"log":"x","why":"grok: log: no pattern matches"}`, 1)
}

func TestGrokCutsAtTheRightBytes(t *testing.T) {
	r := recordtest.Records(t, `{}`)[0]
	r.Set(record.KeyPath("log"), r.Batch().NewText([]byte("\xff\xe6\x97 é user=bob \xc3(")))
	newRig(t, `{type: grok, field: log, pattern: "user=%{WORD:user} %{GREEDYDATA:rest}"}`).runRecords([]*record.Record{r})
	user, rest := r.Get(record.KeyPath("user")).AsText(), r.Get(record.KeyPath("rest")).AsText()
	if string(user) != "bob" || string(rest) != "\xc3(" {
		t.Errorf("got %q and %q", user, rest)
	}
}

func TestGrokPatternsDir(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "own"), []byte("GRADE [A-Z]+\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	settings := fmt.Sprintf(`pattern: "%%{GRADE:level} %%{WORD:w}", patterns_dir: %q`, dir)
	checkGrok(t, settings, "WARN abc", `"level":"WARN","w":"abc"`)
	checkGrok(t, settings+`, custom_patterns: {WORD: "a"}`, "WARN abc", `"level":"WARN","w":"a"`)
}

func TestHeavyGrokChunkOfPathologicalLines(t *testing.T) {
	const pairs = 3000
	// The first is answered by remembering failures. The second is not, and runs into the limits.
	for _, pattern := range []string{`^(?<run>(a+)+)$`, `^(?<run>(?<part>a|aa)+\k<part>)$`} {
		g := newRig(t, `{type: grok, field: log, pattern: '`+pattern+`'}`)
		records := g.run(slices.Repeat([]string{logLine(strings.Repeat("a", 40) + "!"), logLine("aaaa")}, pairs)...)
		if len(records) != 2*pairs || g.failures() != pairs {
			t.Fatalf("%s: %d records, %d failures", pattern, len(records), g.failures())
		}
		for i, r := range records {
			if parsed := r.Get(record.KeyPath("run")) != nil; parsed != (i%2 == 1) {
				t.Fatalf("%s: record %d is %s", pattern, i, recordtest.JSON(r))
			}
		}
	}
}

func TestGrokSettings(t *testing.T) {
	check := func(settings, want string) {
		t.Helper()
		checkLoadError(t, `{type: grok, field: log, `+settings+`}`, want)
	}
	check(`ecs: true`, "needs either pattern or patterns")
	check(`pattern: a, patterns: [b]`, "needs either pattern or patterns")
	check(`grok: "%{IPV5:ip}"`, `grok: no pattern is called "IPV5"; did you mean`)
	check(`patterns: [a, "("]`, "patterns[1]: not a valid regular expression")
	check(`patterns: [a, ""]`, "patterns[1]: is empty")
	check(`pattern: "%{A}", custom_patterns: {A: "%{A}"}`, "refers to itself")
	check(`pattern: a, custom_patterns: {"A B": c}`, "cannot be a pattern's name")
	check(`pattern: '/^(?<a>\d+)/'`, "without the slashes")
	check(`pattern: '/%{IP:a} %{WORD:b}/m'`, "without the slashes")
	check(`pattern: "\bword"`, "single quotes")
	check(`pattern: a, patterns_dir: /no/such/folder`, "/no/such/folder")
}

func BenchmarkGrok(b *testing.B) {
	const grok = `{type: grok, field: log, pattern: `
	bodies := accessLogBodies(b)[:2000]
	b.Run("access log", func(b *testing.B) { benchmark(b, grok+`"%{COMBINEDAPACHELOG}"}`, bodies...) })
	b.Run("access log, ecs", func(b *testing.B) { benchmark(b, grok+`"%{COMBINEDAPACHELOG}", ecs: true}`, bodies...) })
	b.Run("no match", func(b *testing.B) { benchmark(b, grok+`"%{SYSLOGLINE}"}`, bodies...) })
	b.Run("pathological", func(b *testing.B) { benchmark(b, grok+`"^(a+)+$"}`, logLine(strings.Repeat("a", 40)+"!")) })
}

func TestGrokDropsBlanksThatEndALineOfAPatternFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "own"), []byte("STRAY a \t\r\nESCAPED b\\  \r\nCLASS c[ ]\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	checkGrok(t, fmt.Sprintf(`pattern: "%%{STRAY:a}%%{ESCAPED:b}%%{CLASS:c}", patterns_dir: %q`, dir), "ab c ", `"a":"a","b":"b ","c":"c "`)
}
