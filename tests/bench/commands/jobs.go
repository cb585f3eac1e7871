package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// job is one command line with its files.
type job struct {
	name, command, pipeline string
	input                   source
	count                   int // of the input's pieces
	// baseline, if set, is a pipeline whose CPU time is taken off.
	baseline string
	// lessStart takes off the CPU time of the same command without input.
	lessStart bool
	// unitsEach is how many units of work a piece is, if more than one.
	unitsEach int
}

func (j job) units() int { return j.count * max(j.unitsEach, 1) }

const (
	run     = "run -c pipeline.yaml input"
	explain = "explain -c pipeline.yaml input"
	replay  = "replay -c pipeline.yaml --output out "

	toFile   = "outputs: [{name: out, type: file, path: " + outputFile + "}]\n"
	toStdout = "outputs: [{name: out, type: file, path: '-'}]\n"
	// dropAll is a last processor, which keeps the output's cost out of a difference.
	dropAll = "  - {type: drop, if: 'true'}\n"

	// typical is conf/pipeline.yaml, with a quota that drops nothing.
	typical = `throttle: {default: {group_by: [kubernetes.namespace_name], bucket_size: 1000000, duration: 60s}}
routes:
  - name: web
    match: [{namespaces: [kube-system], negate: true}, {labels: {app: nginx}}]
    tag: web
    processors:
      - {type: grok, field: log, pattern: "%{COMBINEDAPACHELOG}"}
      - {type: convert, field: response, to: int}
      - {type: drop, if: 'request == "/healthz"'}
      - {type: user_agent, field: agent, destination: ua}
  - name: apps
    match: [{namespaces: [kube-system], negate: true}, {labels: {app: nginx}, negate: true}]
    tag: apps.$kubernetes['namespace_name']
    processors: [{type: parse_json, field: log}, {type: modify, remove: [log.password]}]
default_route: drop
` + toStdout

	testCase = `  - name: case #
    records:
      - {log: '192.0.2.7 - - [17/May/2026:10:05:03 +0000] "GET /# HTTP/1.1" 503 512 "-" "curl/8.5.0"', kubernetes: {labels: {app: nginx}}}
    expect: {out: [{tag: web, contains: {request: /#, response: 503}}]}`

	fluentdTenant = `<filter team#.**>
  @type grep
  <exclude>
    key log
    pattern /health#/
  </exclude>
</filter>
<match team#.**>
  @type forward
  <server>
    host agg-#
  </server>
</match>`
)

func allJobs(c *corpus) []job {
	return slices.Concat(commandJobs(c), inputJobs(c), stageJobs(c), conditionJobs(c), growthJobs(c))
}

// commandJobs runs each command on one piece, which gives the cost of starting, and on many.
func commandJobs(c *corpus) (jobs []job) {
	for _, j := range []job{
		{name: "run-file", command: run, pipeline: toFile, input: c.podRecord, count: 100_000},
		{name: "run-stdout", command: run, pipeline: toStdout, input: c.podRecord, count: 100_000},
		{name: "run-typical", command: run, pipeline: typical, input: c.podRecord, count: 50_000},
		{name: "run-dry", command: run + " --dry-run", pipeline: typical, input: c.podRecord, count: 50_000},
		{name: "explain", command: explain, pipeline: typical, input: c.podRecord, count: 30_000},
		{name: "replay-file", command: replay + inputFile, pipeline: toFile, input: events(c.podRecord, 48), count: 100_000},
		{name: "replay-queue", command: replay + queueFolder, pipeline: toFile, input: c.podRecord, count: 50_000},
		{name: "test", command: "test input", pipeline: typical, input: headed("config: pipeline.yaml\ncases:", numbered(testCase)), count: 100},
		{name: "import", command: "import input", input: numbered(fluentdTenant), count: 500},
		{name: "check", command: "check input", input: headed(tenantRoutes, numbered(tenantRoute)), count: 500},
	} {
		one := j
		one.name += "/one"
		one.count = 1
		j.name += "/many"
		jobs = append(jobs, one, j)
	}
	return jobs
}

const (
	tenantRoutes = toStdout + "default_route: drop\nroutes:"
	tenantRoute  = `  - {name: t#, match: [{namespaces: [team-#], if: 'status != #'}], tag: t#, processors: [{type: parse_json, field: log}]}`
)

// inputJobs gives records of other shapes to run and explain.
func inputJobs(c *corpus) (jobs []job) {
	const edit = "processors: [{type: modify, set: {cluster: eu}}]\n"
	for _, in := range []struct {
		name, flags, pipeline string
		input                 source
		count                 int
	}{
		{"filter-records", "", "", c.filterRecord, 100_000},
		{"text", " --format text", "", c.accessLine, 100_000},
		{"container-lines", " --format text --namespace shop --pod web", "kubernetes: {node_name: node-1}\n", c.containerLine, 100_000},
		{"events", " --format events", "", events(c.podRecord, 48), 100_000},
		{"non-ascii", "", "", nonASCIIRecord, 100_000},
		{"escapes", "", "", escapedRecord, 100_000},
		{"nested", "", "", nestedRecord, 30_000},
		{"wide", "", "", wideRecord(200), 10_000},
		{"long", "", "", c.longRecord(40_000), 2_000},
	} {
		jobs = append(jobs,
			job{name: "run-file/" + in.name, command: run + in.flags, pipeline: in.pipeline + toFile, input: in.input, count: in.count},
			job{name: "explain/" + in.name, command: explain + in.flags, pipeline: in.pipeline + edit + toFile, input: in.input, count: in.count / 4})
	}
	return jobs
}

// stageJobs gives what a processor or a quota adds to a record. name_resolver needs a DNS server, and has
// a benchmark in its package.
func stageJobs(c *corpus) (jobs []job) {
	add := func(name, pipeline, key string) {
		jobs = append(jobs, job{
			name: name, command: run, pipeline: pipeline + "\n" + dropAll + toStdout, baseline: "processors:\n" + dropAll + toStdout,
			input: c.recordWith(key), count: 300_000,
		})
	}
	for _, row := range [][2]string{
		{"code", "convert, field: code, to: int"},
		{"when", "date_parser, field: when, pattern: 'dd/MMM/yyyy:HH:mm:ss'"},
		{"path", "decode_url, field: path"},
		{"status", "drop, if: status == 404"},
		{"kubernetes", "flatten"},
		{"ip", "geoip2, field: ip, destination: geo, database: " + quoted(filepath.Join(c.dir, "maxmind", "GeoIP2-City-Test.mmdb"))},
		{"log", "grok, field: log, pattern: '%{COMBINEDAPACHELOG}'"},
		{"log", "modify, rename: {log: message}, set: {cluster: eu}, remove: [password]"},
		{"json", "parse_json, field: json, merge: true"},
		{"pairs", "parse_logfmt, field: pairs"},
		{"log", "redact"},
		{"path", `replace, field: path, pattern: '\d+', with: ':id'`},
		{"ip", "sample, rate: 10, key: ip"},
		{"pri", "syslog_priority, field: pri"},
		{"agent", "user_agent, field: agent"},
		{"pairs", "var_extractor, field: pairs"},
	} {
		name, _, _ := strings.Cut(row[1], ",")
		add("processor/"+name, "processors:\n  - {type: "+row[1]+"}", row[0])
	}
	const quota = "throttle: {default: {group_by: [kubernetes.pod_name], bucket_size: %d, duration: 60s}}\nprocessors:"
	add("quota/under", fmt.Sprintf(quota, 1_000_000), "kubernetes")
	add("quota/over", fmt.Sprintf(quota, 10), "kubernetes")
	return jobs
}

// conditionJobs evaluates each condition many times a record. Next to none of them hold.
func conditionJobs(c *corpus) (jobs []job) {
	const times = 40
	records := c.recordWith("log", "level", "status", "code", "took", "when", "path", "tags", "items", "kubernetes")
	steps := func(condition string) string {
		return "processors:\n" + strings.Repeat("  - {type: drop, if: "+quoted(condition)+"}\n", times) + dropAll + toStdout
	}
	for _, row := range [][2]string{
		{"comparison", `status >= 500`},
		{"nested-field", `kubernetes.labels.app == "api"`},
		{"contains", `log contains "timeout"`},
		{"starts-with", `path startsWith "/health"`},
		{"in-list", `level in ["warn", "error", "fatal"]`},
		{"in-field", `"slow" in tags`},
		{"in-fields", `"error" in [level, code]`},
		{"arithmetic", `took * 1000 + status < 0`},
		{"lower", `lower(level) == "error"`},
		{"lower-contains", `lower(log) contains "timeout"`},
		{"len", `len(log) > 1000`},
		{"matches-words", `log matches "(?i)error|fatal|panic|timeout|refused"`},
		{"matches-anchored", `path matches "^/(health|ready)z?$"`},
		{"matches-classes", `log matches "\" 5\\d\\d \\d+"`},
		{"matches-field", `log matches kubernetes.namespace_name`},
		{"any", `any(items, .price > 500)`},
		{"any-literals", `any(["timeout", "refused"], log contains #)`},
		{"all", `!all(tags, # != "slow")`},
		{"count", `count(items, .price > 10) > 3`},
		{"filter", `len(filter(items, .price > 10)) > 3`},
		{"split", `split(path, "/")[1] == "admin"`},
		{"has-prefix", `hasPrefix(path, "/health")`},
		{"slice", `path[0:4] == "/api"`},
		{"abs", `abs(took - 100) > 500`},
		{"let", `let ms = took * 1000; ms > 500000 || ms < 0`},
		{"date", `date(when, "02/Jan/2006:15:04:05") > now()`},
	} {
		jobs = append(jobs, job{
			name: "condition/" + row[0], command: run, pipeline: steps(row[1]), baseline: steps("false"),
			input: records, count: 8_000, unitsEach: times,
		})
	}
	return jobs
}

// growthJobs does each job at two sizes. A unit should cost no more at the larger.
func growthJobs(c *corpus) (jobs []job) {
	const (
		quota  = "    - {name: t#, match_by: {kubernetes.namespace_name: team-#}, bucket_size: 1000000, duration: 60s}"
		output = "  - {name: t#, type: file, path: '-'}"
		route  = "  - {name: t#, match: [{namespaces: [team-#]}], outputs: [t#]}"
	)
	for _, n := range []int{200, 2000} {
		routes := tenantRoutes + "\n" + joined(n, "\n", numbered(tenantRoute))
		quotas := toStdout + "throttle:\n  quotas:\n" + joined(n, "\n", numbered(quota))
		outputs := "outputs:\n" + joined(n, "\n", numbered(output)) + "\ndefault_route: drop\nroutes:\n" + joined(n, "\n", numbered(route))
		for _, j := range []job{
			{name: "load-routes", command: run, pipeline: routes, input: c.podRecord, count: 1, unitsEach: n},
			{name: "load-quotas", command: run, pipeline: quotas, input: c.podRecord, count: 1, unitsEach: n},
			{name: "load-outputs", command: run, pipeline: outputs, input: c.podRecord, count: 1, unitsEach: n},
			{name: "run-routes", command: run, pipeline: routes, input: c.podRecord, count: 200_000, lessStart: true},
			{name: "run-quotas", command: run, pipeline: quotas, input: c.podRecord, count: 200_000, lessStart: true},
			{name: "run-outputs", command: run, pipeline: outputs, input: c.podRecord, count: 200_000, lessStart: true},
			{name: "run-tags", command: run + " --format events", pipeline: toFile, input: events(c.podRecord, n), count: 100_000},
			{name: "run-keys", command: run, pipeline: toFile, input: wideRecord(n), count: 2_000_000 / n, unitsEach: n},
			{name: "run-kilobytes", command: run, pipeline: toFile, input: c.longRecord(n * 1000), count: 100_000 / n, unitsEach: n},
			{name: "explain-routes", command: explain, pipeline: outputs, input: c.podRecord, count: 500, unitsEach: n, lessStart: true},
			{name: "explain-keys", command: explain, pipeline: "processors: [{type: modify, remove: [field_0]}]\n" + toFile, input: wideRecord(n), count: 1_000_000 / n, unitsEach: n},
			{name: "test-cases", command: "test input", pipeline: typical, input: headed("config: pipeline.yaml\ncases:", numbered(testCase)), count: n / 10},
			{name: "import-tenants", command: "import input", input: numbered(fluentdTenant), count: n},
		} {
			j.name = fmt.Sprintf("growth/%s/%d", j.name, n)
			jobs = append(jobs, j)
		}
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return strings.Compare(a.name, b.name) })
	return jobs
}
