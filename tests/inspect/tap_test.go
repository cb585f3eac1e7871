package inspect

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/tests/agent"
)

const tenants = `
throttle: {quotas: [{name: muted, match_by: {kubernetes.namespace_name: noisy}, group_by: kubernetes.namespace_name, bucket_size: 0, duration: 1d}]}
processors:
  - {type: modify, set: {top: true}}
  - {type: drop, if: 'log == "debug"'}
routes:
  - {name: shop, match: {namespaces: shop}, processors: [{type: modify, remove: [kubernetes, top]}], outputs: [main]}
  - {name: audit, match: {if: 'log startsWith "audit"'}, processors: [{type: drop, if: 'log == "audit me not"'}], outputs: [other]}
default_route: drop
outputs:
  - {name: main, type: file, path: main.jsonl}
  - {name: other, type: file, path: other.jsonl}
`

func TestTapShowsEachRecordOnceWithItsFate(t *testing.T) {
	g := startAgent(t, stored(tenants))
	all := g.startTap(from("shop", "x"))
	dropped := g.startTap(from("shop", "debug"), "--dropped")
	route := g.startTap(from("shop", "audit"), "--route", "audit")
	output := g.startTap(from("shop", "audit"), "--output", "other")
	chosen := g.startTap(from("lost", "x"), "--if", `kubernetes.namespace_name == "lost" && top`)
	g.send("app", 1, from("shop", "plain"), from("shop", "audit"), from("shop", "audit me not"), from("shop", "debug"), from("noisy", "loud"), from("lost", "stray"))
	const (
		plain  = "plain queued [shop] [main] []"
		twice  = "audit queued [shop audit] [main other] []"
		partly = "audit me not queued [shop audit] [main] [{processor audit routes.audit.processors[0]}]"
		debug  = "debug dropped [] [] [{processor  processors[1]}]"
		loud   = "loud dropped [] [] [{quota  }]"
		stray  = "stray dropped [] [] [{default_route  }]"
	)
	all.expect(plain, twice, partly, debug, loud, stray)
	dropped.expect(partly, debug, loud, stray)
	route.expect(twice, partly)
	output.expect(twice)
	chosen.expect(stray)
	if first := all.lines()[0]; first.Record["top"] != true || first.Record["kubernetes"] == nil || first.Namespace != "shop" {
		t.Errorf("the record is not as the top level left it: %+v", first)
	}
	g.expectFailure(`did you mean "shop"`, "tap", "--route", "shpo")
	g.expectFailure("--if", "tap", "--if", "a ==")
}

func TestTapStopsAfterSomeRecords(t *testing.T) {
	g := startAgent(t, stored(tenants))
	tap := g.startTap(from("shop", "x"), "-n", "30")
	g.send("app", 100, from("shop", "plain"))
	testenv.Eventually(t, "the tap to end", tap.hasEnded)
	if lines := strings.Count(tap.text(), "\n"); lines != 30 || tap.process.ExitCode() != 0 {
		t.Errorf("%d lines, and the status %d", lines, tap.process.ExitCode())
	}
}

func TestTapShowsNothingThatRedactWouldRemove(t *testing.T) {
	g := startAgent(t, stored(`
throttle: {quotas: [{name: muted, match_by: {kubernetes.namespace_name: noisy}, bucket_size: 0, duration: 1d}]}
processors:
  - {type: drop, if: 'kubernetes.namespace_name == "early"'}
  - {type: redact, kinds: [email]}
routes:
  - name: shop
    match: {namespaces: shop}
    processors: [{type: modify, rename: {pw: password}}, {type: decode_url, field: query}, {type: redact}]
default_route: drop
outputs: [{type: file, path: out.jsonl}]`))
	probe := from("shop", "probe")
	masked, raw := g.startTap(probe), g.startTap(probe, "--raw")
	guessing := g.startTap(probe, "--if", `log in ["probe", "last"] || log contains "hunter" || pw == "hunter3"`)
	for _, namespace := range []string{"shop", "noisy", "early", "lost"} {
		secret := from(namespace, "ann@example.com password=hunter2")
		secret["pw"], secret["query"] = "hunter3", "t%6fken%3dhunter%34"
		g.send("app", 1, secret)
	}
	g.send("app", 1, from("shop", "last"))
	guessing.expect("last queued [shop] [default] []")
	testenv.Eventually(t, "the records", func() bool { return len(masked.lines()) == 5 && len(raw.lines()) == 5 })
	if text := masked.text(); strings.Contains(text, "hunter") || strings.Contains(text, "ann@") {
		t.Errorf("a secret is shown:\n%s", text)
	}
	if text := raw.text(); strings.Count(text, "hunter") != 12 {
		t.Errorf("--raw masks:\n%s", text)
	}
}

func TestTapFollowsChangesAndReloadsAndEndsWithTheAgent(t *testing.T) {
	g := startAgent(t, stored(tenants))
	tap := g.startTap(from("shop", "x"))
	g.edit(strings.Replace(tenants, "namespaces: shop}", "namespaces: [shop, lost]}", 1), "applied the changed")
	g.send("app", 1, from("lost", "found"))
	tap.expect("found queued [shop] [main] []")
	agent.Must(t, g.agent.Reload())
	tap.awaitProbe(from("shop", "x"))
	agent.Must(t, g.agent.Stop())
	testenv.Eventually(t, "the tap to end", tap.hasEnded)
	if log := tap.process.Log(); !strings.Contains(log, "is reloading") || !strings.Contains(log, "has stopped") {
		t.Errorf("it said %q", log)
	}
}

func TestATapThatIsNotReadSkipsAndSaysHowMany(t *testing.T) {
	g := startAgent(t, stored(tenants))
	tap := g.startTap(from("shop", "x"))
	time.Sleep(time.Second) // so that no probe is among the skipped
	tap.freeze()
	const chunks, each = 20, 100
	for range chunks {
		g.send("app", each, from("shop", strings.Repeat("x", 8<<10)))
	}
	testenv.Eventually(t, "delivery while the tap is stuck", func() bool { return g.statuses()[0].Outputs[0].Records >= chunks*each })
	tap.thaw()
	skipped := 0
	testenv.Eventually(t, "each record to be shown or said to be skipped", func() bool {
		skipped = 0
		for _, match := range regexp.MustCompile(`skipped (\d+)`).FindAllStringSubmatch(tap.process.Log(), -1) {
			n, _ := strconv.Atoi(match[1])
			skipped += n
		}
		return skipped+strings.Count(tap.text(), `"tag":"app"`) == chunks*each
	})
	if skipped == 0 {
		t.Error("nothing was skipped")
	}
}

func TestRecordsCannotDriveTheTerminal(t *testing.T) {
	g := startAgent(t, stored("throttle: {default: {group_by: log, bucket_size: 0, duration: 1d}}\noutputs: [{type: file, path: out.jsonl}]"))
	tap := g.startTap(from("shop", "x"))
	const text = "\x1b[2J\u009b1m\u202e\x7f\r\t\a\U000e0001é"
	g.send("app", 1, from(text, text))
	tap.expect(text + " dropped [] [] [{quota  }]")
	for _, shown := range []string{tap.text(), g.run("top", "--once"), g.run("top", "--json")} {
		if strings.ContainsAny(shown, "\x1b\u009b\u202e\x7f\r\t\a\U000e0001") || !strings.Contains(shown, "é") {
			t.Errorf("it printed %q", shown)
		}
	}
}
