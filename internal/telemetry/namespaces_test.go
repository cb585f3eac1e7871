package telemetry

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func recordsByNamespace(t *testing.T, m *Metrics) map[string]int {
	t.Helper()
	families, err := m.Gather()
	if err != nil {
		t.Fatal(err)
	}
	found := map[string]int{}
	for _, family := range families {
		for _, series := range family.Metric {
			if family.GetName() == "sluice_namespace_records_in_total" {
				found[series.Label[1].GetValue()] = int(series.Counter.GetValue())
			}
		}
	}
	return found
}

func TestNamespacesPastTheBoundShareASeriesUntilOthersFallSilent(t *testing.T) {
	m, now := newMetrics("test"), time.Now()
	m.Namespaces.now = func() time.Time { return now }
	count := func(name string) {
		var tally NamespaceTally
		tally.Of(name).Records++
		m.Namespaces.Add(&tally)
	}
	for n := range MaxNamespaces + 50 {
		count(fmt.Sprint("team-", n))
	}
	count(NoNamespace)
	found := recordsByNamespace(t, m)
	if len(found) != MaxNamespaces+2 || found[OtherNamespaces] != 50 || found[NoNamespace] != 1 {
		t.Fatalf("%d series, %d records in the overflow, %d without a namespace", len(found), found[OtherNamespaces], found[NoNamespace])
	}
	now = now.Add(2 * idleNamespace)
	count("team-7")
	count("new")
	found = recordsByNamespace(t, m)
	if len(found) != 2 || found["team-7"] != 2 || found["new"] != 1 {
		t.Errorf("after a long silence: %v", found)
	}
}

func TestAnyTextMakesAValidNamespaceLabel(t *testing.T) {
	m := newMetrics("test")
	var tally NamespaceTally
	for _, text := range []string{"\xff", "a\n\x1b[2J", "x" + strings.Repeat("é", 5000)} {
		tally.OfText([]byte(text)).Records++
	}
	m.Namespaces.Add(&tally)
	found := recordsByNamespace(t, m)
	for name := range found {
		if !printable(name) || len(name) > 2*longestNamespace {
			t.Errorf("the label is %q", name)
		}
	}
	if len(found) != 3 {
		t.Errorf("got %v", found)
	}
}
