package mongo

import (
	"fmt"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"sluice/internal/output"
	"sluice/internal/output/mongo/document"
	"sluice/internal/testenv/mongotest"
)

// podLogs returns a chunk's worth of access-log lines with Kubernetes metadata.
func podLogs(t testing.TB, count int) []output.Event {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = fmt.Sprintf(`{"time":"2026-01-01T00:00:00.%09dZ","stream":"stdout","_p":"F",
			"log":"192.0.2.%d - - [01/Jan/2026:00:00:00 +0000] \"GET /cart/%d HTTP/1.1\" 200 512 \"-\" \"Mozilla/5.0 (X11; Linux x86_64)\"",
			"kubernetes":{"pod_name":"web-7d9c6b5f4-%05d","namespace_name":"shop-%d","pod_id":"0b6f8c1e-52a4-4c0b-9d53-7a1e2f3c4d5e",
			"labels":{"app.kubernetes.io/name":"web","pod-template-hash":"7d9c6b5f4","tier":"front"},"host":"node-1","container_name":"nginx",
			"docker_id":"5f1d0c9b8a7e6d5c4b3a29180f7e6d5c4b3a29180f7e6d5c4b3a29180f7e6d5c","container_image":"registry.example/shop/web:1.4.2"}}`,
			i, i%250, i, i/100, i/100%8)
	}
	return events(t, bodies...)
}

// BenchmarkAgainstBareDriver stores the same documents through the output and through the driver's
// InsertMany from ready-made BSON, by turns on one server and with the same write concern.
// The ratio is the output's documents per second over the driver's.
func BenchmarkAgainstBareDriver(b *testing.B) {
	server := mongotest.Start(b)
	for name, settings := range map[string]string{"plain": "", "expire_after": expiry} {
		b.Run(name, func(b *testing.B) {
			db := newPlace(b, server)
			defer db.run(`{"dropDatabase":1}`)
			r, chunk := db.start(settings), podLogs(b, 2000)
			check(b, r.write(podLogs(b, 1), "d"))
			bare := db.Collection("c", options.Collection().SetWriteConcern(&writeconcern.WriteConcern{W: 1, Journal: new(true)}))
			encoder, ready := document.NewEncoder(r.format), make([]bson.Raw, len(chunk))
			renew := func() {
				for i := range chunk {
					chunk[i].ID = bson.NewObjectID()
				}
			}
			var ours, theirs time.Duration
			turns := [2]func(){
				func() {
					results, began := make([]output.Result, len(chunk)), time.Now()
					check(b, r.Write(b.Context(), chunk, results))
					ours += time.Since(began)
				},
				func() {
					var err error
					for i := range chunk {
						ready[i], err = encoder.Append(ready[i][:0], &chunk[i])
						check(b, err)
					}
					began := time.Now()
					_, err = bare.InsertMany(b.Context(), ready, options.InsertMany().SetOrdered(false))
					theirs += time.Since(began)
					check(b, err)
				},
			}
			for b.Loop() {
				for _, turn := range turns {
					renew()
					turn()
				}
				turns[0], turns[1] = turns[1], turns[0]
			}
			documents := b.N * len(chunk)
			db.wantCount("c", nil, 2*documents+1)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(documents)/ours.Seconds(), "docs/s")
			b.ReportMetric(float64(documents)/theirs.Seconds(), "bare-docs/s")
			b.ReportMetric(theirs.Seconds()/ours.Seconds(), "ratio")
		})
	}
}

// BenchmarkEncode is the output's own work for a record: choosing its collection and making its BSON.
func BenchmarkEncode(b *testing.B) {
	for name, settings := range map[string]string{
		"plain":    "",
		"featured": `collection: "$kubernetes['namespace_name']-%Y%m%d", replace_dot_in_key_with: _, date_keys: time`,
	} {
		b.Run(name, func(b *testing.B) {
			r, chunk := start(b, anywhere+settings), podLogs(b, 2000)
			encoder := document.NewEncoder(r.format)
			var encoded []byte
			var err error
			b.ReportAllocs()
			for b.Loop() {
				for _, batch := range r.split(chunk) {
					encoded = encoded[:0]
					for _, i := range batch.events {
						encoded, err = encoder.Append(encoded, &chunk[i])
						if err != nil {
							b.Fatal(err)
						}
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(chunk)), "ns/record")
		})
	}
}
