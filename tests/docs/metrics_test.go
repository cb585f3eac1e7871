package docs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
	"sluice/internal/pipeline"
	"sluice/internal/record"
	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
	"sluice/tests/packaging/shipped"
)

// metric is what a running pipeline shows of one metric.
type metric struct {
	kind   string
	labels map[string][]string // each with the values seen
}

// realMetrics runs a pipeline until every registered metric has a series.
func realMetrics(t *testing.T) map[string]metric {
	t.Setenv("KUBERNETES_SERVICE_HOST", "") // even in a pod, no cluster is asked
	var report config.Report
	p := pipeline.Load(report.YAML(config.Origin{}, fmt.Sprintf(`
kubernetes: {node_name: example}
throttle: {path: %q}
processors: [{type: parse_json, field: log}, {type: redact}]
outputs: [{type: forward, servers: %q}]`,
		writeFile(t, "quotas.yaml", "default: {group_by: log, bucket_size: 1, duration: 1d}"), forwardtest.Start(t).Addr,
	)), pipeline.Options{DefaultID: "test", Log: func(string) *slog.Logger { return slog.New(slog.DiscardHandler) }})
	agent.Must(t, report.Err())
	instance, err := p.Start()
	agent.Must(t, err)
	defer instance.Close()
	entry := forwardtest.Encode(forwardtest.Record{Time: time.Now(), Body: map[string]any{"log": "password=example"}})
	instance.Flush(record.Tag{Text: "test"}, bytes.Repeat(entry, 5))

	registry := p.Scope().Metrics.Registry
	registered := make(chan *prometheus.Desc, 1000)
	registry.Describe(registered)
	metrics := map[string]metric{}
	testenv.Eventually(t, "a series of every metric", func() bool {
		families, err := p.Scope().Metrics.Gather()
		agent.Must(t, err)
		for _, family := range families {
			m := metric{strings.ToLower(family.GetType().String()), map[string][]string{}}
			for _, series := range family.Metric {
				for _, label := range series.Label {
					m.labels[label.GetName()] = append(m.labels[label.GetName()], label.GetValue())
				}
			}
			metrics[family.GetName()] = m
		}
		return len(metrics) == len(registered)
	})
	return metrics
}

// captures returns what the pattern's first group takes, for each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// query is PromQL, with the legend or summary that shows its labels.
type query struct{ expr, caption string }

func (q query) check(t *testing.T, metrics map[string]metric) {
	known := []string{"job", "instance"} // Prometheus adds these
	for _, selector := range captures(`\b(sluice_\w+(\{[^}]*\})?)`, q.expr) {
		name, matchers, _ := strings.Cut(selector, "{")
		m, exists := metrics[name]
		if histogram := metrics[strings.TrimSuffix(name, "_bucket")]; !exists && histogram.kind == "histogram" {
			m, known = histogram, append(known, "le")
		} else if !exists {
			t.Errorf("%s: there is no metric %s", q.expr, name)
		}
		if m.kind == "gauge" && regexp.MustCompile(`(rate|increase)\(`+name).MatchString(q.expr) {
			t.Errorf("%s: %s is no counter", q.expr, name)
		}
		known = slices.AppendSeq(known, maps.Keys(m.labels))
		for _, label := range captures(`(\w+)(=|!=|=~|!~)"`, matchers) {
			if m.labels[label] == nil && label != "job" && label != "instance" {
				t.Errorf("%s: %s has no label %s", q.expr, name, label)
			}
		}
		for _, pair := range captures(`(\w+="[^"]*)"`, matchers) {
			if label, value, _ := strings.Cut(pair, `="`); !slices.Contains(m.labels[label], value) {
				t.Errorf("%s: %s is never %q", q.expr, label, value)
			}
		}
	}
	if strings.Contains(q.expr, "fluentbit_") {
		known = append(known, "name")
	}
	var groups []string
	for _, list := range captures(`\b(?:by|on|without|ignoring) ?\(([^)]*)\)`, q.expr) {
		groups = append(groups, captures(`(\w+)`, list)...)
	}
	shown := captures(`\{\{ ?(?:\$labels\.)?(\w+)`, q.caption)
	for _, label := range slices.Concat(groups, shown) {
		if !slices.Contains(known, label) || groups != nil && !slices.Contains(groups, label) {
			t.Errorf("%s: the result has no label %s", q.expr, label)
		}
	}
}

func alerts(t *testing.T) map[string]query {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations struct{ Summary string }
			}
		}
	}
	agent.Must(t, yaml.Unmarshal([]byte(shipped.Read(t, "build/monitoring/alerts.yaml")), &file))
	queries := map[string]query{}
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			queries[rule.Alert] = query{rule.Expr, rule.Annotations.Summary}
		}
	}
	return queries
}

// queries returns those of the dashboard, the alerts and the manual.
func queries(t *testing.T) (all []query) {
	var dashboard struct {
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
		Templating struct{ List []struct{ Query string } }
	}
	agent.Must(t, json.Unmarshal([]byte(shipped.Read(t, "build/monitoring/dashboard.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			all = append(all, query{target.Expr, target.LegendFormat})
		}
	}
	for _, variable := range dashboard.Templating.List {
		if match := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query); match != nil {
			all = append(all, query{match[1], "{{" + match[2] + "}}"})
		}
	}
	if len(all) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			if b.info == "promql" {
				all = append(all, query{expr: b.text})
			}
		}
	}
	return slices.AppendSeq(all, maps.Values(alerts(t)))
}

func TestQueriesUseRealMetrics(t *testing.T) {
	metrics := realMetrics(t)
	for _, q := range queries(t) {
		q.check(t, metrics)
	}
}

func TestManualListsTheRealMetrics(t *testing.T) {
	metrics, manual := realMetrics(t), shipped.Read(t, "docs/metrics.md")
	for name, m := range metrics {
		row := regexp.MustCompile("(?m)^\\| `" + name + "` \\| (\\w+) \\|([^|]*)\\|").FindStringSubmatch(manual)
		labels := slices.Sorted(maps.Keys(m.labels))
		if row == nil || row[1] != m.kind || !slices.Equal(labels, slices.Sorted(slices.Values(append(captures(`(\w+)`, row[2]), "id")))) {
			t.Errorf("docs/metrics.md needs a row for the %s %s with the labels %v", m.kind, name, labels)
		}
	}
	for name := range alerts(t) {
		if !strings.Contains(manual, "| `"+name+"` |") {
			t.Errorf("docs/metrics.md needs a row for the alert %s", name)
		}
	}
	for _, p := range readPages(t) {
		for _, name := range captures("`(sluice_\\w+)[`{]", p.prose) {
			otherNames := []string{"sluice_rejected", "sluice_handed_back"} // a collection, and a key of metadata
			if _, exists := metrics[name]; !exists && !slices.Contains(otherNames, name) {
				t.Errorf("%s: there is no metric %s", p.path, name)
			}
		}
	}
}

func TestPromtoolAcceptsRulesAndQueries(t *testing.T) {
	testenv.Slow(t)
	if _, err := exec.LookPath("promtool"); err != nil {
		testenv.Missing(t, "promtool is not on PATH: it is in Debian's prometheus package")
	}
	var rules []map[string]string
	for i, q := range queries(t) {
		expr := strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h").Replace(q.expr)
		rules = append(rules, map[string]string{"record": fmt.Sprintf("query_%d", i), "expr": expr})
	}
	asRules, err := json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "queries", "rules": rules}}})
	agent.Must(t, err)
	shipped.Read(t, "build/monitoring/alerts.test.yaml") // so that go test's cache sees a change
	folder := filepath.Join(testenv.Root(), "build", "monitoring")
	for _, args := range [][]string{
		{"check", "rules", filepath.Join(folder, "alerts.yaml"), writeFile(t, "queries.yaml", string(asRules))},
		{"test", "rules", filepath.Join(folder, "alerts.test.yaml")},
	} {
		if output, err := exec.Command("promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, output)
		}
	}
}
