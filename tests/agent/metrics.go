package agent

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"sluice/internal/testenv"
)

// Metrics is one reading of metrics_listen.
type Metrics map[string]*dto.MetricFamily

// Scrape reads the metrics at addr.
func Scrape(addr string) (Metrics, error) {
	client := http.Client{Timeout: testenv.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + addr + "/metrics")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", addr, response.Status)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	return parser.TextToMetricFamilies(response.Body)
}

// MustScrape is Scrape for tests.
func MustScrape(t testing.TB, addr string) Metrics {
	t.Helper()
	metrics, err := Scrape(addr)
	Must(t, err)
	return metrics
}

// Sum adds up a metric's series that have all the given labels, each written "name=value".
// A histogram gives its number of observations.
func (m Metrics) Sum(name string, labels ...string) (sum int) {
	for _, series := range m.series(name, labels) {
		sum += int(series.GetCounter().GetValue()+series.GetGauge().GetValue()) + int(series.GetHistogram().GetSampleCount())
	}
	return sum
}

// Above returns how many of a histogram's observations exceed bound, which must be one of its buckets.
func (m Metrics) Above(name string, bound float64, labels ...string) int {
	above := m.Sum(name, labels...)
	for _, series := range m.series(name, labels) {
		for _, bucket := range series.GetHistogram().GetBucket() {
			if bucket.GetUpperBound() == bound {
				above -= int(bucket.GetCumulativeCount())
			}
		}
	}
	return above
}

func (m Metrics) series(name string, labels []string) []*dto.Metric {
	return slices.DeleteFunc(slices.Clone(m[name].GetMetric()), func(series *dto.Metric) bool {
		has := map[string]bool{}
		for _, pair := range series.GetLabel() {
			has[pair.GetName()+"="+pair.GetValue()] = true
		}
		return slices.ContainsFunc(labels, func(label string) bool { return !has[label] })
	})
}

// Expect checks sums, each keyed by a metric's name and labels with spaces between. It waits for
// them, since a destination has its records a moment before they are counted as delivered.
func Expect(t testing.TB, addr string, want map[string]int) {
	t.Helper()
	got := map[string]int{}
	for deadline := time.Now().Add(testenv.Patience / 4); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		metrics := MustScrape(t, addr)
		for key := range want {
			words := strings.Fields(key)
			got[key] = metrics.Sum(words[0], words[1:]...)
		}
		if maps.Equal(got, want) {
			return
		}
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if got[key] != want[key] {
			t.Errorf("%s is %d, want %d", key, got[key], want[key])
		}
	}
}
