package delivery

import (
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
		nativeDate = "\x92\x03\x81\xa1d\xd7\x00\x00\x00\x00\x01\x00\x00\x00\x02"
	)
	batch := new(record.Batch)
	batch.Read([]byte(groupStart+metadata+metadata+groupEnd+repeated+nativeDate+"\xc1"), time.Unix(-5, 6))
	batch.Source = record.NewSource(record.Tag{Text: "kube.var.log.containers.web_shop_app-" + strings.Repeat("0", 64) + ".log"})
	batch.Read(recordtest.Chunk(t, `{"n":1}`, `{"n":2}`), time.Time{})
	batch.Records[3].Root().Set([]byte("parsed"), batch.NewDate(time.Unix(7, 8)))
	batch.Records[6].Root().Set([]byte("deep"), record.Value(strings.Repeat("\x91", 300)+"\x01"))
	batch.Records[5].Time, batch.Records[6].Time = time.Unix(9, 10).UTC(), time.Unix(9, 10).UTC()
	for i, r := range batch.Records {
		events = append(events, output.Event{Record: r.View(), Tag: record.Tag{Text: fmt.Sprint("tag", i/2), Reemitted: i == 1}, ID: [12]byte{11: byte(i)}})
	}
	return events
}

func describe(events []output.Event) (lines []string) {
	for _, e := range events {
		v := e.Record
		lines = append(lines, fmt.Sprintf("%v %x %v %x %x %x %v %q", e.Tag, e.ID, v.Time, v.AppendBody(nil), v.AppendPortableBody(nil),
			v.AppendAllMetadata(nil), v.Group, v.Source.Tag().Text))
	}
	return lines
}

func TestEventsComeOutOfAFrameAsTheyWentIn(t *testing.T) {
	events := sampleEvents(t)
	// The queue joins frames, wherever they were cut.
	for cut := range events {
		var joined []byte
		for _, frame := range append(encodeFrames(events[:cut], nil), encodeFrames(events[cut:], nil)...) {
			joined = append(joined, frame.Data...)
		}
		var reader frameReader
		if err := reader.read(joined, len(events)); err != nil {
			t.Fatal(err)
		}
		if got, want := describe(reader.events), describe(events); !slices.Equal(got, want) {
			t.Fatalf("cut at %d: got\n%s\nwant\n%s", cut, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

// The bytes are those of format version 1, on every architecture.
func TestTheStoredFormOfEvents(t *testing.T) {
	const want = "0300000000000000000000000104746167300f0100000000000000000000000081a1730181a87265736f757263650281a16d0181a16102" +
		"01000000000000000000000002047461673100020000000000000000000000df00000002a16101c4016102" +
		"0000000000000000000000000310030000000000000000000000020000000000000082a164d7000000000100000002a6706172736564c70cff000000080000000000000007"
	if got := fmt.Sprintf("%x", encodeFrames(sampleEvents(t)[1:4], nil)[0].Data); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(encodeFrames(sampleEvents(f), nil)[0].Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second frameReader
		if first.readEvents(data) != nil || len(first.events) == 0 {
			return
		}
		for _, frame := range encodeFrames(first.events, nil) {
			if err := second.read(frame.Data, frame.Records); err != nil {
				t.Fatal(err)
			}
		}
		for i, event := range first.events {
			if again := second.events[i]; again.Tag != event.Tag || again.ID != event.ID || len(again.Record.Fields()) != len(event.Record.Fields()) {
				t.Fatalf("%v became %v", describe(first.events[i:i+1]), describe(second.events[i:i+1]))
			}
		}
	})
}
