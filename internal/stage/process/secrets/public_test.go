package secrets

import (
	"os"
	"strings"
	"testing"

	"sluice/internal/testenv"
)

// TestPublicData gives the figures in docs/redaction.md. With -v it lists what is found.
func TestPublicData(t *testing.T) {
	for file, want := range map[string]int{
		"access-log/access.log": 153, "kubernetes/records.jsonl": 0, "ua-parser/test_ua.yaml": 139, "ua-parser/test_os.yaml": 0,
		"maxmind/GeoIP2-City-Test.json": 0, "maxmind/GeoLite2-ASN-Test.json": 0, "msgpack/msgpack-test-suite.json": 0,
	} {
		text, err := os.ReadFile(testenv.Data(t, file))
		if err != nil {
			t.Fatal(err)
		}
		finder, lines, found := NewFinder(usualRules()), 0, 0
		for line := range strings.Lines(string(text)) {
			spans, _ := finder.Find([]byte(line)) // only patterns can fail
			for _, span := range spans {
				t.Logf("%s: %s«%s»", span.Kind, line[max(0, span.Start-20):span.Start], line[span.Start:span.End])
			}
			lines, found = lines+1, found+len(spans)
		}
		if found != want {
			t.Errorf("%s: %d secrets in %d lines, want %d", file, found, lines, want)
		}
	}
}
