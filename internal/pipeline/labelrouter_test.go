package pipeline_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/output"
	"sluice/internal/pipeline"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

// These tests hold sluice to fluent-plugin-label-router 0.5.0, with settings spelled as its users spell them.

func loadReporting(text string) (*pipeline.Pipeline, *config.Report) {
	report := new(config.Report)
	options := pipeline.Options{DefaultID: "test", Log: func(string) *slog.Logger { return slog.New(slog.DiscardHandler) }}
	return pipeline.Load(report.FileText("p.yaml", []byte(text)), options), report
}

// leavingTags returns the tags with which one chunk's records leave, in order.
func leavingTags(t *testing.T, settings string, bodies ...string) string {
	t.Helper()
	p, report := loadReporting(settings + "\noutputs: [{type: file, path: out}]")
	defer p.Close()
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	var tags []string
	p.Preview(record.Tag{Text: "in"}, recordtest.Chunk(t, bodies...), func(_ string, event output.Event) {
		tags = append(tags, event.Tag.Text)
	})
	return strings.Join(tags, " ")
}

func podIn(namespace, tier string) string {
	return fmt.Sprintf(`{"kubernetes":{"namespace_name":%q,"container_name":"main","host":"n1","labels":{"tier":%q}},`+
		`"kubernetes_namespace":{"labels":{"audited":"yes"}}}`, namespace, tier)
}

func TestLabelRouterStatements(t *testing.T) {
	for _, c := range []struct {
		match, body string
		taken       bool
	}{
		{`[{labels: "tier:web"}, {labels: "tier:db", negate: true}]`, podIn("", "web"), true},
		{`[{labels: "tier:web"}, {labels: "tier:db", negate: true}]`, podIn("", "db"), false},
		{`[{labels: "tier:web"}, {labels: "tier:db", negate: true}]`, podIn("", "cache"), false},
		{`{labels: '{"tier":"web"}', namespaces: '["qa","shop"]'}`, podIn("shop", "web"), true},
		{`{labels: "tier:web", namespaces: "qa,shop"}`, podIn("shop", "db"), false},
		{`{labels: "tier:web", namespaces: "qa,shop"}`, podIn("bank", "web"), false},
		{`{namespaces_regex: ".*-ops$,^infra-.*"}`, podIn("shop-ops", "web"), true},
		{`{namespaces_regex: ".*-ops$,^infra-.*"}`, podIn("infra-dns", "web"), true},
		{`{namespaces_regex: ".*-ops$,^infra-.*"}`, podIn("shop-ops2", "web"), false},
		{`{namespaces_regex: ".*-ops$,^infra-.*"}`, podIn("my-infra-dns", "web"), false},
		{`{namespaces_regex: ".*-ops$,^infra-.*"}`, podIn("infra", "web"), false},
		{`{container_names: main, hosts: "n1,n2"}`, podIn("shop", "web"), true},
		{`{container_names: mai}`, podIn("shop", "web"), false},
		{`{container_names: main}`, `{"kubernetes":{"namespace_name":"shop"}}`, false},
		{`{namespace_labels: "audited:yes"}`, `{"kubernetes_namespace":{"labels":{"audited":"yes"}}}`, true},
		{`{namespace_labels: {audited: no}}`, podIn("shop", "web"), false},
		{`[{}]`, `{"kubernetes":{}}`, true},
		{`{labels: , namespaces: , namespaces_regex: }`, `{}`, true},
	} {
		got := leavingTags(t, "default_route: drop\nroutes: [{tag: taken, match: "+c.match+"}]", c.body)
		if (got == "taken") != c.taken {
			t.Errorf("%s on %s gives %q", c.match, c.body, got)
		}
	}
}

func TestLabelRouterOptions(t *testing.T) {
	const routes = "\nroutes: [{match: {labels: 'tier:web'}, tag: web}, {match: {namespaces: shop}, tag: ''}]"
	for settings, want := range map[string]string{
		"default_route: drop":                  "web web in",
		"default_route: {}":                    "web web in in",
		"default_tag: rest":                    "web web in rest",
		"default_tag: rest\ndefault_route: {}": "web web in rest",
		"default_tag: rest\nemit_mode: record": "web in rest web",
	} {
		if got := leavingTags(t, settings+routes, podIn("shop", "web"), podIn("bank", "db"), podIn("bank", "web")); got != want {
			t.Errorf("%s gives %q, want %q", settings, got, want)
		}
	}
}

func TestLabelRouterOptionsWithoutMeaningSayWhatToWrite(t *testing.T) {
	for settings, want := range map[string]string{
		`metrics: true`:                             "metrics_listen",
		`default_metrics_labels: {id: a}`:           "give default_route a name",
		`routes: [{metrics_labels: {id: a}}]`:       "give the route a name",
		`routes: [{"@label": "@SHOP"}]`:             "outputs",
		`default_route: "@REST"`:                    "{outputs: [name]}",
		`routes: [{match: {namespaces_labels: a}}]`: `did you mean "namespace_labels"`,
	} {
		p, report := loadReporting(settings + "\noutputs: [{type: file, path: out}]")
		p.Close()
		if got := fmt.Sprint(report.Err()); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %q", settings, got, want)
		}
	}
}
