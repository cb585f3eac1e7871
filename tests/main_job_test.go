package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/internal/testenv/mongotest"
	"sluice/tests/agent"
)

// accessLog returns lines of many lengths in Apache's combined format. Every hundredth repeats the one before it.
func accessLog(count int) (lines []string) {
	for n := range count {
		if n%100 == 99 {
			lines = append(lines, lines[n-1])
			continue
		}
		at := noon.Add(time.Duration(n) * time.Second).Format("02/Jan/2006:15:04:05 -0700")
		lines = append(lines, fmt.Sprintf(`192.0.2.%d - - [%s] "GET /%s?q=caf\xc3\xa9 HTTP/1.1" %d %d "-" "curl/8.%d"`,
			n%256, at, strings.Repeat("docs/", n%90), 200+n%5*100, n, n%7))
	}
	return lines
}

func TestAccessLogArrivesExactlyOnce(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		path, lines := filepath.Join(t.TempDir(), "access.log"), accessLog(8000)
		must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
		mongo, left, right := mongotest.Start(t), startPeer(t, host), startPeer(t, host)
		running := start(t, host, agent.Config{
			Sections: "[INPUT]\n    Name tail\n    Tag web.access\n    Read_From_Head On\n    Path " + path + "\n",
			Outputs: [][]string{{
				"Workers 2",
				fmt.Sprintf(`Output.1 {name: peers, type: forward, servers: ["%s", "%s"], hash_key: [log]}`, left.Addr, right.Addr),
				fmt.Sprintf(`Output.2 {name: archive, type: mongo, connection_string: "%s", collection: "$TAG[1]"}`, mongo.URI("logs")),
			}},
		})
		if host == agent.StandIn {
			for batch := range slices.Chunk(lines, 500) {
				send(t, running, "web.access", each(batch, func(line string) record { return record{Time: noon, Body: object{"log": line}} })...)
			}
		}
		awaitDocuments(t, mongo, "access", len(lines))
		finish(t, running, len(lines), left, right)

		stored := each(documents(t, mongo, "access"), func(d document) string { return d.Log.StringValue() })
		expectSame(t, "lines in MongoDB", stored, lines)
		logOf := func(r record) string { return r.Body["log"].(string) }
		atLeft, atRight := each(left.Records(), logOf), each(right.Records(), logOf)
		expectSame(t, "lines at the peers", slices.Concat(atLeft, atRight), lines)
		if len(atLeft) < 3600 || len(atRight) < 3600 {
			t.Errorf("the peers have %d and %d lines, want about half each", len(atLeft), len(atRight))
		}
		slices.Sort(atLeft)
		for _, line := range atRight {
			if _, found := slices.BinarySearch(atLeft, line); found {
				t.Errorf("equal keys went to both peers: %s", line)
			}
		}
	})
}

// podsOfEveryKind returns a numbered record for each pairing of a namespace with a set of labels.
func podsOfEveryKind() (records []record) {
	for _, namespace := range []string{"core", "core-2", "annotations-parser", "annotations-exclude", "default"} {
		for _, labels := range []object{
			nil,
			{"app": "fluent-bit"},
			{"app": object{"kubernetes": object{"io/name": "fluent-bit"}}},
			{"app.kubernetes.io/name": "fluent-bit-2"},
			{"app": "web", "app.kubernetes.io/name": "fluent-bit"},
		} {
			pod := object{"namespace_name": namespace, "pod_name": "web-0", "annotations": object{"fluentbit.io/parser": "json"}}
			if labels != nil {
				pod["labels"] = labels
			}
			records = append(records, record{Time: noon, Body: object{"n": len(records), "log": "started", "kubernetes": pod}})
		}
	}
	return records
}

func TestKubernetesRecordsTakeTheirRoutes(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		records := podsOfEveryKind()
		want := map[string][]int{}
		for n := range records {
			for _, route := range routesCalledFor(records[n]) {
				want[route] = append(want[route], n)
			}
		}
		counts := map[string]int{"labelled": 5, "core": 5, "labelled-outside-core": 4, "annotated": 10, "rest": 8}
		total := 0
		for route, count := range counts {
			total += count
			if len(want[route]) != count {
				t.Fatalf("the data has %d records for route %s, want %d", len(want[route]), route, count)
			}
		}

		receiver := startPeer(t, host)
		running := start(t, host, agent.Pipeline(`
routes:
  - {name: labelled, tag: labelled, match: [{labels: {app.kubernetes.io/name: fluent-bit}}], outputs: [peer]}
  - {name: core, tag: core, match: [{namespaces: [core]}], outputs: [peer]}
  - name: labelled-outside-core
    tag: labelled-outside-core
    match:
      - {namespaces: [core], negate: true}
      - {labels: {app.kubernetes.io/name: fluent-bit}}
    outputs: [peer]
  - {name: annotated, tag: annotated, match: [{namespaces: [annotations-parser, annotations-exclude]}], outputs: [peer]}
default_route: {outputs: [peer]}
default_tag: rest
outputs:
  - {name: peer, type: forward, servers: ["`+receiver.Addr+`"]}
`))
		send(t, running, "kube.var.log", records...)
		finish(t, running, total, receiver)

		got := map[string][]int{}
		for _, r := range receiver.Records() {
			n := int(r.Body["n"].(int64))
			got[r.Tag] = append(got[r.Tag], n)
			if !bytes.Equal(r.RawBody, forwardtest.Pack(records[n].Body)) {
				t.Errorf("record %d did not leave as the bytes that came in: %v", n, r.Body)
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("records by route:\n got %v\nwant %v", got, want)
		}
	})
}

func routesCalledFor(r record) (routes []string) {
	namespace := namespaceOf(r)
	labels, _ := r.Body["kubernetes"].(object)["labels"].(object)
	labelled := labels["app.kubernetes.io/name"] == "fluent-bit"
	for route, takes := range map[string]bool{
		"labelled":              labelled,
		"core":                  namespace == "core",
		"labelled-outside-core": labelled && namespace != "core",
		"annotated":             namespace == "annotations-parser" || namespace == "annotations-exclude",
	} {
		if takes {
			routes = append(routes, route)
		}
	}
	if routes == nil {
		return []string{"rest"}
	}
	return routes
}

func TestRouteThrottleProcessDeliver(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		mongo, receiver, metrics := mongotest.Start(t), startPeer(t, host), testenv.FreeAddr(t)
		running := start(t, host, agent.Pipeline(fmt.Sprintf(`
metrics_listen: %s
throttle:
  default: {group_by: [kubernetes.namespace_name], bucket_size: 30, duration: %s, action: drop}
routes:
  - name: parsed
    match: [{namespaces: [shop]}]
    processors: [{type: parse_json, field: log}]
    outputs: [archive, copy]
  - {name: raw, match: [{namespaces: [shop, blog]}], outputs: [peer]}
default_route: drop
outputs:
  - {name: peer, type: forward, servers: ["%s"]}
  - {name: archive, type: mongo, connection_string: "%s", collection: "web-%%Y%%m%%d"}
  - {name: copy, type: file, path: copy.jsonl}
`, metrics, oneWindow, receiver.Addr, mongo.URI("logs"))))
		sent := slices.Concat(podLogs("shop", 0, 100), podLogs("blog", 100, 10), podLogs("other", 110, 5))
		send(t, running, "kube.app", sent...)

		// 115 in = 70 over quota + 5 on no route + 40 on the route raw, of which 30 also on parsed.
		agent.Expect(t, metrics, map[string]int{
			"sluice_records_in_total":                              115,
			"sluice_quota_records_total result=passed":             45,
			"sluice_quota_records_total result=dropped":            70,
			"sluice_records_dropped_total reason=quota":            70,
			"sluice_records_dropped_total reason=default_route":    5,
			"sluice_route_records_total route=raw":                 40,
			"sluice_route_records_total route=parsed":              30,
			"sluice_output_records_total":                          100,
			"sluice_output_delivered_records_total output=peer":    40,
			"sluice_output_delivered_records_total output=archive": 30,
			"sluice_output_delivered_records_total output=copy":    30,
			"sluice_output_pending_records":                        0,
			"sluice_held_bytes":                                    0,
		})
		finish(t, running, 40, receiver)

		forwarded := receiver.Records()
		if got, want := numbers(forwarded), slices.Concat(span(0, 30), span(100, 10)); !slices.Equal(got, want) {
			t.Fatalf("the peer has records %v, want %v", got, want)
		}
		for _, got := range forwarded {
			// The other route's parse_json must not show here.
			if want := sent[got.Body["n"].(int64)]; got.Tag != "kube.app" || !got.Time.Equal(want.Time) || !reflect.DeepEqual(got.Body, want.Body) {
				t.Errorf("the peer has %v %v %v, want %v %v", got.Tag, got.Time, got.Body, want.Time, want.Body)
			}
		}

		stored := documents(t, mongo, "web-20240517")
		expectSame(t, "documents", each(stored, func(d document) int { return d.N }), span(0, 30))
		for _, d := range stored {
			status := d.Log.Document().Lookup("status").AsInt64()
			if status != int64(200+d.N) || !d.Time.Equal(sent[d.N].Time.Truncate(time.Millisecond)) {
				t.Errorf("document %d has log %v and time %v", d.N, d.Log, d.Time)
			}
		}

		lines, err := agent.ReadLines(running.Path("copy.jsonl"))
		must(t, err)
		if len(lines) != 30 {
			t.Fatalf("the file has %d lines, want 30", len(lines))
		}
		for n, line := range lines {
			want := object{"status": json.Number(fmt.Sprint(200 + n))}
			if line.Tag != "kube.app" || !line.Time.Equal(sent[n].Time) || !reflect.DeepEqual(line.Record["log"], want) {
				t.Errorf("line %d is %+v", n, line)
			}
		}
	})
}
