package record_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

const (
	eventTime = "d7 00 00000064 00000005" // 100 s and 5 ns
	bodyA1    = "81 a161 01"
)

func TestEntryForms(t *testing.T) {
	check := func(entry string, wantTime time.Time, wantBody string) {
		t.Helper()
		records := recordtest.Read(unhex(t, entry))
		if len(records) != 1 || !records[0].Time.Equal(wantTime) || recordtest.JSON(records[0]) != wantBody {
			t.Errorf("%s: got %d records, the first %v %s", entry, len(records), records[0].Time, recordtest.JSON(records[0]))
		}
	}
	check("92 92"+eventTime+"80"+bodyA1, time.Unix(100, 5), `{"a":1}`)
	check("92 92"+eventTime+"df00000000"+bodyA1, time.Unix(100, 5), `{"a":1}`)
	check("92 92"+eventTime+"df00000001 a16d02"+bodyA1, time.Unix(100, 5), `{"a":1}`)
	check("92"+eventTime+"80", time.Unix(100, 5), `{}`)
	check("92 64 83 a161 da00026869 a162 d6ff00000001 a163 d9026869", time.Unix(100, 0), `{"a":"hi","b":"1970-01-01T00:00:01Z","c":"hi"}`)
	check("92"+eventTime+bodyA1, time.Unix(100, 5), `{"a":1}`)
	check("92 c70800 00000064 00000005"+bodyA1, time.Unix(100, 5), `{"a":1}`)
	check("92 64"+bodyA1, time.Unix(100, 0), `{"a":1}`)
	check("92 92 ce80000000 c0"+bodyA1, time.Unix(1<<31, 0), `{"a":1}`)
	check("92 cb4059200000000000"+bodyA1, time.Unix(100, 5e8), `{"a":1}`)
	check("dd00000002 dc0002 64 df00000000 df00000001 db0000000161 01", time.Unix(100, 0), `{"a":1}`)
	check("92 64 83 a16101 a16202 a16103", time.Unix(100, 0), `{"b":2,"a":3}`)
	check("92 64 81 c40161 c4026869", time.Unix(100, 0), `{"a":"hi"}`)
	check("92 64 81 07 01", time.Unix(100, 0), `{"7":1}`)
	check("92 64 a26869", time.Unix(100, 0), `{"log":"hi"}`)
	check("92 64 920102", time.Unix(100, 0), `{"log":[1,2]}`)
}

func TestGroupsAreMetadataNotRecords(t *testing.T) {
	start := "92 92 d700ffffffff00000000 81a173a16f 81 a8" + fmt.Sprintf("%x", "resource") + bodyA1
	end := "92 92 d700fffffffe00000000 80 80"
	records := recordtest.Read(unhex(t, start+"92 92 64 81a16d02"+bodyA1+end+"92 64"+bodyA1))
	if len(records) != 2 || records[1].Index != 1 || records[1].View().HasMetadata() {
		t.Fatalf("got %d records, want one in the group and one after it", len(records))
	}
	if got := record.Value(records[0].View().AppendAllMetadata(nil)).AppendJSON(nil); string(got) != `{"resource":{"a":1},"m":2}` {
		t.Errorf("metadata is %s", got)
	}
}

func broken(r *record.Record) []byte {
	text, _ := r.Get(record.KeyPath(record.BrokenKey)).Text()
	return text
}

func TestChunkCutAtEveryByteLosesNothing(t *testing.T) {
	entry := recordtest.Chunk(t, `{"log":"`+strings.Repeat("x", 40)+`","k":{"a":[1,2.5,null],"b":"`+strings.Repeat("y", 100)+`"}}`)
	chunk := bytes.Repeat(entry, 3)
	for end := range len(chunk) + 1 {
		records := recordtest.Read(chunk[:end])
		whole, rest := end/len(entry), chunk[end-end%len(entry):end]
		if len(records) != whole+min(len(rest), 1) || len(rest) > 0 && !bytes.Equal(broken(records[whole]), rest) {
			t.Fatalf("cut at %d: %d records, want %d and the rest as one", end, len(records), whole)
		}
	}
}

func TestBadEntriesBlockNoOthers(t *testing.T) {
	good := "92 64" + bodyA1
	nested := func(levels int) string { return strings.Repeat("81a161", levels-1) + "80" }
	check := func(entry, wantBroken string, wantRecords int) {
		t.Helper()
		records := recordtest.Read(unhex(t, good+entry+good))
		if len(records) != wantRecords || !bytes.Equal(broken(records[1]), unhex(t, wantBroken)) {
			t.Errorf("%.40s: %d records, the second holding %.40x", entry, len(records), broken(records[1]))
		}
	}
	check("92 64"+nested(256), "", 3)
	check("92 64"+nested(257), nested(257), 3)
	check("92 64"+nested(100_000), nested(100_000), 3)
	check("92 a178"+bodyA1, "92 a178"+bodyA1, 3)
	check("92 cb7ff8000000000000 80", "92 cb7ff8000000000000 80", 3)
	check("92 92 64"+nested(300)+"80", "92 92 64"+nested(300)+"80", 3)
	check("c1", "c1"+good, 2)
	check("68656c6c6f", "68656c6c6f"+good, 2)
	check("92 64 dfffffffff", "92 64 dfffffffff"+good, 2)
	check("92 64 81 a161 dbffffffff", "92 64 81 a161 dbffffffff"+good, 2)
}

func podChunk(t testing.TB, records, pods int) []byte {
	var bodies []string
	for i := range records {
		bodies = append(bodies, fmt.Sprintf(`{"log":"%0200d","stream":"stdout","kubernetes":{"pod_name":"web-%d","namespace_name":"ns-%d",`+
			`"pod_id":"%036d","labels":{"app":"web","app.kubernetes.io/name":"shop","tier":"front"},"host":"node-1","container_name":"nginx","docker_id":"%064d"}}`,
			i, i%pods, i%pods%8, i%pods, i%pods))
	}
	return recordtest.Chunk(t, bodies...)
}

func passThrough(batch *record.Batch, chunk []byte, path record.Path, out []byte) []byte {
	batch.Read(chunk, recordtest.Time)
	for _, r := range batch.Records {
		if r.Get(path) != nil {
			out = record.AppendEventTime(append(out, 0x92), r.Time)
			out = r.View().AppendPortableBody(out)
		}
	}
	batch.Reset()
	return out
}

func TestUntouchedRecordsAllocateNothingAndLeaveAsTheyCame(t *testing.T) {
	chunk, namespace := podChunk(t, 500, 48), path(t, "kubernetes.namespace_name")
	var batch record.Batch
	var out []byte
	allocations := testing.AllocsPerRun(5, func() { out = passThrough(&batch, chunk, namespace, out[:0]) })
	if allocations != 0 || !bytes.Equal(out, chunk) {
		t.Errorf("%v allocations, unchanged: %v", allocations, bytes.Equal(out, chunk))
	}
}

func BenchmarkReadAndLookUp(b *testing.B) {
	for _, pods := range []int{1, 48, 3000} {
		b.Run(fmt.Sprint(pods, "pods"), func(b *testing.B) {
			chunk, namespace := podChunk(b, 3000, pods), path(b, "kubernetes.namespace_name")
			var batch record.Batch
			var out []byte
			for b.Loop() {
				out = passThrough(&batch, chunk, namespace, out[:0])
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/3000, "ns/record")
		})
	}
}

func FuzzRead(f *testing.F) {
	f.Add(podChunk(f, 3, 2))
	f.Add(unhex(f, "92 92 d700ffffffff00000000 81a173a16f"+bodyA1+"92 92 64 81a16d02 82 a161 81a162 d6ff00000001 01 ca7fc00000"))
	nested := path(f, "a.b")
	f.Fuzz(func(t *testing.T, chunk []byte) {
		checkStored(t, recordtest.Read(chunk))
		for _, r := range recordtest.Read(chunk) {
			before := recordtest.JSON(r)
			if !json.Valid([]byte(before)) {
				t.Fatalf("not JSON: %s", before)
			}
			fork := r.Fork()
			fork.Set(nested, fork.Batch().NewDate(recordtest.Time))
			for _, encoded := range [][]byte{r.View().AppendBody(nil), fork.View().AppendPortableBody(nil), r.View().AppendAllMetadata(nil)} {
				if value, rest := record.Cut(encoded); value.Kind() != record.Map || len(rest) > 0 {
					t.Fatalf("not one map: %x", encoded)
				}
			}
			if after := recordtest.JSON(r); after != before {
				t.Fatalf("a fork's edit changed %s into %s", before, after)
			}
		}
	})
}

func TestRepeatedKeysAreFoundAmongWideRecordsThatLookAlike(t *testing.T) {
	wide := func(last string) string {
		var body strings.Builder
		for i := range 60 {
			fmt.Fprintf(&body, `"k%d":%d,`, i, i)
		}
		return `{` + body.String() + `"` + last + `":"last"}`
	}
	for i, r := range recordtest.Records(t, wide("k60"), wide("k60"), wide("k7"), wide("k7"), wide("k60")) {
		got := fmt.Sprint(len(r.View().Fields()), " ", string(r.Get(record.KeyPath("k7")).AsText()))
		if want := []string{"61 7", "61 7", "60 last", "60 last", "61 7"}[i]; got != want {
			t.Errorf("record %d has the keys and k7 %q, want %q", i, got, want)
		}
	}
}
