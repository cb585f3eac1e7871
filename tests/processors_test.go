package tests

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/stage/process/geoip/geoiptest"
	"sluice/internal/testenv/dnstest"
	"sluice/internal/testenv/forwardtest"
	"sluice/internal/testenv/mongotest"
	"sluice/tests/agent"
)

const everyProcessor = `
processors:
  - {type: drop, if: n < 0}
  - {type: grok, field: log, pattern: "%%{COMBINEDAPACHELOG}"}
  - {type: convert, fields: [response, bytes], to: int}
  - {type: decode_url, field: request}
  - {type: geoip2, field: clientip, destination: geo, database: %q, types: [country, city]}
  - {type: name_resolver, field: peer, resolver: %q, timeout: 30s}
  - {type: user_agent, field: agent}
  - {type: date_parser, field: timestamp, pattern: "dd/MMM/yyyy:HH:mm:ss Z", destination: "@timestamp"}
  - {type: date_parser, field: seen, time_zone: Europe/Berlin}
  - {type: parse_json, field: json, merge: true}
  - {type: syslog_priority, field: pri}
  - {type: var_extractor, field: pairs}
  - {type: modify, set: {env: prod}, rename: {verb: method}, remove: [log, json, ident, auth, "*version", referrer, timestamp]}
outputs:
  - {name: peer, type: forward, servers: [%q]}
  - {name: archive, type: mongo, connection_string: %q, collection: all}
  - {name: copy, type: file, path: copy.jsonl}
`

// unprocessed returns record n. Most of its values differ from other records', so that mixed-up scratch memory shows.
func unprocessed(n int) record {
	return record{Time: noon, Body: object{
		"n": int64(n),
		"log": fmt.Sprintf(`81.2.69.142 - - [17/May/2015:%s +0200] "GET /caf%%C3%%A9/%d HTTP/1.1" 200 %[2]d "-" "curl/8.%[2]d.0"`,
			requestTime(n).Add(2*time.Hour).Format(time.TimeOnly), n),
		"peer":       fmt.Sprint("192.0.2.", n%200),
		"seen":       fmt.Sprintf("2025-07-01T12:00:00.%03d", n%1000),
		"json":       fmt.Sprintf(`{"id":%d,"kubernetes":{"namespace_name":"other"}}`, 1<<53+n),
		"pri":        "165",
		"pairs":      fmt.Sprintf("begin size=%d;tail", n),
		"kubernetes": object{"namespace_name": "shop"},
	}}
}

func requestTime(n int) time.Time { return time.Date(2015, 5, 17, 8, 0, n, 0, time.UTC) }
func seenTime(n int) time.Time    { return time.Date(2025, 7, 1, 10, 0, 0, n%1000*1e6, time.UTC) }

func processed(n int) object {
	return object{
		"n": int64(n), "clientip": "81.2.69.142", "method": "GET", "request": fmt.Sprint("/café/", n),
		"response": int64(200), "bytes": int64(n), "id": int64(1<<53 + n), "env": "prod",
		"geo":  object{"country": object{"code": "GB", "name": "United Kingdom"}, "city": "London"},
		"peer": fmt.Sprintf("host%d.test", n%200), "seen": seenTime(n).Format(time.RFC3339Nano),
		"agent": object{
			"userAgent": object{"family": "curl", "major": "8", "minor": fmt.Sprint(n), "patch": "0"},
			"os":        object{"family": "Other"}, "device": "Other",
		},
		"pri": object{"facility": "local4", "severity": "notice"}, "pairs": "begin tail", "size": fmt.Sprint(n),
		"kubernetes": object{"namespace_name": "shop"},
	}
}

func TestEveryProcessorWithWorkersAcrossAReload(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		const senders, perChunk, total = 8, 75, 2 * 8 * 75
		cities := geoiptest.File(t, geoiptest.City)
		mongo, receiver, dns := mongotest.Start(t), startPeer(t, host), dnstest.Start(t)
		for i := range 200 {
			dns.SetPTR(fmt.Sprint("192.0.2.", i), fmt.Sprintf("host%d.test", i))
		}
		running := start(t, host, agent.Pipeline(fmt.Sprintf(everyProcessor, cities, dns.Addr(), receiver.Addr, mongo.URI("logs")), "Workers 4"))
		for _, first := range []int{0, total / 2} {
			if first > 0 {
				must(t, running.Reload())
			}
			var sending sync.WaitGroup
			for i := range senders {
				records := []record{unprocessed(-1)}
				for _, n := range span(first+i*perChunk, perChunk) {
					records = append(records, unprocessed(n))
				}
				sending.Go(func() {
					if err := running.Send(fmt.Sprint("web.", i), forwardtest.Encode(records...)); err != nil {
						t.Error(err)
					}
				})
			}
			sending.Wait()
			awaitDocuments(t, mongo, "all", first+total/2)
		}
		finish(t, running, total, receiver)

		expectSame(t, "records at the peer", numbers(receiver.Records()), span(0, total))
		for _, got := range receiver.Records() {
			if n := int(got.Body["n"].(int64)); !got.Time.Equal(requestTime(n)) || !reflect.DeepEqual(got.Body, processed(n)) {
				t.Fatalf("the peer has %v %v\nwant %v %v", got.Time, got.Body, requestTime(n), processed(n))
			}
		}
		expectProcessedLines(t, running.Path("copy.jsonl"), total)
		expectStoredDates(t, mongo, total)
	})
}

func expectProcessedLines(t *testing.T, path string, count int) {
	t.Helper()
	lines, err := agent.ReadLines(path)
	must(t, err)
	var got, want []string
	describe := func(at time.Time, body object) string {
		text, err := json.Marshal(body)
		must(t, err)
		return fmt.Sprintf("%d %s", at.UnixNano(), text)
	}
	for _, line := range lines {
		got = append(got, describe(line.Time, line.Record))
	}
	for n := range count {
		want = append(want, describe(requestTime(n), processed(n)))
	}
	expectSame(t, "lines in the file", got, want)
}

func expectStoredDates(t *testing.T, server *mongotest.Server, count int) {
	t.Helper()
	isDate := bson.M{"$type": "date"}
	cursor, err := server.Client().Database("logs").Collection("all").Find(t.Context(), bson.M{"time": isDate, "seen": isDate})
	must(t, err)
	var stored []struct {
		N          int
		Time, Seen time.Time
	}
	must(t, cursor.All(t.Context(), &stored))
	var found []int
	for _, d := range stored {
		if d.Time.Equal(requestTime(d.N)) && d.Seen.Equal(seenTime(d.N)) {
			found = append(found, d.N)
		}
	}
	expectSame(t, "documents with the right BSON dates", found, span(0, count))
}
