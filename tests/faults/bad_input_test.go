package faults

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

func TestChunkCutAtEveryByte(t *testing.T) {
	g := startGauntlet(t)
	g.textSize = 10
	entries := [][]byte{
		g.entry(0),
		forwardtest.Pack([]any{epoch.Unix(), object{"n": 1, "all": []any{nil, true, -1 << 40, 0.5, []byte{0xff}, object{"json": "{}"}}}}),
		g.entry(2),
	}
	chunk := bytes.Join(entries, nil)
	for size := range len(chunk) {
		must(t, g.agent.Send(fmt.Sprint("cut.", size), chunk[:size]))
	}
	agent.Expect(t, g.metricsAddr, map[string]int{
		"sluice_flush_duration_seconds result=ok": len(chunk),
		"sluice_records_broken_total":             len(chunk) - len(entries),
	})
	g.awaitDelivery()

	for place, byTag := range g.holdings() {
		for size := range len(chunk) {
			want := holding{broken: chunk[:size]}
			for n := 0; bytes.HasPrefix(want.broken, entries[n]); n++ {
				want = holding{append(want.numbers, int64(n)), want.broken[len(entries[n]):]}
			}
			if got := byTag[fmt.Sprint("cut.", size)]; !slices.Equal(got.numbers, want.numbers) || !bytes.Equal(got.broken, want.broken) {
				t.Fatalf("%s, cut after %d bytes: got %x, want %x", place, size, got, want)
			}
		}
	}
	if lines := len(g.pluginLines("[ warn]")) + len(g.pluginLines("[error]")); lines < 2 || lines > 4 {
		t.Errorf("the damage was logged %d times, want once and then summarised", lines)
	}
	g.finish(fmt.Sprint(len(chunk), " cuts, every byte accounted for"))
}

func TestLengthsThatClaimGigabytes(t *testing.T) {
	g := startGauntlet(t)
	damage := map[string][]byte{}
	for kind, header := range map[string]string{"string": "\xdb", "binary": "\xc6", "extension": "\xc9", "array": "\xdd", "map": "\xdf"} {
		for _, size := range []string{"\x7f\xff\xff\xff", "\x80\x00\x00\x00", "\xff\xff\xff\xff"} {
			for position, before := range map[string][]byte{
				"entry": nil, "time": {0x92}, "metadata": {0x92, 0x92, 0x01},
				"body": {0x92, 0x01}, "key": entryWith("\x81"), "value": entryWith("\x81\xa1k"),
			} {
				tag := fmt.Sprintf("%s.%x.%s", kind, size, position)
				damage[tag] = slices.Concat(before, []byte(header+size+"and a little more"))
				g.flush(tag, g.entry(7), damage[tag])
			}
		}
	}
	for place, byTag := range g.holdings() {
		for tag, want := range damage {
			if got := byTag[tag]; !slices.Equal(got.numbers, []int64{7}) || !bytes.Equal(got.broken, want) {
				t.Errorf("%s, %s: got %x, want record 7 and %x", place, tag, got, want)
			}
		}
	}
	g.finish(fmt.Sprint(len(damage), " chunks"))
}

func TestDeepNesting(t *testing.T) {
	g := startGauntlet(t)
	const levels = 100_000
	arrays, maps := "\x81\xa1k"+strings.Repeat("\x91", levels)+"\xc0", strings.Repeat("\x81\xa1k", levels)+"\xc0"
	g.flush("arrays", g.entry(0), entryWith(arrays), g.entry(2))
	g.flush("maps", g.entry(0), entryWith(maps), g.entry(2))
	g.flush("metadata", g.entry(0), []byte("\x92\x92\x01"+maps+"\x80"), g.entry(2))
	text := strings.Repeat("[", levels) + strings.Repeat("]", levels)
	g.flush("json", forwardtest.Encode(forwardtest.Record{Time: epoch, Body: object{"n": 1, "json": text}}))
	nested := func(levels int) string { return "\x82\xa1n\x01\xa1k" + strings.Repeat("\x81\xa1k", levels-1) + "\xc0" }
	// sluice reads 230 levels, but they would cost MongoDB its insert and a Fluent Bit peer its chunk.
	g.flush("middling", g.entry(0), entryWith(nested(230)), g.entry(2))
	g.flush("shallow", g.entry(0), entryWith(nested(31)), g.entry(2))

	for place, byTag := range g.holdings() {
		for tag, bad := range map[string]string{"arrays": arrays, "maps": maps, "metadata": maps, "middling": nested(230)} {
			g.expectBetweenNeighbours(place+", "+tag, byTag[tag], []byte(bad))
		}
		if got := byTag["shallow"]; !slices.Equal(got.numbers, []int64{0, 1, 2}) {
			t.Errorf("%s has records %v of the chunk at the default max_depth, want all three", place, got.numbers)
		}
	}
	if !slices.ContainsFunc(g.peer.Records(), func(r forwardtest.Record) bool { return r.Body["json"] == text }) {
		t.Error("parse_json did not leave the deeply nested text as it was")
	}
	g.finish("100,000 levels in arrays, maps, metadata and JSON")
}

func manyKeys(count int) []byte {
	body := binary.BigEndian.AppendUint32([]byte("\xdf"), uint32(count))
	for i := range count {
		body = fmt.Appendf(body, "\xabkey-%07d\xa5value", i)
	}
	return body
}

func TestHugeRecords(t *testing.T) {
	g := startGauntlet(t)
	bodies := map[string][]byte{
		"long": forwardtest.Pack(object{"n": 1, "log": strings.Repeat("fifty megabytes\n", 50*mebibyte/16)}),
		"wide": manyKeys(1_000_000),
	}
	for tag, body := range bodies {
		g.flush(tag, g.entry(0), entryWith(string(body)), g.entry(2))
	}
	for place, byTag := range g.holdings() {
		for tag, body := range bodies {
			g.expectBetweenNeighbours(place+", "+tag, byTag[tag], body)
		}
	}
	for _, message := range g.peer.Messages() {
		if len(message.Entries) > 4*mebibyte {
			t.Errorf("a message of %d bytes is past max_message_size", len(message.Entries))
		}
	}
	g.finish("a 50 MiB record and one of a million keys, in parts that join up")
}

func TestHostileConfiguration(t *testing.T) {
	s := newScenario(t)
	bomb := "processors:\n  - {type: modify, remove: &l0 [a, a, a, a, a, a, a, a, a, a]}\n"
	for level := 1; level < 12; level++ {
		bomb += fmt.Sprintf("  - {type: modify, remove: &l%d [%s]}\n", level, strings.Repeat(fmt.Sprintf("*l%d, ", level-1), 10))
	}
	for cause, content := range map[string]string{
		"alias": bomb,
		"4 MiB": strings.Repeat("# padding\n", mebibyte/2),
		"depth": "routes: " + strings.Repeat("[", 100_000),
	} {
		s.agent = built.New(s, s.host, built.FaultPlugin, agent.Pipeline(s.pipeline(content, fileOutput("copy"))))
		began := time.Now()
		must(s, s.agent.Launch())
		s.limit(unix.RLIMIT_DATA, memoryCap)
		s.await("the refusal", func() bool { return !s.agent.Running() })
		if len(s.pluginLines("[error]", "pipeline.yaml", cause)) == 0 || s.agent.ExitCode() <= 0 || len(s.agent.Log()) > 64<<10 {
			t.Errorf("%s: exit status %d after %v, and a log of %d bytes:\n%.2000s", cause, s.agent.ExitCode(), time.Since(began), len(s.agent.Log()), s.agent.Log())
		}
	}
}
