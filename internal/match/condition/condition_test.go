package condition

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

const sample = `{"status":503,"level":"error","type":"audit","count":3,"duration":1.5,"ok":true,"none":null,
	"big":18446744073709551615,"user-agent":"curl","a.b":1,"items":[{"name":"x"},{"name":"y"}],"log":"GET /health",
	"kubernetes":{"labels":{"app":"api","app.kubernetes.io/name":"shop","team.name":"blue"}}}`

func mustCompile(t testing.TB, text string) Condition {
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
			if got := mustCompile(t, text).Holds(r, "kube.web"); got != want {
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
	check(false, `missing > 5`, `!(missing > 5)`, `missing > 5 || level == "info"`, `missing > 5 && ok`, `level > 5`)
	check(false, `missing`, `level`, `int(level) == 1`, `status % 0 == 1`, `missing contains "x"`, `big < 0`, `len(1..99999999) > 0`)
}

func TestZeroConditionHolds(t *testing.T) {
	var zero Condition
	if !zero.IsZero() || !zero.Holds(nil, "") {
		t.Error("the zero condition must hold")
	}
	if !mustCompile(t, " ").IsZero() {
		t.Error("blank text must be the zero condition")
	}
	if c := mustCompile(t, "a == 1"); c.IsZero() || c.String() != "a == 1" {
		t.Errorf("got %q", c)
	}
}

func TestLoadErrors(t *testing.T) {
	for text, want := range map[string]string{
		`status >=`:                   "unexpected token EOF",
		`status = 500`:                "at character 8",
		`1 + 2`:                       "expected true or false, found int",
		`ok && "yes"`:                 "mismatched types",
		`record["a"] == 1`:            "leave out the word record",
		`"x" in [tags]`:               "leave out the brackets",
		`[a-b][c] == 1`:               "write a nested field",
		`[a][b][c-d] == 1`:            "goes in brackets",
		`$TAG["a"] == 1`:              "chosen by number",
		`.level == "x"`:               "write fields like",
		`log =~ /x/`:                  "log matches",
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

func TestTextThatIsANumberComparesAsOne(t *testing.T) {
	r := recordtest.Records(t, `{"response":"503","priority":"1","status":503,"took":"0.25","sent":"1000","word":"abc","empty":"",
		"nan":"NaN","hex":"0x10","id":"9007199254740993","version":"1.10","on":"true","tags":["a",5],"items":[{"n":"7"}]}`)[0]
	for want, texts := range map[bool][]string{
		true: {
			`response >= 500`, `500 <= response`, `priority == 1`, `status == "503"`, `status == response`, `took < 0.5`, `took > -1`,
			`response in [500, 503]`, `status in ["503"]`, `response in 500..599`, `response in [status]`, `sent > response`,
			`status matches "^5"`, `status startsWith "5"`, `status endsWith "03"`, `status contains "0"`, `len(status) == 3`,
			`word != 0`, `empty != 0`, `id == 9007199254740993`, `took * 1000 == 250`, `priority + 1 == 2`, `response % 100 == 3`,
			`on == true`, `on`, `"5" in tags`, `tags contains "a"`, `"b" in word`, `any(items, .n > 6)`, `let n = response; n > 500`,
		},
		false: {
			`priority != 1`, `response < 500`, `word == 0`, `empty == 0`, `word > 0`, `!(word > 0)`, `nan > 0`, `hex == 16`,
			`id == 9007199254740992`, `version == "1.1"`, `status not matches "^5"`, `took in 0..1`, `word == true`, `status / 0 > 1`,
		},
	} {
		for _, text := range texts {
			if mustCompile(t, text).Holds(r, "t") != want {
				t.Errorf("%s: want %v", text, want)
			}
		}
	}
}

func TestOtherToolsSpellings(t *testing.T) {
	tag := "kube.var.log.containers.web-0_shop_nginx-" + strings.Repeat("0a", 32) + ".log"
	r := recordtest.Tagged(t, tag, `{"a":{"b":{"c":1}},"level":"warn","$TAG":2,"kubernetes.pod_name":"forged"}`)[0]
	for _, text := range []string{
		`$.a.b.c == 1`, `$['a']['b'].c == 1`, `[a][b][c] == 1`, `[level] == "warn"`, `[level] in ["warn"]`, `$env["$TAG"] == 2`,
		`$TAG[0] == "kube"`, `$tag[-1] == "log"`, `$TAG[9] == nil`, `kubernetes.pod_name == "web-0"`,
		`$kubernetes['namespace_name'] == "shop"`, `any(["nginx"], # == kubernetes.container_name)`,
	} {
		if !mustCompile(t, text).Holds(r, tag) {
			t.Errorf("%s does not hold", text)
		}
	}
}

func TestMayHold(t *testing.T) {
	r := recordtest.Records(t, sample)[0]
	for text, want := range map[string]bool{`missing > 5`: true, `status > 5`: true, `status < 5`: false, ``: true} {
		if mustCompile(t, text).MayHold(r, "t") != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestPaths(t *testing.T) {
	got := fmt.Sprint(mustCompile(t, `a.b > 1 && any(items, .x == $TAG[1]) || [c][d] == 1`).Paths())
	if got != "[a.b items $TAG[1] c.d]" {
		t.Errorf("got %s", got)
	}
}

// onTheMachine wraps a condition in a let, which leaves all of it to expr's virtual machine.
func onTheMachine(text string) string { return "let unused = 0; " + text }

func TestOperatorsMeanTheSameOnTheMachine(t *testing.T) {
	records := recordtest.Records(t, `{}`)
	for _, value := range strings.Fields(`null true false 0 1 -1 5 5.0 5.5 -0.0 9007199254740993 9007199254740992.0
		18446744073709551615 "" "a" "ab" "b" "5" "é" [] ["a"] {} {"a":1}`) {
		records = append(records, recordtest.Records(t, `{"v":`+value+`}`)...)
	}
	for _, value := range []string{"\xcb\x7f\xf8\x00\x00\x00\x00\x00\x01", "\xca\x40\xa0\x00\x00", "\xc4\x01a", "\xa1\xff", "\xd6\xff\x00\x00\x00\x05"} {
		records = append(records, recordtest.Read(record.AppendEntry(nil, recordtest.Time, record.Value("\x81\xa1v"+value)))...)
	}
	compared := 0
	for _, left := range []string{"v", "v.a", "v[0]", "v[-1].a", "$tag", "lower(v)", "(v ?? 1) * 5"} {
		for _, operator := range strings.Fields(`== != < <= > >= in contains startsWith endsWith matches`) {
			for _, right := range strings.Fields(`nil true 0 -1 5 5.5 9007199254740992 "" "a" "5" "^.$" [] ["a",5] [nil,true,5.5] ["5"] 1..5`) {
				text := left + " " + operator + " " + right
				direct, err := compile(text, wantBoolean)
				if err != nil {
					continue
				}
				program := mustCompile(t, onTheMachine(text))
				for _, r := range records {
					compared++
					if got, want := direct.evaluate(r, "ab").truth(), program.evaluate(r, "ab").truth(); got != want {
						t.Errorf("%s on %s: %d, and %d on the machine", text, recordtest.JSON(r), got, want)
					}
				}
			}
		}
	}
	if compared < 10000 {
		t.Errorf("only %d comparisons", compared)
	}
}

func TestLoopsMeanTheSameOnTheMachine(t *testing.T) {
	records := recordtest.Records(t, `{}`)
	for _, list := range strings.Fields(`null true 5 "" "ab" {} {"a":1} [] [null] [true,false] [false,true,1] ["true"] [1,7,"x"] ["x",7]
		[7,"7",5.5] ["a","AB"] [18446744073709551615] [[],[7]] [["a"],"a"] [{"a":7},{"a":1},{}] [{"a":1,"a":7}] [{"7":1}]
		[{"a":{"b":true}},{"a":[7,"a"]}] [{"a":true,"b":"true"},{"a":false}]`) {
		records = append(records, recordtest.Records(t, `{"n":7,"m":{"a":7},"v":`+list+`}`)...)
	}
	for _, test := range []string{
		`#`, `!#`, `# > 5`, `# == n`, `# == m`, `# != nil`, `# in [7, "a"]`, `# not in 1..5`, `# in m`, `n in #`, `"a" in #`, `# contains "a"`,
		`.a`, `.a.b`, `.a > 5`, `.a[-1] == "a"`, `#[0] == n`, `#[n] == nil`, `len(#) == 1`, `lower(#) matches "^a"`, `string(.a) == "7"`, `# + 1 > n`,
		`.a && .b`, `.b || .a`, `.a > 5 || true`, `false and .a > 5`, `string(.a && .b) == "true"`, `not (.a == 7 or # == 7)`, `$tag startsWith #`,
	} {
		for _, call := range []string{
			`any(v, %s)`, `all(v, %s)`, `none(v, %s)`, `one(v, %s)`, `count(v, %s)`, `len(filter(v, %s))`, `any([], %s)`, `all([7, "a", nil], %s)`,
		} {
			text := fmt.Sprintf(call, test)
			direct, err := compile(text, wantAnything)
			program, programErr := compile(onTheMachine(text), wantAnything)
			if (err == nil) != (programErr == nil) || err != nil && !strings.Contains(call, "[") {
				t.Fatalf("%s: %v, and %v on the machine", text, err, programErr)
			}
			for i := 0; i < len(records) && err == nil; i++ {
				if got, want := direct.evaluate(records[i], "ab"), program.evaluate(records[i], "ab"); got != want {
					t.Errorf("%s on %s: %v, and %v on the machine", text, recordtest.JSON(records[i]), got, want)
				}
			}
		}
	}
}

func TestAPatternFromARecordOutlivesItsChunk(t *testing.T) {
	c := mustCompile(t, `"abc" matches pattern`)
	chunk := record.AppendEntry(nil, recordtest.Time, record.Value("\x81\xa7pattern\xa2^a"))
	for _, letter := range []byte("abab") {
		chunk[len(chunk)-1] = letter
		if got := c.Holds(recordtest.Read(chunk)[0], "t"); got != (letter == 'a') {
			t.Errorf("^%c gives %v", letter, got)
		}
	}
}

func TestUsualConditionsDoNotAllocate(t *testing.T) {
	r := recordtest.Records(t, sample)[0]
	c := mustCompile(t, `missing > 1 || status >= 500 && kubernetes.labels.app in ["web", "api"] && log not contains "x" && $tag != "" &&
		any(items, .name == "y")`)
	if n := testing.AllocsPerRun(100, func() { c.Holds(r, "kube") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestConcurrentUse(t *testing.T) {
	c := mustCompile(t, `lower(level) == $tag`)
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

func FuzzExpression(f *testing.F) {
	for _, text := range []string{`status >= 500 && !ok`, `1 < a.b < 3`, `items[0]?.name in ["x"]`, `let x = $env; x.log matches "a"`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var e Expression
		if e.UnmarshalText([]byte(text)) != nil {
			return
		}
		result, _ := e.Evaluate(recordtest.Records(t, sample)[0], "t")
		if whole, rest := record.Cut(result); result != nil && (whole == nil || len(rest) > 0) {
			t.Errorf("%s gives %x, which is not one value", text, result)
		}
	})
}

func BenchmarkHolds(b *testing.B) {
	r := recordtest.Records(b, `{"status":503,"response":"503","level":"ERROR","took":0.25,"tags":["a","b"],"items":[{"name":"x"}],
		"log":"203.0.113.9 - - [01/Mar/2024:10:03:30 +0000] \"GET /shop/cart?item=1843&from=search HTTP/1.1\" 200 5123 \"https://shop.example/search?q=lamp\" \"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/122.0 Safari/537.36\"",
		"kubernetes":{"labels":{"app":"api"}}}`)[0]
	for _, text := range []string{
		`status >= 500`, `status >= 500 && kubernetes.labels.app == "api"`, `response >= 500`, `int(response) >= 500`, `500 <= status`,
		`status in 500..599`, `log matches "(?i)error|fatal|panic|exception|timeout"`, `log contains "timeout"`, `lower(log) contains "timeout"`,
		`lower(level) in ["warn", "error"]`, `lower(missing) == "x"`, `len(log) > 1000`, `(missing ?? 0) < 500`, `took * 1000 > 100`,
		`"b" in tags`, `"app" in kubernetes.labels`, `hasPrefix(log, "GET")`, `split(log, " ")[0] == "x"`, `items[0].name == "x"`,
		`any(tags, # == "b")`, `any(missing, # == "b")`,
	} {
		c := mustCompile(b, text)
		b.Run(text, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.Holds(r, "kube")
			}
		})
	}
}

func TestAWordWithoutQuotesDrawsAWarning(t *testing.T) {
	for text, want := range map[string]bool{
		`level == debug`: true, `ok && k.level != True`: true, `level in [debug, "info"]`: true, `level not in [debug]`: true, `log contains error`: true,
		`level == "debug"`: false, `level == $debug`: false, `"debug" == level`: false, `a == b.c`: false, `a < b`: false,
		`level in levels`: false, `ok == true`: false, `let d = "debug"; level == d`: false, ``: false,
	} {
		if warning := mustCompile(t, text).Warning(); (warning != "") != want {
			t.Errorf("%s gives %q", text, warning)
		}
	}
}

func TestOtherToolsHabitsGetAdvice(t *testing.T) {
	for source, want := range map[string]string{
		`level = "x"`: "compare with ==", `level === "x"`: "compare with ==", `a == "b=c" AND n > 1`: "small letters",
		`exists(a)`: "!= nil", `a is not null`: "!= nil", `log like "x%"`: "log contains", `starts_with(log, "x")`: "log contains",
		`not level == "x"`: "not (level", `log matches "/^GET/"`: "without the slashes", `log not matches "/error/i"`: "without the slashes",
		`log matches "\bx"`: "backspace",
	} {
		err := new(Condition).UnmarshalText([]byte(source))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want advice with %q", source, err, want)
		}
	}
	mustCompile(t, `path matches "/(health|ready)/" && log matches "\\bx"`)
}
