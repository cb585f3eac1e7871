package tests

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/internal/testenv/mongotest"
	"sluice/tests/agent"
)

func forwardTo(addr string, keys ...string) []string {
	return append([]string{"Type forward", "Servers " + addr}, keys...)
}

func oneInstance(keys []string) agent.Config { return agent.Config{Outputs: [][]string{keys}} }

func TestEveryEntryForm(t *testing.T) {
	exact, none, body := forwardtest.EventTime(noon), object{}, object{"k": "v"}
	second, half := noon.Truncate(time.Second), noon.Truncate(time.Second).Add(time.Second/2)
	forms := []struct {
		name     string
		entry    []any
		wantTime time.Time
		wantBody object
	}{
		{"current", []any{[]any{exact, none}, body}, noon, body},
		{"current-integer", []any{[]any{noon.Unix(), none}, body}, second, body},
		{"current-float", []any{[]any{float64(noon.Unix()) + 0.5, none}, body}, half, body},
		{"old", []any{exact, body}, noon, body},
		{"old-integer", []any{noon.Unix(), body}, second, body},
		{"old-float", []any{float64(noon.Unix()) + 0.5, body}, half, body},
		{"wide-maps", []any{[]any{exact, msgpack.RawMessage("\xdf\x00\x00\x00\x00")}, msgpack.RawMessage("\xdf\x00\x00\x00\x01\xa1k\xa1v")}, noon, body},
		{"metadata", []any{[]any{exact, object{"trace": "abc"}}, body}, noon, object{"k": "v", "_metadata": object{"trace": "abc"}}},
		{"no-map-text", []any{[]any{exact, none}, "plain"}, noon, object{"log": "plain"}},
		{"no-map-list", []any{exact, []any{1, "a"}}, noon, object{"log": []any{int64(1), "a"}}},
	}
	inEachHost(t, func(t *testing.T, host agent.Host) {
		receiver := startPeer(t, host)
		running := start(t, host, oneInstance(forwardTo(receiver.Addr)))
		want := map[string]record{}
		for _, form := range forms {
			if host == agent.FluentBit && strings.HasPrefix(form.name, "no-map") {
				continue // Only a filter can make these there: its inputs refuse them.
			}
			must(t, running.Send(form.name, forwardtest.Pack(form.entry)))
			want[form.name] = record{Time: form.wantTime, Body: form.wantBody}
		}
		finish(t, running, len(want), receiver)

		got := map[string]record{}
		for _, r := range receiver.Records() {
			got[r.Tag] = record{Time: r.Time, Body: r.Body}
		}
		if receiver.Count() != len(want) || !reflect.DeepEqual(got, want) {
			t.Errorf("%d records:\n got %v\nwant %v", receiver.Count(), got, want)
		}
	})
}

func TestLastKeyWinsAndBinaryTextStaysText(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		mongo := mongotest.Start(t)
		running := start(t, host, agent.Pipeline(`
routes:
  - {name: shop, match: [{namespaces: [shop]}], outputs: [archive]}
default_route: drop
outputs:
  - {name: archive, type: mongo, connection_string: "`+mongo.URI("logs")+`", collection: shop}
`))
		in := func(namespace any) object { return object{"namespace_name": namespace} }
		pairs := func(keysAndValues ...any) record {
			const fixedMap = 0x80
			return record{Time: noon, RawBody: append([]byte{fixedMap | byte(len(keysAndValues)/2)}, forwardtest.Pack(keysAndValues...)...)}
		}
		send(t, running, "app",
			pairs("n", 0, "log", "not this record", "kubernetes", in("shop"), "kubernetes", in("blog")),
			pairs("n", 1, "log", "first", "kubernetes", in("blog"), "kubernetes", in("shop"), "log", "last"),
			pairs("n", 2, "log", []byte("héllo"), "kubernetes", in([]byte("shop"))),
		)
		awaitDocuments(t, mongo, "shop", 2)
		must(t, running.Stop())

		got := each(documents(t, mongo, "shop"), func(d document) string { return fmt.Sprint(d.N, " ", d.Log) })
		expectSame(t, "documents", got, []string{`1 "last"`, `2 "héllo"`})
	})
}

func TestGroupMarkersAreNotRecords(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		receiver, metrics := startPeer(t, host), testenv.FreeAddr(t)
		running := start(t, host, oneInstance(forwardTo(receiver.Addr, "Metrics_Listen "+metrics)))
		group := func(service string, records ...record) []byte {
			opening := record{
				Time:     time.Unix(forwardtest.GroupStart, 0),
				Metadata: object{"schema": "otlp", "resource_id": 0, "scope_id": 0},
				Body:     object{"resource": object{"attributes": object{"service.name": service}}, "scope": object{"name": "library"}},
			}
			closing := record{Time: time.Unix(forwardtest.GroupEnd, 0), Body: object{}}
			return forwardtest.Encode(append(append([]record{opening}, records...), closing)...)
		}
		logs := podLogs("shop", 0, 4)
		chunk := append(group("cart", logs[0], logs[1]), forwardtest.Encode(logs[2])...)
		must(t, running.Send("otel", append(chunk, group("search", logs[3])...)))
		agent.Expect(t, metrics, map[string]int{"sluice_records_in_total": 4, "sluice_output_delivered_records_total": 4})
		finish(t, running, 4, receiver)

		got := each(receiver.Records(), func(r record) string { return fmt.Sprint(r.Body["n"], " ", serviceOf(r)) })
		expectSame(t, "records and their resources", got, []string{"0 cart", "1 cart", "2 <nil>", "3 search"})
	})
}

func TestOpenTelemetryInput(t *testing.T) {
	t.Parallel()
	receiver, port := startPeer(t, agent.FluentBit), testenv.FreePort(t)
	config := oneInstance(forwardTo(receiver.Addr))
	config.Sections = fmt.Sprintf("[INPUT]\n    Name opentelemetry\n    Listen 127.0.0.1\n    Port %d\n", port)
	running := start(t, agent.FluentBit, config)

	response, err := http.Post("http://"+testenv.Loopback(port)+"/v1/logs", "application/json", strings.NewReader(`{"resourceLogs": [{
		"resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "cart"}}]},
		"scopeLogs": [{"scope": {"name": "library"}, "logRecords": [
			{"timeUnixNano": "1715947200123456789", "body": {"stringValue": "one"}},
			{"timeUnixNano": "1715947200123456789", "body": {"stringValue": "two"}}]}]}]}`))
	must(t, err)
	response.Body.Close()
	finish(t, running, 2, receiver)

	got := each(receiver.Records(), func(r record) string { return fmt.Sprintf("%v %v %v", r.Body["log"], serviceOf(r), r.Time.Equal(noon)) })
	expectSame(t, "records and their resources", got, []string{"one cart true", "two cart true"})
}

func serviceOf(r record) any {
	var value any = r.Body
	for _, key := range []string{"_metadata", "resource", "attributes", "service.name"} {
		parent, _ := value.(object)
		value = parent[key]
	}
	return value
}
