package grok

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
)

func TestCorrectedDefinitions(t *testing.T) {
	const request = ` [03/Mar/2025:09:15:02 -0700] "GET / HTTP/1.1" 200 5`
	for _, c := range []struct{ pattern, text, want string }{
		{`%{IP:ip}:%{NUMBER:port}`, "::ffff:192.0.2.1:35606", `ip="::ffff:192.0.2.1" port="35606"`},
		{`%{IP:ip}:%{NUMBER:port}`, "::ffff:192.0.2.1", "no match"},
		{`%{IP:ip}\.%{INT:port}`, "2001:db8::1.443", `ip="2001:db8::1" port="443"`},
		{`%{IP:ip} %{WORD:verb}`, "fe80::1%eth0 GET /a b c", `ip="fe80::1%eth0" verb="GET"`},
		{`%{IP:ip}`, "std::vector and Base::add at 10.0.0.1", `ip="10.0.0.1"`},
		{`%{IPORHOST:h}`, "10.0.0.1.nip.example", `h="10.0.0.1.nip.example"`},
		{`%{IPORHOST:h}`, "10.0.0.1-10.0.0.9", `h="10.0.0.1"`},
		{`%{HOSTPORT:h}`, "my_host:0", `h="my_host:0"`},
		{`%{SYSLOGPROG}:`, "kernel[0]:", `="kernel"`},
		{`%{SYSLOGBASE}`, "Mar  4 05:06:07 my_host cron[1]:", `="my_host"`},
		{`%{SYSLOG5424LINE}`, `<13>1 - my_host app w1 - [a b="c\] d"][e] text`, `="[a b=\"c\\] d\"][e]"`},
		{`%{SYSLOG5424LINE}`, `<13>1 - host app - - -`, `="app"`},
		{`%{COMMONAPACHELOG}`, "192.0.2.1 - 1ann@example.com" + request, `="1ann@example.com"`},
		{`%{COMMONAPACHELOG}`, `192.0.2.1 - ""` + request, `="GET"`},
		{`%{COMMONAPACHELOG}`, `my_host - CORP\ann` + request, `="CORP\\ann"`},
		{`%{COMBINEDAPACHELOG}`, `::1 - -` + request + ` "-" "a \"b\" c"`, `="a \\\"b\\\" c"`},
		{`%{HTTPD_ERRORLOG}`, "[Mon Mar 03 09:15:02.1 2025] [core:error] [pid 7] [client 192.0.2.1:0] AH1: x", `="192.0.2.1"`},
		{`%{EMAILADDRESS:e}`, "<1@example.com>", `e="1@example.com"`},
		{`%{TZ:z}`, "CEST", `z="CEST"`},
		{`%{TZ:z}`, "TEST at 10:00 AEDT", `z="AEDT"`},
		{`%{LOGLEVEL:l}`, "server informational", `l="informational"`},
		{`%{NUMBER:n:float} %{NUMBER:m:int} %{NUMBER:e}`, "1.5e-1 2e3 3errors", `n=0.15 m=2000 e="3"`},
		{`%{MONTHNUM:m} .*:%{SECOND:s}`, "12 23:59:60", `m="12" s="60"`},
		{`%{MONTHNUM:m}`, "12", `m="12"`},
		{`%{MONTH:m}`, "Mr Ma, 1 Sept", `m="Sept"`},
		{`%{TIME:t}`, "125:00:00", "no match"},
		{`%{DATE:d}`, "2024-03-01", `d="2024-03-01"`},
		{`%{DATE_US:d}`, "13/02/2024", "no match"},
		{`%{TIMESTAMP_ISO8601:t}`, "2024-03-01 10:00:00+02 LOG", `t="2024-03-01 10:00:00+02"`},
		{`%{URI:u}`, "http://shop:80/café?q=é from ann@example.com", `u="http://shop:80/café?q=é"`},
		{`%{WINPATH:p}`, `"C:\Program Files\a.exe" -x`, `p="C:\\Program Files\\a.exe"`},
		{`%{JAVASTACKTRACEPART}`, "\tat java.base/java.lang.Thread.run(Thread.java:833)", `="java.lang.Thread"`},
	} {
		for _, ecs := range []bool{false, true} {
			got := strings.Join(describe(mustCompile(t, NewLibrary(ecs), c.pattern), c.text), " ")
			if !strings.Contains(got, c.want) {
				t.Errorf("%s on %q, ecs %t:\n got %s\nwant %s in it", c.pattern, c.text, ecs, got, c.want)
			}
		}
	}
}

func TestIPTakesEveryAddressWhole(t *testing.T) {
	pattern := mustCompile(t, NewLibrary(false), `%{IP:ip}`)
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		var raw [16]byte
		for i := 0; i < len(raw); i += 2 {
			if random.IntN(2) == 0 {
				raw[i], raw[i+1] = byte(random.IntN(2)*random.IntN(256)), byte(random.IntN(256))
			}
		}
		six, four := netip.AddrFrom16(raw), netip.AddrFrom4([4]byte(raw[:4])).String()
		for _, text := range []string{six.String(), six.StringExpanded(), six.String() + "%br-1", four, "64:ff9b::" + four, "0:0:0:0:0:ffff:" + four} {
			if got := describe(pattern, "from "+text+", once"); got[0] != `ip="`+text+`"` {
				t.Fatalf("%s gave %s", text, got)
			}
		}
	}
}

func TestEveryBuiltInMatchesASample(t *testing.T) {
	samples := lines(t, "testdata/samples.log")
	for _, ecs := range []bool{false, true} {
		library := NewLibrary(ecs)
		for _, name := range library.Names() {
			pattern, matched := mustCompile(t, library, "%{"+name+":whole}"), false
			for _, sample := range samples {
				matched = matched || strings.HasPrefix(describe(pattern, sample)[0], "whole=")
			}
			if !matched {
				t.Errorf("%s matches no sample, ecs %t", name, ecs)
			}
		}
	}
}
