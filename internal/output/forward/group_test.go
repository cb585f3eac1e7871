package forward

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv/property"
)

const threeServers = "servers: [a:1, b:1, c:1]"

func TestSliceIsRubys(t *testing.T) {
	for _, c := range []struct{ slice, tag, want string }{
		{"0..-2", "foo.bar.host1", "foo.bar"}, {"0..-2", "foo.bar.host2", "foo.bar"}, {"0..-2", "foo", ""},
		{"0..0", "a.b.c", "a"}, {"1..1", "a.b.c", "b"}, {"-2..-1", "a.b.c", "b.c"}, {"1..9", "a.b.c", "b.c"},
		{"3..4", "a.b.c", ""}, {"-4..1", "a.b.c", ""}, {"2..1", "a.b.c", ""}, {"0..-9", "a.b.c", ""},
		{"0..-2", "a.b..", "a"}, {"0..2", ".a..b", ".a."}, {"0..-1", "", ""},
		{"-1..9", "a.b.c", "c"}, {"-3..9", "a.b.c", "a.b.c"}, {"0..-1", "a.b.c", "a.b.c"},
	} {
		var s Slice
		if err := s.UnmarshalText([]byte(c.slice)); err != nil || s.of(c.tag) != c.want {
			t.Errorf("%s of %q is %q (%v), want %q", c.slice, c.tag, s.of(c.tag), err, c.want)
		}
	}
}

func TestTagsWithOneSliceGoToOnePeer(t *testing.T) {
	all, servers := peers(t, 4)
	events := numbered(t, 0, 40, 1)
	for i := range events {
		events[i].Tag.Text = fmt.Sprint("foo.bar.host", i)
	}
	events[0].Tag = record.Tag{Text: "secondary.foo.bar.host0", Reemitted: true}
	start(t, "%s, hash_key_slice: 0..-2", servers).send(events)
	for _, receiver := range all {
		if count := receiver.Count(); count != 0 && (count != len(events) || !tagsAt(receiver)["secondary.foo.bar.host0"]) {
			t.Errorf("a peer has %d of the records", count)
		}
	}
	wantEachOnce(t, len(events), all...)
}

func TestExplainNamesTheKeyAndThePeer(t *testing.T) {
	event := tagged(t, "a.b", `{"k8s":{"ns":"shop"},"code":7}`)[0]
	for settings, want := range map[string]string{
		"servers: [agg:1]": `key "a.b", to peer agg:1`,
		"servers: [{name: one, host: AGG}], hash_key: k8s.ns": `key "shop", to peer one (agg:24224)`,
		"servers: ['[::1]:5'], hash_key: [code, no, k8s.ns]":  `key "7\x00\x00shop", to peer [::1]:5`,
		"discovery: {dns: 'agg.test:1'}":                      `key "a.b", to one of the peers in the addresses of agg.test:1`,
	} {
		if got := build(t, "%s", settings).Explain(event); got != want {
			t.Errorf("{%s}: got %s, want %s", settings, got, want)
		}
	}
}

// runsOf returns how many messages the groups would take.
func runsOf(events []output.Event, groups []group) (runs int) {
	for _, g := range groups {
		runs += len(slices.CompactFunc(slices.Clone(g.indexes), func(a, b int32) bool { return events[a].Tag == events[b].Tag }))
	}
	return runs
}

func divide(r *rig, events []output.Event) (groups []group) {
	list := r.peerList.Load()
	grouper := r.takeGrouper()
	defer r.releaseGrouper(grouper)
	for _, g := range grouper.group(events, nil, list, list.usable(nil)) {
		g.indexes = slices.Clone(g.indexes)
		groups = append(groups, g)
	}
	return groups
}

func TestInterleavedTagsAreGrouped(t *testing.T) {
	var bodies []string
	for n := range 800 {
		bodies = append(bodies, fmt.Sprintf(`{"pod":%d}`, n%40))
	}
	events := tagged(t, "", bodies...)
	for i := range events {
		events[i].Tag.Text = fmt.Sprint("ns", i%8)
	}
	for settings, most := range map[string]int{"": 8, "hash_key: pod": 8 * 3} {
		if got := runsOf(events, divide(build(t, "%s, %s", threeServers, settings), events)); got > most {
			t.Errorf("{%s}: %d messages, want %d at most", settings, got, most)
		}
	}
}

// The plain way is to ask Explain about each event, and to keep them in the order given.
func TestGroupingPlacesEachEventOnceAndKeepsEachKeysOrder(t *testing.T) {
	for _, settings := range []string{"", "hash_key_slice: 0..0", "hash_key: k", "hash_key: [k, m.k]", "hash_key: k, hash: bytesum"} {
		for _, keepOrder := range []bool{false, true} {
			r := build(t, "%s, %s", threeServers, settings)
			r.keepOrder = keepOrder
			property.Check(t, func(rt *rapid.T) {
				choices := rapid.SliceOfN(rapid.IntRange(0, 119), 1, 60).Draw(rt, "events")
				var bodies []string
				for _, c := range choices {
					bodies = append(bodies, fmt.Sprintf(`{"k":%d,"m":{"k":%d}}`, c%5, c%2))
				}
				events := tagged(t, "", bodies...)
				for i, c := range choices {
					events[i].Tag.Text = fmt.Sprintf("t%d.u%d", c/10%4, c/40)
				}

				latest, placed := map[string]int32{}, map[int32]bool{}
				for _, s := range divide(r, events) {
					for _, index := range s.indexes {
						where := r.Explain(events[index])
						if before, seen := latest[where]; seen && before >= index || !strings.HasSuffix(where, s.peer.name) {
							rt.Fatalf("event %d, with %s, is misplaced in %v", index, where, s)
						}
						latest[where], placed[index] = index, true
					}
					firstRun := slices.IndexFunc(s.indexes, func(i int32) bool { return events[i].Tag != events[s.indexes[0]].Tag })
					if firstRun < 0 {
						firstRun = len(s.indexes)
					}
					if s.runs != runsOf(events, []group{s}) || s.firstRun != firstRun {
						rt.Fatalf("the runs of %v are miscounted", s)
					}
					if keepOrder && !slices.IsSorted(s.indexes) {
						rt.Fatalf("%v is out of order", s)
					}
				}
				if len(placed) != len(events) {
					rt.Fatalf("%d of %d events were placed", len(placed), len(events))
				}
			})
		}
	}
}

func TestHashKeyTakesEverySpellingOfAPath(t *testing.T) {
	chunkTag := "kube.var.log.containers.web-1_shop_nginx-" + strings.Repeat("a", 64) + ".log"
	records := recordtest.Tagged(t, chunkTag, `{"kubernetes":{"namespace_name":"shop"}}`, `{"log":"no metadata"}`)
	for _, path := range []string{
		"kubernetes.namespace_name", "$kubernetes['namespace_name']", "$.kubernetes.namespace_name",
		"[kubernetes][namespace_name]", "$TAG[1]", "$TAG[-2]",
	} {
		r := build(t, "%s, hash_key: [%q]", threeServers, path)
		for _, event := range eventsOf("tenant.shop.web", records) {
			if got := r.Explain(event); !strings.HasPrefix(got, `key "shop", `) {
				t.Errorf("%s: got %s", path, got)
			}
		}
	}
}

func TestTheTagAsHashKeyIsTheDefaultKey(t *testing.T) {
	event := tagged(t, "", `{}`)[0]
	event.Tag = record.Tag{Text: "secondary.a.b", Reemitted: true}
	got := build(t, "%s, hash_key: $TAG", threeServers).Explain(event)
	if want := build(t, "%s", threeServers).Explain(event); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
