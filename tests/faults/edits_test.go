package faults

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func TestEditsUnderLoad(t *testing.T) {
	s := newScenario(t)
	steady, changing, passing, mongo := s.newPeers(1), s.newPeers(2), s.newPeers(1), s.startDatabase()
	for _, p := range []*peers{steady, changing, passing} {
		s.bringUp(p)
	}
	// Each version has other routes, steps and quotas, and another address for one output. Every third has
	// a further output. A record that met parts of two versions would keep a mark, or lack one.
	version := func(n int) string {
		one := &peers{addrs: changing.addrs[n%2 : n%2+1]}
		outputs := []string{steady.output("steady", ""), mongo.output("archive", ""), one.output("changing", "")}
		names := "steady, archive, changing"
		if n%3 == 0 {
			outputs, names = append(outputs, passing.output(fmt.Sprint("passing-", n), "")), fmt.Sprint(names, ", passing-", n)
		}
		return s.pipeline(fmt.Sprintf(`throttle: {default: {bucket_size: %d, duration: 1d}}
processors: [{type: modify, set: {mark%[2]d: true}}]
routes: [{name: route-%[2]d, match: {if: "mark%[2]d == true"}, processors: [{type: modify, remove: mark%[2]d}], outputs: [%s]}]
default_route: drop`, 100_000_000+n, n, names), outputs...)
	}
	s.start(untuned(version(0)))
	var slowest time.Duration
	edit := func(text, answer string) {
		before, written := s.agent.Logged(answer), time.Now()
		must(s, os.WriteFile(s.agent.Path("next.yaml"), []byte(text), 0o600))
		must(s, os.Rename(s.agent.Path("next.yaml"), s.agent.Path("pipeline.yaml")))
		s.await("an answer to the edit", func() bool { return s.agent.Logged(answer) > before })
		slowest = max(slowest, time.Since(written).Round(10*time.Millisecond))
	}
	edits, invalid := length(8, 200), 0
	run := func(from, to int) {
		stop := s.load(20 * time.Millisecond)
		for n := from; n < to; n++ {
			if n%20 == 5 {
				mongo.Kill()
			}
			if n%4 == 2 {
				invalid++
				edit(version(n)+"  - {name: x, type: nothing}\n", "is not applied")
			} else {
				edit(version(n), "applied the changed configuration")
			}
			if n%20 == 8 {
				mongo.Restart()
			}
		}
		stop()
		s.drain(steady, changing, mongo)
		s.awaitRest()
	}
	run(1, 5)
	before := s.footprint()
	connections, _ := steady.receivers[0].Connections()
	run(5, edits+1)
	change := s.expectFlat(before, 6)
	if now, _ := steady.receivers[0].Connections(); now > connections+2 {
		s.Errorf("the output that never changed opened %d more connections", now-connections)
	}
	if series := len(s.metrics()["sluice_route_records_total"].GetMetric()); series != 1 {
		s.Errorf("%d routes have series", series)
	}
	must(s, s.agent.Stop())
	if v := passing.verdict(); v.repeated+v.altered > 0 || s.agent.Logged("no output owns") > 0 {
		s.Errorf("the outputs that came and went: %+v", v)
	}
	s.judge("unchanged peer", steady, exactlyOnce, fmt.Sprintf("%d edits, %d invalid; the slowest answer took %v", edits, invalid, slowest))
	s.judge("changing peer", changing, exactlyOnce, change)
	s.judge("MongoDB", mongo, exactlyOnce, "down through some edits")
}
