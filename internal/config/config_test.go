package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"sluice/internal/config"
	"sluice/internal/record"
)

type server struct {
	Host   string `key:"host,required"`
	Weight int    `key:"weight,positive" default:"60"`
}

func (s *server) UnmarshalText(text []byte) error {
	s.Host = string(text)
	return nil
}

type settings struct {
	Name      string        `key:"name" alias:"title"`
	CacheSize int           `key:"cache_size" default:"10" min:"1" max:"100"`
	On        *bool         `key:"on"`
	Wait      time.Duration `key:"wait"`
	Limit     config.Size   `key:"limit"`
	Mode      string        `key:"mode" enum:"round_robin,hash"`
	Names     []string      `key:"names"`
	Patterns  []string      `key:"patterns,whole"`
	Labels    config.Pairs  `key:"labels"`
	File      config.File   `key:"file"`
	Password  config.Secret `key:"password"`
	Servers   []server      `key:"servers"`
}

func load(text string) (s settings, findings string) {
	var report config.Report
	report.FileText("conf/a.yaml", []byte(text)).Decode(&s)
	if err := report.Err(); err != nil {
		findings = err.Error()
	}
	return s, findings
}

func TestSpellings(t *testing.T) {
	t.Setenv("WHO", "a: b # c")
	yes := true
	check := func(text string, want settings) {
		t.Helper()
		if want.CacheSize == 0 {
			want.CacheSize = 10
		}
		if got, findings := load(text); findings != "" || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v %s", text, got, findings)
		}
	}
	check("", settings{})
	check("name:\ncacheSize: 5", settings{CacheSize: 5})
	check("CACHE-SIZE: '5'\nTitle: x\nOn: ON\nmode: RoundRobin", settings{CacheSize: 5, Name: "x", On: &yes, Mode: "round_robin"})
	check("wait: 60\nlimit: 100M", settings{Wait: time.Minute, Limit: 100 << 20})
	check("wait: 1d\nlimit: 1.5KiB", settings{Wait: 24 * time.Hour, Limit: 1536})
	check("wait: 1m30s\nlimit: 7", settings{Wait: 90 * time.Second, Limit: 7})
	check("names: a, b\npatterns: 'a{1,2}'", settings{Names: []string{"a", "b"}, Patterns: []string{"a{1,2}"}})
	check("names: '[a, b]'\npatterns: '[ab]'", settings{Names: []string{"a", "b"}, Patterns: []string{"[ab]"}})
	check("labels: App:nginx, env=a:b", settings{Labels: config.Pairs{{Key: "App", Value: "nginx"}, {Key: "env", Value: "a:b"}}})
	check("labels: {v: 1.10, c: True, n: null}", settings{Labels: config.Pairs{{Key: "v", Value: "1.10"}, {Key: "c", Value: "True"}, {Key: "n", Value: "null"}}})
	check("labels: a==b, c:=d", settings{Labels: config.Pairs{{Key: "a", Value: "b"}, {Key: "c", Value: "=d"}}})
	check("labels: {with: '${HOME}${WHO}', pattern: '(?<HOME>.)'}", settings{Labels: config.Pairs{{Key: "with", Value: "${HOME}a: b # c"}, {Key: "pattern", Value: "(?<HOME>.)"}}})
	check("cache_size: 020", settings{CacheSize: 20})
	check("names: '[a][b], [c][d]'", settings{Names: []string{"[a][b]", "[c][d]"}})
	check("file: ../q.yaml", settings{File: "q.yaml"})
	check("name: ${WHO}/${tag}/${tag[1]}/${field}/$${X}", settings{Name: "a: b # c/${tag}/${tag[1]}/${field}/${X}"})
	check("servers: ['[::1]:1', &b {host: b, weight: 2}, {<<: *b, host: c}]", settings{Servers: []server{{"[::1]:1", 60}, {"b", 2}, {"c", 2}}})
	check("---\nservers: {host: a}\n---\n", settings{Servers: []server{{"a", 60}}})
}

func TestEveryFindingComesAtOnceWithItsLine(t *testing.T) {
	_, got := load("nme: x\ncache_size: 0\nwait: soon\nmode: hsh\nservers:\n  - weight: -1\nfile: ${SLUICE_UNSET}\nlabels: {a: [1]}\nlimit: 1\nLimit: 2\nwait: 1")
	want := `conf/a.yaml:1: unknown key "nme"; did you mean "name"?
conf/a.yaml:2: cache_size: "0" must be at least 1
conf/a.yaml:3: wait: "soon" is not a duration such as 500ms, 60s, 2m or 1d
conf/a.yaml:4: mode: unknown value "hsh"; did you mean "hash"?
conf/a.yaml:6: servers[0].host: is required
conf/a.yaml:6: servers[0].weight: "-1" must be more than 0
conf/a.yaml:7: the environment variable SLUICE_UNSET is not set
conf/a.yaml:8: labels.a: expected a single value, found a list
conf/a.yaml:10: limit: is given twice, as "limit" and as "Limit"
conf/a.yaml:11: "wait" is given twice, first at conf/a.yaml:3`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestABadValueLeavesTheDefault(t *testing.T) {
	s, findings := load("cache_size: many\nservers: [{host: a, weight: 0}, b]")
	if want := (settings{CacheSize: 10, Servers: []server{{"a", 60}, {"b", 60}}}); !reflect.DeepEqual(s, want) || findings == "" {
		t.Errorf("got %+v and %q", s, findings)
	}
}

func TestWhatWouldBeMisreadSilentlyIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"wait: 1M": "minutes or months", "wait: 6 M": "minutes or months",
		"labels: a!=b": "is a comparison", "labels: a >= 1": "is a comparison", "labels: '!a'": "negate", "name: ${app}": "for a record's field, write $app",
		"password: #hunter2": "password: has no value", "password: &hunter2": "password: has no value", "password:": "password: has no value",
	} {
		if _, findings := load(text); !strings.Contains(findings, want) {
			t.Errorf("%s gives %q, want %q", text, findings, want)
		}
	}
	if s, findings := load("wait: 1H30M\npassword: ''"); s.Wait != 90*time.Minute || findings != "" {
		t.Errorf("got %v and %q", s.Wait, findings)
	}
}

func TestSecretsStayOutOfFindings(t *testing.T) {
	t.Setenv("TOKEN", "hunter2")
	for _, text := range []string{
		"{password:hunter2}", "{password: a,hunter2}", "password: *hunter2", "password: !hunter2", "pasword: hunter2",
		"password: [hunter2]", "wait: ${TOKEN}", "labels: a,${TOKEN}", "wait: mongodb://u:hunter2@db", "password hunter2: 1",
	} {
		if _, findings := load(text); findings == "" || strings.Contains(findings, "hunter2") {
			t.Errorf("%s gives %q", text, findings)
		}
	}
	s, _ := load("password: hunter2")
	if printed := fmt.Sprintf("%v %+v %#v %s", s, s, s, s.Password); strings.Contains(printed, "hunter2") {
		t.Errorf("printed %s", printed)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "name: é\nnames:\n  - a\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.TrimSpace(clean), string(wide)} {
		path := filepath.Join(t.TempDir(), "a.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var report config.Report
		var got settings
		if report.File(path).Decode(&got); report.Err() != nil || got.Name != "é" || !reflect.DeepEqual(got.Names, []string{"a"}) {
			t.Errorf("%q gives %+v, %v", text, got, report.Err())
		}
	}
}

func TestLimits(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for text, want := range map[string]string{
		bomb:                                 "aliases expand too far",
		"a: &a [*a]":                         "aliases expand too far",
		strings.Repeat("[", 100_000):         "not valid YAML",
		strings.Repeat("#", 5<<20):           "limit of 4 MiB",
		"name: a\n---\nname: b":              "a.yaml:3: a second YAML document",
		"name: a\nnames:\n\t- b":             "a.yaml:3: not valid YAML",
		"```yaml\nname: a\n```":              "a.yaml:1: this line is a Markdown fence",
		"wait: 1s\nname:\u00a0a":             "a.yaml:2: this line has a no-break space",
		"just text":                          "expected a map of settings",
		"cache_size: 9999999999999999999999": "too large",
	} {
		if _, findings := load(text); !strings.Contains(findings, want) || strings.Contains(findings, "\n") {
			t.Errorf("%.30q gives %.200q, want %q alone", text, findings, want)
		}
	}
}

func TestScalarsKeepTheirTypesAsRecordData(t *testing.T) {
	var report config.Report
	node := report.YAML(config.Origin{}, `{a: 1, b: "1", c: [true, 1.5, ~], d: 2026-01-01, e: on}`)
	if got := record.Value(node.AppendMsgpack(nil)).AppendJSON(nil); string(got) != `{"a":1,"b":"1","c":[true,1.5,null],"d":"2026-01-01","e":"on"}` {
		t.Errorf("got %s", got)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("name: ${HOME}\nwait: 1d\nlimit: 1k\nlabels: a=b\nservers: [&a {host: b}, {<<: [*a]}, '{host: c}']")
	f.Fuzz(func(t *testing.T, text string) {
		if s, findings := load(text); findings == "" && (s.CacheSize < 1 || s.CacheSize > 100 || s.Wait < 0) {
			t.Fatalf("accepted %+v", s)
		}
	})
}
