package pipeline_test

import (
	"bytes"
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

func TestStepsMayNotTakeAwayWhatIsReadLater(t *testing.T) {
	const (
		keep    = "processors: [{type: modify, keep: [log]}]"
		flatten = "processors: [{type: flatten, separator: _}]"
		file    = "outputs: [{type: file, path: a}]"
		peer    = "outputs: [{type: forward, servers: [127.0.0.1:1], hash_key: [user.id]}]"
		shop    = "default_route: drop\nroutes: [{name: shop, match: {namespaces: [shop]}"
	)
	for _, c := range []struct {
		lines   []string
		want    string
		refused bool
	}{
		{[]string{keep, file, shop + "}]"}, `keep takes away kubernetes.namespace_name, which the match of route "shop" reads`, true},
		{[]string{"processors: [{type: flatten}]", file, shop + "}]"}, "route's processors", true},
		{[]string{keep, file, `routes: [{throttle: {quotas: [{name: q, group_by: [app], bucket_size: 1, duration: 1s}]}}]`}, "a quota of route", true},
		{[]string{keep, file, `default_tag: $app`}, "the tag of route", true},
		{[]string{flatten, peer}, "the hash_key of output", true},
		{[]string{keep, `outputs: [{type: mongo, host: 127.0.0.1, database: logs, collection: $kubernetes.namespace_name}]`}, "the collection of output", true},
		{[]string{peer, shop + ", " + keep + "}]"}, "reads afterwards", false},
		{[]string{file, shop + ", " + keep + "}]"}, "", false},
		{[]string{"processors: [{type: modify, keep: [log, kubernetes.namespace_name]}]", file, shop + ", tag: $kubernetes.namespace_name}]"}, "", false},
		{[]string{keep, peer, "routes: [{processors: [{type: parse_json, field: log, merge: true}]}]"}, "", false},
	} {
		var report config.Report
		text := strings.Join(c.lines, "\n")
		pipeline.Load(report.FileText("p.yaml", []byte(text)), quiet).Close()
		found := fmt.Sprint(report.Findings())
		if (report.Err() != nil) != c.refused || !strings.Contains(found, c.want) || c.want == "" && strings.Contains(found, "takes away") {
			t.Errorf("%s\ngot %s", text, found)
		}
	}
}

func TestThrottledGroupsAreNamedWithoutSecrets(t *testing.T) {
	const text = `
throttle: {quotas: [{name: q, group_by: [api_key, app], bucket_size: 1, duration: 1h}]}
routes: [{processors: [{type: redact}]}]
outputs: [{type: file, path: a}]`
	var report config.Report
	var log bytes.Buffer
	options := pipeline.Options{DefaultID: "test", Log: func(string) *slog.Logger { return slog.New(slog.NewTextHandler(&log, nil)) }}
	p := pipeline.Load(report.FileText("p.yaml", []byte(text)), options)
	defer p.Close()
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	const body = `{"api_key":"hunter2","app":"shop"}`
	p.Preview(record.Tag{Text: "a"}, recordtest.Chunk(t, body, body, body), func(string, output.Event) {})
	families, err := p.Scope().Metrics.Registry.Gather()
	if shown := log.String() + fmt.Sprint(families); err != nil || strings.Contains(shown, "hunter2") || !strings.Contains(shown, "shop") {
		t.Errorf("%v: %s", err, shown)
	}
}
