package process

import (
	"fmt"
	"strings"
	"testing"
)

// enrichSteps are the processors of the enrich job in tests/bench.
const enrichSteps = `
- {type: grok, field: log, pattern: "%%{COMBINEDAPACHELOG}"}
- {type: date_parser, field: timestamp, pattern: "dd/MMM/yyyy:HH:mm:ss Z", destination: "@timestamp"}
- {type: convert, field: response, to: int}
- {type: geoip2, field: clientip, destination: geo, types: [country, city], database: %q}`

func BenchmarkEnrich(b *testing.B) {
	benchmark(b, fmt.Sprintf(enrichSteps, cityDatabase(b)), accessLogBodies(b)[:2000]...)
}

// BenchmarkGrowth times each parser on about 100 bytes and on a hundred times as many, and on text that it cannot read.
func BenchmarkGrowth(b *testing.B) {
	const prose = "the worker could not reach its queue, and will try again once the lease on shard 12 has run out "
	for _, c := range []struct{ name, step, head, repeated string }{
		{"grok_application_line", `grok, pattern: "^%{TIMESTAMP_ISO8601:at} +%{LOGLEVEL:level} %{GREEDYDATA:message}"`, "2025-03-01T10:00:00.123Z INFO ", prose},
		{"grok_syslog", `grok, pattern: "%{SYSLOGLINE}"`, "Mar  1 10:00:00 node-7 sshd[812]: ", prose},
		{"grok_lazy", `grok, pattern: "%{DATA:a} user=%{DATA:b} took=%{INT:c}"`, "", prose},
		{"grok_finds_no_address", `grok, pattern: "%{IP:ip}"`, "", prose},
		{"grok_finds_no_access_log", `grok, pattern: "%{COMBINEDAPACHELOG}"`, `[x] "y" `, prose},
		{"grok_finds_no_syslog", `grok, pattern: "%{SYSLOGLINE}"`, "", prose},
		{"var_extractor", `var_extractor`, "", `ts=2025-03-01T10:00:00Z level=warn msg="lease lost" shard=12 took=13ms peer=10.0.0.7:8080 `},
		{"var_extractor_prose", `var_extractor`, "", prose},
		{"var_extractor_parser", `var_extractor, parser: '(?<name>\w+)=(?<value>\S*)'`, "a=1 ", prose},
		{"decode_url", `decode_url`, "/search?", "q=caf%C3%A9+au+lait&page=2&sort=price&utm_source=newsletter&utm_campaign=spring-sale-2025&"},
		{"user_agent_uncached", `user_agent, cache_size: 0`, "", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36 "},
		{"date_parser_prose", `date_parser`, "", prose},
		{"convert_prose", `convert, to: int`, "", prose},
		{"geoip2_prose", fmt.Sprintf(`geoip2, database: %q`, cityDatabase(b)), "", prose},
	} {
		for _, times := range []int{1, 100} {
			b.Run(fmt.Sprintf("%s/%d", c.name, times), func(b *testing.B) {
				benchmark(b, "{field: log, type: "+c.step+"}", logLine(c.head+strings.Repeat(c.repeated, times)))
			})
		}
	}
}
