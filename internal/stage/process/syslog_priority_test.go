package process

import "testing"

func TestSyslogPriority(t *testing.T) {
	const notice = `{"facility":"local4","severity":"notice"}`
	for settings, cases := range map[string][][2]string{
		"": {
			{`165`, notice}, {`"165"`, notice}, {`0`, `{"facility":"kernel","severity":"emergency"}`},
			{`86`, `{"facility":"security/authorization","severity":"informational"}`}, {`191`, `{"facility":"local7","severity":"debug"}`},
			{`192`}, {`-1`}, {`1.5`}, {`"high"`}, {`""`}, {`true`},
		},
		"resolve: false": {{`165`, `{"facility":20,"severity":5}`}, {`192`}},
		"facilities: [kern, user], severities: 'EMERG, ALERT'": {{`9`, `{"facility":"user","severity":"ALERT"}`}, {`165`, notice}},
	} {
		t.Run(settings, func(t *testing.T) { checkValues(t, "type: syslog_priority, "+settings, cases...) })
	}
	checkLoadError(t, `{type: syslog_priority, field: v, severities: [a, b, c, d, e, f, g, h, i]}`, "has 9 names")
}

func BenchmarkSyslogPriority(b *testing.B) {
	benchmark(b, `{type: syslog_priority, field: priority}`, benchmarkBody)
}
