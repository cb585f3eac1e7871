package process

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv"
)

func TestRedact(t *testing.T) {
	g := newRig(t, `{type: redact}`)
	check := func(in, want string) {
		t.Helper()
		want = strings.ReplaceAll(want, "X", defaultMask)
		g.check(in, want)
		before := g.count("redactions_total", "")
		g.check(want, want)
		if g.count("redactions_total", "") != before {
			t.Errorf("%s was counted again", want)
		}
	}
	check(`{"Password":"a","n":1,"h":{"x-api-key":7,"l":[{"token":"b"},"to ann@example.com"]}}`, `{"Password":"X","n":1,"h":{"x-api-key":"X","l":[{"token":"X"},"to X"]}}`)
	check(`{"credentials":{"a":1},"cookie":["a"],"auth":{"method":"oidc","pass":"a"}}`, `{"credentials":"X","cookie":"X","auth":{"method":"oidc","pass":"X"}}`)
	check(`{"card":4111111111111111,"order":4111111111111112}`, `{"card":"X","order":4111111111111112}`)
	check(`{"log":"{\"token\":1}","kubernetes":{"note":"token=a"},"m":{"kubernetes":"token=a"}}`,
		`{"log":"{\"token\":\"X\"}","kubernetes":{"note":"token=a"},"m":{"kubernetes":"token=X"}}`)
	const harmless = `{"has_password":true,"token":null,"secret":"","secrets":[],"max_tokens":100,"dd":{"trace_id":4111111111111111},"span_id":"4111111111111111","ip":"192.0.2.1"}`
	check(harmless, harmless)
}

func TestRedactCountsByKind(t *testing.T) {
	g := newRig(t, `{type: redact, patterns: ['EMP-\d+']}`)
	const body = `{"token":"a","m":"pwd=b ann@example.com EMP-1"}`
	g.chain.Run(Call{Trial: true}, recordtest.Records(t, body))
	g.run(body)
	for kind, want := range map[string]float64{"secret_keys": 2, "email": 1, "patterns": 1, "card": 0} {
		if got := testutil.ToFloat64(g.scope.Metrics.Redactions.WithLabelValues("processors[0]", kind)); got != want {
			t.Errorf("%s: got %v, want %v", kind, got, want)
		}
	}
}

func TestRedactSettings(t *testing.T) {
	check := func(settings, in, want string) {
		t.Helper()
		newRig(t, `{type: redact, with: X, `+settings+`}`).check(in, want)
	}
	check(`kinds: [ip]`, `{"a":"192.0.2.1 token=a"}`, `{"a":"X token=a"}`)
	check(`kinds: [], keys: [ssn]`, `{"SSN":1,"m":"ssn=2 token=a"}`, `{"SSN":"X","m":"ssn=X token=a"}`)
	check(`patterns: ['EMP-\d{2,}', 'pin (?<secret>\d+)', '^\d{9}$']`, `{"m":"EMP-12 pin 34 token=a","n":123456789}`, `{"m":"X pin X token=X","n":"X"}`)
	check(`field: a`, `{"a":{"token":"a"},"token":"a"}`, `{"a":{"token":"X"},"token":"a"}`)
	check(`field: credentials.a`, `{"credentials":{"a":"x","b":"y"}}`, `{"credentials":{"a":"X","b":"y"}}`)
	check(`path: a`, `{"a":{"token":"a"},"token":"a"}`, `{"a":{"token":"X"},"token":"a"}`)
	check(`fields: ["*", kubernetes.annotations]`, `{"token":"a","kubernetes":{"annotations":{"token":"a"},"labels":{"token":"a"}}}`,
		`{"token":"X","kubernetes":{"annotations":{"token":"X"},"labels":{"token":"a"}}}`)
	check(`except: [u.email, "page_*", credentials.user]`, `{"u":{"email":"a@example.com","b":"a@example.com"},"page_token":"a","credentials":{"user":"a","b":"c"}}`,
		`{"u":{"email":"a@example.com","b":"X"},"page_token":"a","credentials":{"user":"a","b":"X"}}`)

	for settings, want := range map[string]string{
		`kinds: [emails]`: `"email"`, `kinds: []`: "nothing would be redacted", `fields: []`: "nothing would be redacted", `patterns: ["("]`: "not a valid",
		`with: '"'`: "break JSON", `hash_key: ""`: "is empty", `hash_key: abc, with: X`: "either", `keys: ["[a][b]"]`: "needs no path", `field: a, fields: [b]`: "either",
	} {
		checkLoadError(t, `{type: redact, `+settings+`}`, want)
	}
}

func TestHashedValuesCanBeJoined(t *testing.T) {
	// The first half of: printf ann@example.com | openssl dgst -sha256 -hmac 0123456789abcdef
	const hash = "9f70eb4f1d9f0194d58bc08c41ce2b3b"
	newRig(t, `{type: redact, hash_key: 0123456789abcdef}`).
		check(`{"token":"ann@example.com","m":"to ann@example.com."}`, `{"token":"`+hash+`","m":"to `+hash+`."}`)
}

// wireForm returns all that an output could send of a record.
func wireForm(r *record.Record) string {
	data := r.View().AppendAllMetadata(r.View().AppendBody(nil))
	if r.Group != nil {
		data = append(data, r.Group.Metadata...)
	}
	return string(data)
}

func packed(t *testing.T, text string) record.Value {
	value, err := record.AppendFromJSON(nil, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestRedactReachesWhatIsNoField(t *testing.T) {
	records := recordtest.Records(t, `{"m":"token=hunter2","m":"a"}`, `{"a":{"token":"hunter2","token":1}}`, `{}`, `{}`, `{}`)
	records[2].SetMetadata(packed(t, `{"otlp":{"attributes":{"password":"hunter2"}}}`))
	group := &record.Group{Metadata: packed(t, `{"token":"hunter2"}`), Body: packed(t, `{"resource":{"url":"a://b:hunter2@c"}}`)}
	records[3].Group, records[4].Group = group, group
	for i, r := range newRig(t, `{type: redact}`).runRecords(records) {
		if strings.Contains(wireForm(r), "hunter2") {
			t.Errorf("record %d: %q", i, wireForm(r))
		}
	}
	if records[3].Group != records[4].Group || !bytes.Contains(group.Body, []byte("hunter2")) {
		t.Error("the records should share a new group, and leave the old one to other routes")
	}
}

func TestBrokenDataIsMaskedWhole(t *testing.T) {
	chunk := recordtest.Chunk(t, `{"password":"hunter2","more":"text"}`)
	for settings, stays := range map[string]bool{``: false, `field: log`: false, `if: 'a == 1'`: false, `except: [__broken_data]`: true} {
		g := newRig(t, `{type: redact, `+settings+`}`)
		r := g.runRecords(recordtest.Read(chunk[:len(chunk)-2]))[0]
		if strings.Contains(wireForm(r), "hunter2") != stays || (g.failures() == 0) != stays {
			t.Errorf("%s: %q with %d failures", settings, wireForm(r), g.failures())
		}
	}
}

func TestRedactTakesRecordsThatItsConditionCannotJudge(t *testing.T) {
	g := newRig(t, `{type: redact, with: X, if: 'status >= 400'}`)
	g.check(`{"status":200,"token":"a"}`, `{"status":200,"token":"a"}`)
	g.check(`{"status":[],"token":"a"}`, `{"status":[],"token":"X"}`)
}

func TestHeavyAPatternOverItsBudgetMasksTheValue(t *testing.T) {
	const step = `{type: redact, with: X, patterns: ['(a+)+\1b']`
	in := `{"ann@example.com":["hunter2 b ` + strings.Repeat("a", 5000) + `","other"]}`
	g, log := loggingRig(t, step+`}`)
	g.expect(in, `{"ann@example.com":["X","other"]}`, 1)
	if text := log.String(); !strings.Contains(text, "masked whole") || strings.Contains(text, "hunter2") || strings.Contains(text, "ann@") {
		t.Errorf("log: %s", text)
	}
	newRig(t, step+`, failure_key: why}`).expect(in, `{"ann@example.com":["X","other"],"why":"redact: X: the regular expression takes too long on this text"}`, 1)
}

func TestAPanicMasksTheRecord(t *testing.T) {
	g, log := loggingRig(t, `{type: redact}`)
	usual := g.chain.steps[0].newWorker
	g.chain.steps[0].newWorker = func() worker {
		w := usual().(*redactor)
		w.masker.rules = nil
		return w
	}
	records := recordtest.Records(t, `{"a":"hunter2","kubernetes":{"host":"n"}}`)
	records[0].SetMetadata(packed(t, `{"a":"hunter2"}`))
	records = g.chain.Run(Call{}, records)
	if got := bodiesOf(records); got != `{"a":"[REDACTED]","kubernetes":{"host":"n"}}` || strings.Contains(wireForm(records[0])+log.String(), "hunter2") {
		t.Errorf("got %s, log %s", got, log)
	}
}

// The steps before redact see the secrets, so no failure of theirs may repeat one.
func TestNoFailureQuotesTheValue(t *testing.T) {
	for _, step := range []string{
		`parse_json`, `parse_json, merge: true`, `parse_logfmt`, `convert, to: int`, `convert, to: float`, `convert, to: ip`, `convert, to: bool`, `date_parser`,
		`date_parser, pattern: "yyyy-MM-dd zzz"`, `decode_url`, `grok, pattern: "^%{INT:n}$"`, `syslog_priority`, `var_extractor`,
	} {
		for _, text := range []string{`hunter2`, `{"hunter2":hunter2}`, `{"a":"\hunter2"}`, `%hunter2`, `2026-01-01 hunter2`, `a="hunter2`} {
			g, log := loggingRig(t, `{field: log, type: `+step+`}`)
			g.run(logLine(text))
			if strings.Contains(log.String(), "hun") {
				t.Errorf("%s: %s", step, log)
			}
		}
	}
}

func TestChainRedactNeedsNoEarlierStep(t *testing.T) {
	g := newRig(t, `[{type: drop, if: true}, {type: modify, rename: {msg: message}}, {type: redact, with: X, field: message, if: n == 1, keys: [ssn]}]`)
	got := bodiesOf(g.chain.Redact("test", recordtest.Records(t, `{"msg":"ssn=1 a","kubernetes":{"token":"a"}}`)))
	if got != `{"msg":"ssn=X a","kubernetes":{"token":"a"}}` || g.count("redactions_total", "") != 0 {
		t.Errorf("got %s", got)
	}
	for path, want := range map[string]string{"user.ssn": "X", "credentials.id": defaultMask, "user.name": "a", "kubernetes.pod_name": "a"} {
		if got := g.chain.MaskValue(record.KeyPath(strings.Split(path, ".")...), "a"); got != want {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func TestRedactDoesNotAllocateForCleanRecords(t *testing.T) {
	g := newRig(t, `{type: redact}`)
	records := recordtest.Read(bytes.Repeat(recordtest.Chunk(t, accessRecord(accessLine)), 1000))
	if perChunk := testing.AllocsPerRun(10, func() { g.chain.Run(Call{}, records) }); perChunk > 20 {
		t.Errorf("%v allocations for 1,000 records", perChunk)
	}
}

const accessLine = `192.0.2.7 - - [17/May/2026:10:05:03 +0000] "GET /shop/catalog/spring-2026/images/item-1842.png?size=large HTTP/1.1" 200 203023 ` +
	`"https://shop.example.com/catalog/" "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/132.0.1700.77 Safari/537.36"`

func accessRecord(line string) string {
	quoted, _ := json.Marshal(line)
	return strings.Replace(podBody, `"x"`, string(quoted), 1)
}

func TestExampleOnTheRedactionPage(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "redaction.md"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)fragment\nprocessors:\n(.*?)```\n```json\n(.*?)```\n```json\n(.*?)```").FindStringSubmatch(string(page))
	runExample(t, blocks[1], bodiesIn(blocks[2]), bodiesIn(blocks[3]))
}

func BenchmarkRedact(b *testing.B) {
	clean := accessRecord(accessLine)
	b.Run("no step", func(b *testing.B) { benchmark(b, `[]`, clean) })
	b.Run("clean", func(b *testing.B) { benchmark(b, `{type: redact}`, clean) })
	b.Run("with ip", func(b *testing.B) {
		benchmark(b, `{type: redact, kinds: [secret_keys, url_credentials, tokens, email, card, ip]}`, clean)
	})
	b.Run("two secrets", func(b *testing.B) {
		benchmark(b, `{type: redact}`, strings.Replace(clean, "size=large", "token=abc&to=ann@example.com", 1))
	})
	b.Run("public access log", func(b *testing.B) { benchmark(b, `{type: redact}`, publicAccessRecords(b)...) })
}

func publicAccessRecords(t testing.TB) []string {
	text, err := os.ReadFile(testenv.Data(t, "access-log", "access.log"))
	if err != nil {
		t.Fatal(err)
	}
	var bodies []string
	for line := range strings.Lines(string(text)) {
		bodies = append(bodies, accessRecord(line))
	}
	return bodies
}
