package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
)

func TestUserAgent(t *testing.T) {
	const iPhone = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_4_1 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.4 Mobile/15E148 Safari/604.1"
	const other = `{"log":{"userAgent":{"family":"Other"},"os":{"family":"Other"},"device":"Other"}}`
	shared := NewShared(telemetry.Discard(), "")
	for _, size := range []int{0, 1, 100} {
		g := newRigWith(t, shared, fmt.Sprintf(`{type: user_agent, field: log, cacheSize: %d}`, size))
		for range 2 {
			g.check(logLine(iPhone), `{"log":{"userAgent":{"family":"Mobile Safari","major":"17","minor":"4"},`+
				`"os":{"family":"iOS","major":"17","minor":"4","patch":"1"},"device":"iPhone"}}`)
			g.check(logLine("-"), other)
			g.check(logLine(strings.Repeat("-", maxAgentLength)), other)
		}
		g.checkFails(logLine(strings.Repeat("-", maxAgentLength+1)))
		g.checkFails(`{"log":{}}`)
	}
	if len(shared.resources) != 1 {
		t.Errorf("the rules were loaded %d times", len(shared.resources))
	}
}

func TestUserAgentCacheOutlivesTheChunk(t *testing.T) {
	g := newRig(t, `{type: user_agent, field: log}`)
	chunk := recordtest.Chunk(t, logLine("curl/8.5.0"))
	for _, minor := range []string{"5", "6", "5"} {
		chunk[len(chunk)-len("5.0")] = minor[0]
		var batch record.Batch
		batch.Read(chunk, recordtest.Time)
		if got := g.runRecords(batch.Records)[0].Get(record.KeyPath("log", "userAgent", "minor")).AsText(); string(got) != minor {
			t.Errorf("got %s, want %s", got, minor)
		}
	}
}

func TestUserAgentRegexesFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "regexes.yaml")
	settings := fmt.Sprintf(`{type: user_agent, field: log, regexes_file: %q}`, path)
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	checkLoadError(t, settings, "no such file")
	write("os_parsers:\n- regex: '('")
	checkLoadError(t, settings, "regexes.yaml: os_parsers, rule 1: missing closing )")
	write("\ufeffos_parsers:\r\n- regex: '(Till) (\\d)(\\d)(\\d)(\\d)'\r\n")
	newRig(t, settings).check(logLine("Till 1234"), `{"log":{"userAgent":{"family":"Other"},`+
		`"os":{"family":"Till","major":"1","minor":"2","patch":"3","patchMinor":"4"},"device":"Other"}}`)
	checkLoadError(t, `{type: user_agent, field: log, cache_size: -1}`, "cache_size")
}

func BenchmarkUserAgent(b *testing.B) {
	var bodies []string
	for _, r := range newRig(b, `{type: grok, field: log, pattern: "%{COMBINEDAPACHELOG}"}`).run(accessLogBodies(b)...) {
		bodies = append(bodies, logLine(string(r.Get(record.KeyPath("agent")).AsText())))
	}
	b.Run("cached", func(b *testing.B) { benchmark(b, `{type: user_agent, field: log}`, bodies...) })
	b.Run("cache miss", func(b *testing.B) { benchmark(b, `{type: user_agent, field: log, cache_size: 0}`, bodies...) })
}
