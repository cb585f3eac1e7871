package forward

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"sluice/internal/output"
	"sluice/internal/testenv/fluentbittest"
	"sluice/internal/testenv/forwardtest"
)

// mixedSizes has records around the size of a frame, and ones larger than Fluent Bit's default buffer.
func mixedSizes() []int {
	sizes := slices.Repeat([]int{700}, 3000)
	for i := range 60 {
		sizes[100+i] = 7950 + i
	}
	sizes[1000] = 70_000
	sizes[2000] = 2_500_000
	return sizes
}

func TestFluentBitGetsEveryCompressedRecordWhateverItsBuffer(t *testing.T) {
	for _, method := range []string{"gzip", "zstd"} {
		for _, buffer := range []string{"8k", "1000k"} {
			t.Run(method+"/"+buffer, func(t *testing.T) {
				t.Parallel()
				peer := fluentbittest.StartPeer(t, "Buffer_Chunk_Size "+buffer)
				r := start(t, "%s, compress: %s, connect_timeout: 1m", named(peer.Addr), method)
				sizes := mixedSizes()
				if buffer == "8k" {
					sizes[2000] = 300_000 // Fluent Bit parses a message anew for each 8k of it
				}
				if got := r.send(padded(t, sizes...)); slices.Contains(got, output.SetAside) {
					t.Error("a record was set aside")
				}
				for _, got := range peer.AwaitRecords(len(sizes)) {
					if n := got.Body["n"].(int64); len(got.Body["log"].(string)) != sizes[n] {
						t.Errorf("record %d is not whole", n)
					}
				}
				wantEachOnce(t, len(sizes), peer.Received)
				if usedGzip := strings.Contains(r.logged(), "gzip in place of zstd"); usedGzip != (method == "zstd" && !readsZstd(t)) {
					t.Errorf("logged %q", r.logged())
				}
			})
		}
	}
}

func readsZstd(t *testing.T) bool { return fluentbittest.IsAtLeast(t, 4, 1) }

// gzipMembers returns what each member of a gzip stream holds.
func gzipMembers(t *testing.T, stream []byte) (members [][]byte) {
	for from := bytes.NewBuffer(stream); from.Len() > 0; {
		reader, err := gzip.NewReader(from)
		if err != nil {
			t.Error(err)
			return nil
		}
		reader.Multistream(false)
		member, _ := io.ReadAll(reader)
		members = append(members, member)
	}
	return members
}

func TestEachFrameIsSmallAndHoldsWholeEntriesAndGroups(t *testing.T) {
	members := make(chan []byte, 1000)
	address := serveRaw(t, func(conn net.Conn) {
		for from := msgpack.NewDecoder(bufio.NewReader(conn)); ; {
			message, err := from.DecodeSlice()
			if err != nil {
				return
			}
			options := message[2].(map[string]any)
			if options["compressed"] == "gzip" {
				for _, member := range gzipMembers(t, message[1].([]byte)) {
					members <- member
				}
			}
			_, _ = conn.Write(forwardtest.Pack(map[string]any{"ack": options["chunk"]}))
		}
	})
	r := start(t, "%s, compress: gzip, retain_metadata: true, heartbeat_type: none", named(address))
	r.send(slices.Concat(padded(t, 700, 9000, 9000, 700), chunkEvents(groupedChunk(3000)...)))
	close(members)

	count := 0
	for member := range members {
		entries, err := forwardtest.Decode("", member)
		open := false
		for _, entry := range entries {
			if entry.IsGroupMarker() {
				open = entry.Time.Unix() == forwardtest.GroupStart
			}
		}
		if err != nil || open || len(member) > 8000 {
			t.Errorf("a frame of %d bytes ends inside a group (%v) or an entry (%v)", len(member), open, err)
		}
		count += len(numbers(entries))
	}
	if count != 2+3001 {
		t.Errorf("%d records were compressed, want all but the two large ones", count)
	}
}

func TestAPeerThatIsNotKnownToReadZstdGetsGzip(t *testing.T) {
	all, servers := peers(t, 1)
	r := start(t, "%s, compress: zstd, keepalive: false, heartbeat_type: none, connect_timeout: 1m", servers)
	r.send(padded(t, 1000))
	r.send(padded(t, 1000))
	var got []string
	for _, m := range all[0].Messages() {
		got = append(got, fmt.Sprint(m.Options["compressed"], " ", len(m.Records)))
	}
	if !slices.Equal(got, []string{"zstd 0", "gzip 1", "gzip 1"}) || !strings.Contains(r.logged(), "gzip in place of zstd") {
		t.Errorf("got %v, and logged %q", got, r.logged())
	}
}
