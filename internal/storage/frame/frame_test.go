package frame

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

// sampleEvents have all that an event can carry.
func sampleEvents(t testing.TB) (events []output.Event) {
	const (
		groupStart = "\x92\x92\xd7\x00\xff\xff\xff\xff\x00\x00\x00\x00\x81\xa1s\x01\x81\xa8resource\x02"
		groupEnd   = "\x92\x92\xd7\x00\xff\xff\xff\xfe\x00\x00\x00\x00\x80\x80"
		metadata   = "\x92\x92\x01\x81\xa1m\x01\x81\xa1a\x02"
		repeated   = "\x92\x02\xdf\x00\x00\x00\x02\xa1a\x01\xc4\x01a\x02"
		nativeDate = "\x92\x03\xdf\x00\x00\x00\x01\xa1d\xd7\x00\x00\x00\x00\x01\x00\x00\x00\x02"
	)
	pod := `"kubernetes":{"pod_name":"` + strings.Repeat("p", 90) + `"}}`
	batch := new(record.Batch)
	batch.Read([]byte(groupStart+metadata+metadata+groupEnd+repeated+nativeDate+"\xc1"), time.Unix(-5, 6))
	batch.Source = record.NewSource(record.Tag{Text: "kube.var.log.containers.web_shop_app-" + strings.Repeat("0", 64) + ".log"})
	batch.Read(recordtest.Chunk(t, `{"n":1,`+pod, `{"n":2,`+pod), time.Time{})
	batch.Records[5].Root().Set([]byte("parsed"), batch.NewDate(time.Unix(7, 8)))
	batch.Records[6].Root().Set([]byte("deep"), record.Value(strings.Repeat("\x91", 300)+"\x01"))
	batch.Records[5].Time, batch.Records[6].Time = time.Unix(9, 10).UTC(), time.Unix(9, 10).UTC()
	for i, r := range batch.Records {
		events = append(events, output.Event{Record: r.View(), Tag: record.Tag{Text: fmt.Sprint("tag", i/2), Reemitted: i == 1}, Namespace: fmt.Sprint("ns", i/3), ID: [12]byte{11: byte(i)}})
	}
	return events
}

func describe(events []output.Event) (lines []string) {
	for _, e := range events {
		v := e.Record
		lines = append(lines, fmt.Sprintf("%v %q %x %v %x %x %x %v %q", e.Tag, e.Namespace, e.ID, v.Time, v.AppendBody(nil), v.AppendPortableBody(nil),
			v.AppendAllMetadata(nil), v.Group, v.Source.Tag().Text))
	}
	return lines
}

func TestEventsComeOutOfAFrameAsTheyWentIn(t *testing.T) {
	events := sampleEvents(t)
	// The queue joins frames, wherever they were cut.
	for cut := range events {
		var joined []byte
		for _, frame := range append(Encode(events[:cut], nil), Encode(events[cut:], nil)...) {
			joined = append(joined, frame.Data...)
		}
		var reader Reader
		if err := reader.Read(joined, len(events)); err != nil {
			t.Fatal(err)
		}
		if got, want := describe(reader.Events), describe(events); !slices.Equal(got, want) {
			t.Fatalf("cut at %d: got\n%s\nwant\n%s", cut, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

// The bytes are those of format version 1, on every architecture.
func TestTheStoredFormOfEvents(t *testing.T) {
	events := sampleEvents(t)
	events[6].Record = events[5].Record
	const outline = "160000000200000083a16e01aa6b756265726e65746573a6706172736564"
	const date = "0216000000060000000f000000c70cff000000080000000000000007"
	want := "070000000000000000000000010474616730036e73300f0100000000000000000000000081a1730181a87265736f757263650281a16d01040000000000000081a16102" +
		"01000000000000000000000002047461673110020000000000000000000000df00000002a16101c4016102" +
		"04000000000000000000000003036e7331000300000000000000000000000700000001000000df00000001a1640007000000010000000a000000d7000000000100000002" +
		"0100000000000000000000000504746167320109000000000000000a000000696b7562652e7661722e6c6f672e636f6e7461696e6572732e" +
		"7765625f73686f705f6170702d" + strings.Repeat("30", 64) + "2e6c6f67" +
		outline + "000f0000000a0000006600000081a8706f645f6e616d65d95a" + strings.Repeat("70", 90) + date +
		"050000000000000000000000060474616733036e73320009000000000000000a000000" + outline + "010f0000000a00000066000000d0000000" + date
	if got := fmt.Sprintf("%x", Encode(slices.Delete(events, 4, 5)[1:], nil)[0].Data); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(Encode(sampleEvents(f), nil)[0].Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Reader
		if first.readEvents(data) != nil || len(first.Events) == 0 {
			return
		}
		for _, frame := range Encode(first.Events, nil) {
			if err := second.Read(frame.Data, frame.Records); err != nil {
				t.Fatal(err)
			}
		}
		for i, event := range first.Events {
			if again := second.Events[i]; again.Tag != event.Tag || again.ID != event.ID || !bytes.Equal(again.Record.AppendBody(nil), event.Record.AppendBody(nil)) {
				t.Fatalf("event %d changed", i)
			}
		}
	})
}
