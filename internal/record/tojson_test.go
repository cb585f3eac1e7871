package record_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

// jsonBodies makes the nth record of each shape that the benchmarks try.
var jsonBodies = map[string]func(n int) string{
	"kubernetes": func(n int) string {
		return fmt.Sprintf(`{"stream":"stdout","log":"203.0.113.%d - - [01/Mar/2024:10:03:30 +0000] \"GET /shop/cart?item=%[1]d HTTP/1.1\" 200 5123 `+
			`\"https://shop.example/search?q=lamp\" \"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/122.0 Safari/537.36\"",`+
			`"kubernetes":{"pod_name":"web-7d9c5b6f4-%05d","namespace_name":"shop","pod_id":"0f3a1c52-9d1e-4b7a-8c33-%012[2]d",`+
			`"labels":{"app":"web","app.kubernetes.io/name":"store","pod-template-hash":"7d9c5b6f4"},"annotations":{"prometheus.io/scrape":"true"},`+
			`"host":"node-1","container_name":"web","docker_id":"%064[2]d","container_image":"registry.example/web:1.2.3"}}`, n, n%48)
	},
	"nested": func(n int) string {
		return fmt.Sprintf(`{"level":"info","msg":"request done","took":0.%d,"http":{"method":"GET","path":"/shop/cart/%[1]d","status":200,`+
			`"headers":{"accept":"text/html","x-request-id":"%032[1]d"}},"tags":["a","b"]}`, n)
	},
	"non-ASCII": func(n int) string {
		return fmt.Sprintf(`{"log":"%d %s"}`, n, strings.Repeat(`Заказ принят, café\n`, 10))
	},
	"keys=100":  func(n int) string { return wideBody(n, 100) },
	"keys=1000": func(n int) string { return wideBody(n, 1000) },
	"bytes=10000": func(n int) string {
		return fmt.Sprintf(`{"log":"%d%s"}`, n, strings.Repeat(`\tat a.b.Main.run(Main.java:1)\n`, 330))
	},
	"bytes=100000": func(n int) string {
		return fmt.Sprintf(`{"log":"%d%s"}`, n, strings.Repeat(`\tat a.b.Main.run(Main.java:1)\n`, 3300))
	},
}

func wideBody(n, keys int) string {
	pairs := make([]string, keys)
	for i := range pairs {
		pairs[i] = fmt.Sprintf(`"key_%d":%d`, i, n+i)
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

func jsonChunk(t testing.TB, body func(n int) string) []byte {
	bodies := make([]string, 200)
	for n := range bodies {
		bodies[n] = body(n)
	}
	return recordtest.Chunk(t, bodies...)
}

func TestEveryByteIsQuotedAsTheLibraryDoes(t *testing.T) {
	for c := range 256 {
		for at := range 19 {
			text := []byte(strings.Repeat("a", 19))
			text[at] = byte(c)
			want, _ := jsontext.AppendQuote(nil, text)
			if got := new(record.JSONWriter).AppendString(nil, text); !bytes.Equal(got, want) {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
}

func TestHeavyAWriterThatIsUsedAgainWritesWhatANewOneDoes(t *testing.T) {
	var used record.JSONWriter
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		pod := random.IntN(400)
		name := fmt.Sprintf("%0100d", pod)
		if pod%2 == 0 {
			name += "\xff"
		}
		view := recordtest.Records(t, `{"kubernetes":{"labels":{"a":1},"pod_name":"`+name+`"}}`)[0].View()
		var fresh record.JSONWriter
		used.Inexact = false
		got, want := used.AppendBody(nil, view), fresh.AppendBody(nil, view)
		if !bytes.Equal(got, want) || used.Inexact != (pod%2 == 0) {
			t.Fatalf("got %s, want %s; inexact: %v", got, want, used.Inexact)
		}
	}
}

// BenchmarkToJSON times 200 records.
func BenchmarkToJSON(b *testing.B) {
	for name, body := range jsonBodies {
		b.Run(name, func(b *testing.B) {
			records := recordtest.Read(jsonChunk(b, body))
			var writer record.JSONWriter
			var line []byte
			for b.Loop() {
				for _, r := range records {
					line = writer.AppendBody(line[:0], r.View())
				}
			}
		})
	}
}

// BenchmarkRead times 200 records.
func BenchmarkRead(b *testing.B) {
	for name, body := range jsonBodies {
		b.Run(name, func(b *testing.B) {
			chunk := jsonChunk(b, body)
			var batch record.Batch
			for b.Loop() {
				batch.Read(chunk, recordtest.Time)
				batch.Reset()
			}
		})
	}
}
