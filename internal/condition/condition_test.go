package condition

import (
	"strings"
	"sync"
	"testing"

	"github.com/expr-lang/expr/ast"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

const sample = `{"status":503,"level":"error","type":"audit","count":3,"duration":1.5,"ok":true,"none":null,
	"big":18446744073709551615,"user-agent":"curl","a.b":1,"items":[{"name":"x"},{"name":"y"}],"log":"GET /health",
	"kubernetes":{"labels":{"app":"api","app.kubernetes.io/name":"shop","team.name":"blue"}}}`

func parse(t testing.TB, text string) Condition {
	t.Helper()
	var c Condition
	if err := c.UnmarshalText([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestHolds(t *testing.T) {
	r := recordtest.Records(t, sample)[0]
	check := func(want bool, texts ...string) {
		t.Helper()
		for _, text := range texts {
			if got := parse(t, text).Holds(r, "kube.web"); got != want {
				t.Errorf("%s: got %v", text, got)
			}
		}
	}
	check(true, `status >= 500 && kubernetes.labels.app == "api"`, `500 <= status < 600`, `status in 500..599`, `ok`, `true`)
	check(true, `1 < len(kubernetes.labels.app) < 4`, `"a" < kubernetes.labels.app < "b"`, `0 < len(items[0].name) < 2`)
	check(true, `type == "audit"`, `count > 2`, `duration < 2`, `count + 1 == 4`, `count(items, .name == "x") == count - 2`)
	check(true, `type(type) == "string"`, `duration("1h") > duration("1m")`, `now().Year() > 2000`)
	check(true, `$tag == "kube.web"`, `$TAG startsWith "kube."`, `split($tag, ".")[-1] == "web"`)
	check(true, `kubernetes.labels["app.kubernetes.io/name"] == "shop"`, `kubernetes.labels.team.name == "blue"`, `a.b == 1`)
	check(true, `$kubernetes['labels']['app'] == "api"`, `$env["user-agent"] == "curl"`, `"none" in $env`, `kubernetes?.labels?.app == "api"`)
	check(true, `missing == nil`, `no.such.field == nil`, `level.deeper == nil`, `none == nil`, `items[7].name == nil`, `missing[level] == nil`)
	check(true, `(missing ?? 1) == 1`, `missing != "x"`, `missing not in ["x"]`, `log not contains "ready"`, `"app" in kubernetes.labels`)
	check(true, `items[1].name == "y"`, `any(items, .no.such == nil)`, `let n = status; n > 500`, `big > 1`, `log matches "^GET /h"`)
	check(true, `missing > 5 || level == "error"`, `!(missing > 5 && level == "info")`)
	check(true, `!(missing == 1)`, `!(missing in ["x"])`, `"x" not in missing`, `missing not matches "x"`, `!(missing contains "x")`)
	check(false, `missing in ["x"]`, `"x" in missing`, `missing matches ".*"`, `not (missing >= 500)`, `!missing`)
	check(false, `missing > 5`, `!(missing > 5)`, `missing > 5 || level == "info"`, `missing > 5 && ok`, `level > 5`, `status == "503"`)
	check(false, `missing`, `level`, `int(level) == 1`, `status % 0 == 1`, `missing contains "x"`, `big < 0`, `len(1..99999999) > 0`)
}

func TestZeroConditionHolds(t *testing.T) {
	var zero Condition
	if !zero.IsZero() || !zero.Holds(nil, "") {
		t.Error("the zero condition must hold")
	}
	if !parse(t, " ").IsZero() {
		t.Error("blank text must be the zero condition")
	}
	if c := parse(t, "a == 1"); c.IsZero() || c.String() != "a == 1" {
		t.Errorf("got %q", c)
	}
}

func TestLoadErrors(t *testing.T) {
	for text, want := range map[string]string{
		`status >=`:                   "unexpected token EOF",
		`status = 500`:                "at character 8",
		`1 + 2`:                       "expected true or false, found int",
		`ok && "yes"`:                 "expected true or false, found string",
		`log matches "("`:             "missing closing )",
		`lowr(level) == "x"`:          "unknown function lowr",
		`log.contains("x")`:           "unknown method contains",
		`labels.app-name == "x"`:      "goes in brackets",
		`labels.k8s.io/name in ["x"]`: "goes in brackets",
	} {
		err := new(Condition).UnmarshalText([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want one line with %q", text, err, want)
		}
	}
}

func withoutShortcut(_ ast.Node, program test) test { return program }

func TestShortcutsEqualPrograms(t *testing.T) {
	records := recordtest.Records(t, `{}`)
	for _, value := range strings.Fields(`null true false 0 1 -1 5 5.0 5.5 -0.0 9007199254740993 9007199254740992.0
		18446744073709551615 "" "a" "ab" "b" "5" "é" [] ["a"] {} {"a":1}`) {
		records = append(records, recordtest.Records(t, `{"v":`+value+`}`)...)
	}
	for _, value := range []string{"\xcb\x7f\xf8\x00\x00\x00\x00\x00\x01", "\xca\x40\xa0\x00\x00", "\xc4\x01a", "\xa1\xff", "\xd6\xff\x00\x00\x00\x05"} {
		records = append(records, recordtest.Read(record.AppendEntry(nil, recordtest.Time, record.Value("\x81\xa1v"+value)))...)
	}
	compared := 0
	for _, left := range []string{"v", "v.a", "$tag"} {
		for _, operator := range strings.Fields(`== != < <= > >= in contains startsWith endsWith matches`) {
			for _, right := range strings.Fields(`nil true false 0 1 5 0.0 5.0 5.5 9007199254740992 "" "a" "ab" "5" "^.$" [] ["a",5] [nil,true,5.5] [""]`) {
				text := left + " " + operator + " " + right
				plain, err := compile(text, withoutShortcut)
				if err != nil {
					continue
				}
				fast := parse(t, text).test
				for _, r := range records {
					if compared++; fast(r, "ab") != plain(r, "ab") {
						t.Errorf("%s on %s: shortcut %d, program %d", text, recordtest.JSON(r), fast(r, "ab"), plain(r, "ab"))
					}
				}
			}
		}
	}
	if compared < 10000 {
		t.Errorf("only %d comparisons", compared)
	}
}

func TestUsualConditionsDoNotAllocate(t *testing.T) {
	r := recordtest.Records(t, sample)[0]
	c := parse(t, `missing > 1 || status >= 500 && kubernetes.labels.app in ["web", "api"] && log not contains "x" && $tag != ""`)
	if n := testing.AllocsPerRun(100, func() { c.Holds(r, "kube") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestConcurrentUse(t *testing.T) {
	c := parse(t, `lower(level) == $tag`)
	var group sync.WaitGroup
	for _, tag := range []string{"error", "info", "error", "info"} {
		r := recordtest.Records(t, sample)[0]
		group.Go(func() {
			for range 500 {
				if c.Holds(r, tag) != (tag == "error") {
					t.Errorf("wrong for tag %s", tag)
				}
			}
		})
	}
	group.Wait()
}

func FuzzCondition(f *testing.F) {
	for _, text := range []string{`status >= 500 && !ok`, `1 < a.b < 3`, `items[0]?.name in ["x"]`, `let x = $env; x.log matches "a"`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var c Condition
		if c.UnmarshalText([]byte(text)) != nil || c.IsZero() || strings.Contains(text, "now") {
			return
		}
		plain, err := compile(text, withoutShortcut)
		if r := recordtest.Records(t, sample)[0]; err != nil || c.test(r, "t") != plain(r, "t") {
			t.Errorf("%s: the shortcut and the program differ (%v)", text, err)
		}
	})
}

func BenchmarkHolds(b *testing.B) {
	r := recordtest.Records(b, sample)[0]
	for name, text := range map[string]string{
		"shortcut": `status >= 500 && kubernetes.labels.app == "api"`,
		"program":  `lower(level) == "error"`,
	} {
		c := parse(b, text)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.Holds(r, "kube")
			}
		})
	}
}

func TestAWordWithoutQuotesIsDoubted(t *testing.T) {
	for text, want := range map[string]bool{
		`level == debug`: true, `ok && k.level != True`: true, `level in [debug, "info"]`: true, `level not in [debug]`: true, `log contains error`: true,
		`level == "debug"`: false, `level == $debug`: false, `"debug" == level`: false, `a == b.c`: false, `a < b`: false,
		`level in levels`: false, `ok == true`: false, `let d = "debug"; level == d`: false, ``: false,
	} {
		if doubt := parse(t, text).Doubt(); (doubt != "") != want {
			t.Errorf("%s gives %q", text, doubt)
		}
	}
}
