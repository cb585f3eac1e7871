package convert

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/fluentd"
	"sluice/internal/pipeline"
	"sluice/internal/telemetry"
)

// write saves a configuration in which a semicolon ends a line.
func write(t testing.TB, conf string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fluent.conf")
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(conf, ";", "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(result Result) error {
	var report config.Report
	quiet := func(id string) *slog.Logger { return telemetry.NewLog(io.Discard, id, slog.LevelError) }
	pipeline.Load(report.FileText("pipeline.yaml", result.Pipeline), pipeline.Options{DefaultID: "test", Log: quiet}).Close()
	return report.Err()
}

const (
	toStdout = "<match **>;@type stdout;</match>;"
	toPeer   = "@type forward;<server>;host a;</server>;"
)

func TestConversions(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PEER", "a")
	quotas := "default: {group_by: [kubernetes.namespace_name], bucket_size: 5, duration: 1m, action: reemit}"
	if err := os.WriteFile("quotas.yaml", []byte(quotas), 0o600); err != nil {
		t.Fatal(err)
	}
	throttle := func(pattern string) string {
		return "<filter " + pattern + ">;@type quota_throttle;path quotas.yaml;</filter>;"
	}
	filter := func(body string) string { return "<filter>;" + body + ";</filter>;" + toStdout }
	for name, test := range map[string]struct {
		conf     string
		pipeline []string // pieces of it, with single spaces for its line ends and indentation
		note     string
		failure  string // a piece of some error; without it there must be none
	}{
		"the first match wins": {
			conf:     "<match a.**>;" + toPeer + "</match>;<match a.b b>;@type stdout;</match>;<match a.c>;@type stdout;</match>",
			pipeline: []string{"- {tags: [a.**], negate: true} - {tags: [a.b, b]}", "default_route: drop"},
			note:     ":10: this <match> (stdout) is left out",
		},
		"a single star takes no dot": {
			conf: "<match a.*>;@type stdout;</match>", pipeline: []string{"$TAG matches `^a\\.[^.]*$`"},
		},
		"the last match is the default route": {
			conf: "<match a>;" + toPeer + "</match>;" + toStdout, pipeline: []string{"default_route: name: stdout"},
		},
		"null keeps its records from the last match": {
			conf: "<match a>;@type null;</match>;" + toStdout, pipeline: []string{"{tags: [a], negate: true}", "default_route: drop"},
		},
		"nothing but null": {conf: "<match>;@type null;</match>", pipeline: []string{"default_route: drop"}},
		"the stdout filter passes its records on": {
			conf:     "<filter>;@type stdout;</filter>;<match>;" + toPeer + "</match>",
			pipeline: []string{"routes: - {name: stdout, outputs: [stdout]} - {name: forward, outputs: [forward]}"},
		},
		"sources with labels": {
			conf:     "<source>;@type tail;tag a.*;@label @A;</source>;<source>;@type forward;</source>;<label @A>;<match>;" + toPeer + "</match>;</label>;" + toStdout,
			pipeline: []string{"- {tags: [a.*]}", "- {tags: [a.*], negate: true}"}, note: "Name tail",
		},
		"hash_forward": {
			conf:     `<match>;type hash_forward;hash_key_slice 0..-2;flush_interval 1s;<server>;host "#{ENV['PEER']}";standby;</server>;<server>;host b;</server>;</match>`,
			pipeline: []string{"{host: '${PEER}', standby: true}", "hash: bytesum hash_key_slice: 0..-2 send_timeout: 60s"},
			note:     "flush_interval: set storage.path",
		},
		"variables that the importer lacks": {
			conf: `<match a>;@type forward;<server>;host "#{ENV['PEER']}";</server>;<server>;host "#{ENV['OTHER']}";</server>;</match>;` +
				`<match>;@type mongo;connection_string "#{ENV['URI']}";collection c;</match>`,
			pipeline: []string{"{host: '${OTHER}'}", "connection_string: '${URI}'"},
		},
		"secondary": {
			conf:     "<match>;" + toPeer + "<secondary>;@type secondary_file;directory /var/spill;</secondary>;</match>",
			pipeline: []string{"secondary: file", "path: /var/spill/dump.jsonl"},
		},
		"mongo_replset": {
			conf:     "<match>;@type mongo_replset;nodes a:1,b:2;replica_set rs;database d;collection c%Y;capped false;capped_size 1m;ssl true;user u;password a${b};<buffer time>;</buffer>;</match>",
			pipeline: []string{"nodes: ['a:1', 'b:2']", "password: a$${b}", "collection: c%Y time_zone: Local capped: true"}, note: "ssl_verify is on",
		},
		"mongo_tail": {
			conf:     "<source>;@type mongo_tail;database d;collection c;tag t;</source>;" + toStdout,
			pipeline: []string{"# [INPUT] # Name mongo_tail # Nodes localhost:27017 # Database d # Collection c # Tag t"},
		},
		"hand-back": {
			conf:     "<match>;@type copy;<store>;@type elasticsearch;password hunter2;</store>;<store>;@type stdout;</store>;</match>",
			pipeline: []string{"tag: back.elasticsearch.$TAG, outputs: [fluent_bit]", "unix://", "{name: stdout, outputs: [stdout]}"},
			note:     "Name es and Match back.elasticsearch.* to Fluent Bit, and carry over password",
		},
		"the excess of a throttle": {
			conf:     throttle("a.**") + "<match secondary.**>;@type stdout;</match>;<match a.**>;" + toPeer + "</match>",
			pipeline: []string{"throttle: path:", "reemit_to: [stdout] routes:"},
		},
		"a throttle for some tags": {
			conf: throttle("a") + toStdout, pipeline: []string{"- {tags: [a]} throttle:", "default_route: name: stdout_2 outputs"},
		},
		"a throttle over several routes": {
			conf: throttle("a b") + "<match a>;@type stdout;</match>;" + toStdout, failure: "each route counts its quotas by itself",
		},
		"label_router": {
			conf:     "<match>;@type label_router;<route>;@label @A;<match>;labels v:1.10;</match>;</route>;</match>;<label @A>;" + toStdout + "</label>",
			pipeline: []string{`- {labels: {v: "1.10"}}`}, note: "sticky_tags is off",
		},
		"a misspelt selector": {
			conf:    "<match>;@type label_router;<route>;@label @A;<match>;namespace a;</match>;</route>;</match>;<label @A>;" + toStdout + "</label>",
			failure: ":6: namespace has no counterpart", pipeline: []string{"default_route: drop outputs:"},
		},
		"a name that sluice refuses": {
			conf:    "<match>;@type label_router;<route>;@label @A;<match>;namespaces Shop;</match>;</route>;</match>;<label @A>;" + toStdout + "</label>",
			failure: ":5: sluice refuses this <match>",
		},
		"a worker's sections come last": {
			conf:     "<worker 0>;<match a>;" + toPeer + "</match>;</worker>;" + toStdout,
			pipeline: []string{"outputs: - {name: stdout"}, note: ":2: this <match> (forward) is left out",
		},
		"workers whose tags differ": {
			conf: "<worker 0>;<source>;@type tail;tag a;</source>;<match a>;" + toPeer + "</match>;</worker>;" +
				"<worker 1>;<source>;@type tail;tag b;</source>;<match b>;@type stdout;</match>;</worker>",
			pipeline: []string{"outputs: [forward]", "outputs: [stdout]"},
		},
		"a match that would take another worker's records": {
			conf: "<worker 0>;<source>;@type tail;tag a;</source>;<match **>;" + toPeer + "</match>;</worker>;" +
				"<worker 1>;<source>;@type tail;tag b;</source>;" + toStdout + "</worker>",
			failure: ":6: this <match> is for one <worker>",
		},
		"a filter for one of the workers that share a source": {
			conf:    "<system>;workers 2;</system>;<source>;@type forward;</source>;<worker 1>;<filter>;@type stdout;</filter>;</worker>",
			failure: ":8: this <filter> is for one <worker>",
		},
		"kubernetes_metadata": {conf: filter("@type kubernetes_metadata;watch false"), note: "in the pipeline, and carry over watch"},
		"a filter that would remove the metadata": {
			conf:    "<filter>;@type parser;key_name log;format json;</filter>;" + filter("@type kubernetes_metadata"),
			failure: ":1: this filter may remove the Kubernetes metadata",
		},
		"the default of an unset variable": {
			conf:     `<match>;@type mongo;database "#{ENV['SLUICE_UNSET'] || 'logs'}";host "#{ENV['PEER']}";</match>`,
			pipeline: []string{"database: logs", "${PEER}"}, failure: ":3: ${SLUICE_UNSET} has no default",
		},
		"a default that turns TLS off": {
			conf: `<match>;@type mongo;database d;ssl "#{ENV['SLUICE_UNSET'] || false}";</match>`, failure: ":4: ${SLUICE_UNSET} has no default",
		},
		"grep and maps":       {conf: filter("@type grep;regexp1 a b"), note: "a map or a list"},
		"parser and metadata": {conf: filter("@type parser;key_name log;format json;reserve_data true"), note: "never replaces the Kubernetes metadata"},
		"a variable":          {conf: `<match>;@type mongo;database d;host "#{ENV['PEER']}";</match>`, note: ":4: ${PEER} must be set"},
		"service_discovery": {
			conf:     "<match>;@type forward;<service_discovery>;@type static;<service>;host a;port 3;</service>;</service_discovery>;</match>",
			pipeline: []string{"{host: a, port: 3}"},
		},
		"a BOM and CRLF":    {conf: "\ufeff<match a>\r;type stdout\r;</match>\r;", pipeline: []string{"{tags: [a]}", "path: '-'"}},
		"a loop":            {conf: "<match>;@type relabel;</match>", failure: "records come back here"},
		"an unknown filter": {conf: filter("@type geoip"), failure: ":1: the filter geoip", pipeline: []string{"# NOT CONVERTED: "}},
		"an unknown output": {conf: "<match>;@type rewrite_tag_filter;</match>", failure: "the output rewrite_tag_filter"},
		"an unknown key":    {conf: "<match>;" + toPeer + "password=hunter2;</match>", failure: ":6: password=... has no counterpart"},
		"embedded Ruby":     {conf: "<match>;@type mongo;database d;host \"#{`hunter2`}\";</match>", failure: ":4: host: embedded Ruby", pipeline: []string{unknownHost}},
		"a default":         {conf: `<match>;@type mongo;database d;host "#{ENV['PEER'] || 'hunter2'}";</match>`, failure: "${PEER} has no default"},
		"a faulty address":  {conf: "<match>;@type mongo;connection_string mongo://u:hunter2@a/%;</match>", failure: ":3: sluice refuses connection_string"},
		"a remote include":  {conf: "@include http://u:hunter2@127.0.0.1:1/a.conf;" + toStdout, failure: "a URL is not fetched"},
		"@ERROR":            {conf: "<label @ERROR>;" + toStdout + "</label>;" + toStdout, failure: "<label @ERROR> has no counterpart"},
		"look-around":       {conf: filter("@type grep;<regexp>;key a;pattern /(?!x)/;</regexp>"), failure: "RE2"},
		"Ruby in a value":   {conf: filter("@type record_modifier;<record>;a ${1 + 1};b c;</record>"), failure: ":4: a: of placeholders", pipeline: []string{"set: {b: c}"}},
		"old grep": {
			conf: filter(`@type grep;regexp1 a.b \bx\h;exclude1 c ^$`), pipeline: []string{"$[\"a.b\"] not matches `\\bx[[:xdigit:]]` || trimSuffix("},
		},
		"record_transformer reads the record as it came": {
			conf:     filter(`@type record_transformer;remove_keys $.c.d;<record>;a new;b ${record["a"]};</record>`),
			pipeline: []string{"set: {b: null}, compute: {b: a}} - {type: modify, set: {a: new}, remove: [c.d]}"},
		},
		"parser": {
			conf:     filter("@type parser;key_name log;<parse>;@type regexp;expression /(?<a.b>%{2})/i;</parse>"),
			pipeline: []string{"keep: [log]", `(?i)(?<[a.b]>%\{2})`}, note: "Fluentd drops it",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := File(write(t, test.conf))
			if err != nil {
				t.Fatal(err)
			}
			var notes, failures string
			for _, finding := range result.Findings {
				if finding.Warning {
					notes += finding.String() + "\n"
				} else {
					failures += finding.String() + "\n"
				}
			}
			if !strings.Contains(notes, test.note) || !strings.Contains(failures, test.failure) || test.failure == "" && failures != "" ||
				strings.Contains(notes+failures, "hunter2") {
				t.Errorf("notes:\n%s\nerrors:\n%s", notes, failures)
			}
			for _, piece := range test.pipeline {
				if !strings.Contains(strings.Join(strings.Fields(string(result.Pipeline)), " "), piece) {
					t.Errorf("%s is not in\n%s", piece, result.Pipeline)
				}
			}
			t.Setenv("OTHER", "b")
			t.Setenv("URI", "mongodb://a/logs")
			if err := load(result); err != nil {
				t.Errorf("%v\n%s", err, result.Pipeline)
			}
		})
	}
}

// shapes make configurations with a given number of tenants.
var shapes = map[string]func(tenants int) string{
	"matches":  func(n int) string { return repeat(n, tenantRules("kube.team#.**")) + toStdout },
	"suffixes": func(n int) string { return repeat(n, tenantRules("**.team#")) + toStdout },
	"flows": func(n int) string {
		return "<match>;@type label_router;" + repeat(n, "<route>;@label @L#;<match>;namespaces team#;</match>;</route>;") + "</match>;" +
			repeat(n, "<label @L#>;"+tenantRules("**")+"</label>;")
	},
}

func tenantRules(pattern string) string {
	return "<filter " + pattern + ">;@type record_modifier;remove_keys k#;</filter>;<match " + pattern + ">;" + toPeer + "</match>;"
}

func repeat(count int, text string) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return all.String()
}

func TestWorkGrowsInStepWithTheSections(t *testing.T) {
	for name, shape := range shapes {
		work := func(tenants int) int {
			root, _, err := fluentd.Read(write(t, shape(tenants)))
			if err != nil {
				t.Fatal(err)
			}
			c := newConverter(root, nil)
			c.convert()
			return c.work
		}
		if small, large := work(50), work(500); large > 11*small {
			t.Errorf("%s: %d for 50 tenants, and %d for 500", name, small, large)
		}
	}
}

func TestHeavyWaysThatMultiplyAreRefused(t *testing.T) {
	fork := func(to int) string {
		return "<match>;@type copy;" + strings.Repeat(fmt.Sprintf("<store>;@type relabel;@label @L%d;</store>;", to), 2) + "</match>;"
	}
	conf := fork(0)
	for i := range 40 {
		conf += fmt.Sprintf("<label @L%d>;%s</label>;", i, fork(i+1))
	}
	if _, err := File(write(t, conf+"<label @L40>;"+toStdout+"</label>")); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkFile(b *testing.B) {
	for name, shape := range shapes {
		for _, tenants := range []int{50, 500, 5000} {
			b.Run(fmt.Sprint(name, "/", tenants), func(b *testing.B) {
				path := write(b, shape(tenants))
				for b.Loop() {
					if _, err := File(path); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(shapes["flows"](2))
	f.Add(shapes["matches"](2))
	f.Add(`<filter a.*>;@type parser;key_name l;<parse>;@type regexp;expression /(?<a>.)/;types a:integer;</parse>;</filter>;` +
		`<filter>;@type record_transformer;enable_ruby;<record>;a x${record["b"] || "c"};j [1];</record>;</filter>;` +
		`<filter>;@type grep;regexp1 a ^[b]$;</filter>;<match b>;@type s3;</match>;<match>;@type mongo;database d;collection ${tag};</match>`)
	f.Fuzz(func(t *testing.T, conf string) {
		for _, word := range []string{"include", "path", "ssl", "ENV", "hostname"} {
			if strings.Contains(conf, word) {
				t.Skip("it would depend on this machine's files or variables")
			}
		}
		result, err := File(write(t, conf))
		if err != nil {
			return
		}
		if err := load(result); err != nil && !strings.Contains(string(result.Pipeline), "sluice refuses the result") {
			t.Fatalf("%v\n%s", err, result.Pipeline)
		}
	})
}
