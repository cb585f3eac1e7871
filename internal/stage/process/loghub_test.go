package process

import (
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/telemetry"
)

func TestEveryOptionOfLogHubIsTakenOrAnswered(t *testing.T) {
	const shared = "field fields path destination destinationTemplate if id inPlace iterate success failure exception "
	for name, options := range map[string]string{
		"Convert":        "className charset byteOrder encoding classLoader",
		"DateParser":     "pattern patterns locale timezone",
		"DecodeUrl":      "encoding loop strict depth",
		"Geoip2":         "geoipdb isoCodeKey extendedFormat types locale cacheSize ipCacheSize refresh cacheManager required",
		"Grok":           "pattern patterns customPatterns classLoader",
		"ParseJson":      "atPrefix",
		"SyslogPriority": "facilities severities resolve ecs",
		"UserAgent":      "cacheSize agentsFile agentsUrl",
		"VarExtractor":   "parser collision",
		"NameResolver": "resolver resolvers defaultResolver etcResolvConf etcResolverDir failureCaching cacheSize cacheManager " +
			"resolutionMode poller rcvBuf sndBuf queueDepth timeout",
	} {
		resources := NewShared(telemetry.Discard(), "")
		t.Cleanup(resources.Close)
		for option := range strings.FieldsSeq(shared + options) {
			_, report := load(resources, "{type: "+name+", "+option+": x}")
			for _, finding := range report.Findings() {
				if strings.Contains(finding.Message, "unknown") && strings.Contains(finding.Message, option) && !isAdvice(finding) {
					t.Errorf("%s: %s", name, finding.Message)
				}
			}
		}
	}
}

func isAdvice(finding config.Finding) bool {
	return !strings.Contains(finding.Message, "did you mean") && !strings.Contains(finding.Message, "choose from")
}

func TestMergingPutsAResultsKeysBesideTheField(t *testing.T) {
	newRig(t, `{type: UserAgent, field: ua, inPlace: true}`).
		check(`{"ua":"-"}`, `{"ua":"-","userAgent":{"family":"Other"},"os":{"family":"Other"},"device":"Other"}`)
	g := newRig(t, `{type: SyslogPriority, field: pri, merge: true}`)
	g.check(`{"pri":11}`, `{"pri":11,"facility":"user-level","severity":"error"}`)
	g.checkFails(`{"pri":"high"}`)
}

func TestSyslogPriorityInTheElasticCommonSchema(t *testing.T) {
	const parts = `"facility":{"code":1,"name":"user-level"},"severity":{"code":3,"name":"error"}`
	newRig(t, `{type: syslog_priority, field: pri, ecs: true}`).check(`{"pri":"11"}`, `{"pri":"11","log":{"syslog":{"priority":11,`+parts+`}}}`)
	newRig(t, `{type: syslog_priority, path: s, field: pri, ecs: true, inPlace: true}`).check(`{"s":{"pri":11}}`, `{"s":{"pri":11,`+parts+`}}`)
	checkLoadError(t, `{type: syslog_priority, field: pri, resolve: false, severities: [a]}`, "asks for numbers")
}

func TestGrokWorksOnEachItemOfAList(t *testing.T) {
	g := newRig(t, `{type: grok, field: jobs, pattern: "job %{INT:.}"}`)
	g.check(`{"jobs":["idle","job 7",{}]}`, `{"jobs":["idle","7",{}]}`)
	g.checkFails(`{"jobs":["idle"]}`)
	newRig(t, `{type: grok, fields: ["j*"], pattern: "job %{INT:.}"}`).check(`{"jobs":["job 7"]}`, `{"jobs":["job 7"]}`)
}

func TestKeysLandAtThePath(t *testing.T) {
	newRig(t, `{type: VarExtractor, path: sub, field: .log}`).check(`{"log":"x=7;y:8;z"}`, `{"log":"z","sub":{"x":"7","y":"8"}}`)
	newRig(t, `{type: Grok, path: sub, field: in.log, pattern: "%{INT:n}"}`).
		check(`{"sub":{"in":{"log":7}}}`, `{"sub":{"in":{"log":7},"n":"7"}}`)
	newRig(t, `{type: ParseJson, path: sub, field: .log, merge: true}`).check(`{"log":"{\"n\":1}"}`, `{"log":"{\"n\":1}","sub":{"n":1}}`)
}

func TestAListStaysUnlessAllOfItWasParsed(t *testing.T) {
	g := newRig(t, `{type: convert, field: a, to: int, destination: b, remove_source: true}`)
	g.check(`{"a":["1"]}`, `{"b":[1]}`)
	g.check(`{"a":["1","x"]}`, `{"a":["1","x"],"b":[1,"x"]}`)
}
