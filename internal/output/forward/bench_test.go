package forward

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/output"
)

// ackOnly acknowledges messages as this output writes them, at as little cost as it can.
func ackOnly(conn net.Conn) {
	in := bufio.NewReaderSize(conn, 256<<10)
	head, ack := make([]byte, 64), append([]byte("\x81\xa3ack"), make([]byte, 25)...)
	for {
		if _, err := io.ReadFull(in, head[:2]); err != nil {
			return
		}
		tag := int(head[1] & 0x1f)
		_, _ = io.ReadFull(in, head[:tag+5])
		_, _ = in.Discard(int(binary.BigEndian.Uint32(head[tag+1:])))
		_, _ = in.ReadSlice('k') // up to the end of "chunk", or to a size that looks like it
		if next, _ := in.Peek(1); len(next) == 1 && next[0] != 0xb8 {
			_, _ = in.ReadSlice('k')
		}
		_, _ = io.ReadFull(in, ack[5:])
		_, _ = conn.Write(ack)
	}
}

// kubernetesEvents returns a 2 MB flush of 700-byte records from 48 pods in 8 namespaces,
// each pod writing run records at a time.
func kubernetesEvents(t testing.TB, run int) []output.Event {
	bodies := make([]string, 2880)
	for n := range bodies {
		pod := n / run % 48
		bodies[n] = fmt.Sprintf(`{"log":"%d %s","stream":"stdout","kubernetes":{"pod_name":"web-%d","namespace_name":"ns%d",`+
			`"labels":{"app":"web","tier":"front"},"host":"node-1","container_name":"nginx","docker_id":"%s"}}`,
			n, strings.Repeat("GET /index.html ", 20), pod, pod%8, strings.Repeat("0123456789abcdef", 14))
	}
	events := tagged(t, "", bodies...)
	for n := range events {
		events[n].Tag.Text = fmt.Sprint("ns", n/run%8)
	}
	return events
}

func startAgainstAckOnly(t testing.TB, peers int, settings string) *rig {
	var addresses []string
	for range peers {
		addresses = append(addresses, serveRaw(t, ackOnly))
	}
	return start(t, "%s, heartbeat_type: none, %s", named(addresses...), settings)
}

func TestAWriteAllocatesNothingPerRecord(t *testing.T) {
	r := startAgainstAckOnly(t, 2, "hash_key: kubernetes.pod_name")
	events := kubernetesEvents(t, 1)
	results := make([]output.Result, len(events))
	allocations := testing.AllocsPerRun(20, func() {
		clear(results)
		if err := r.Write(t.Context(), events, results); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > float64(len(events))/10 { // the race detector empties pools at random
		t.Errorf("%v allocations for %d records", allocations, len(events))
	}
}

func processCPU() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// BenchmarkWrite times Partition and Write together. The CPU figure is the whole process's:
// it includes the kernel, and the receivers too.
func BenchmarkWrite(b *testing.B) {
	const byPod = "hash_key: kubernetes.pod_name"
	for _, c := range []struct {
		name       string
		peers, run int
		settings   string
		keepOrder  bool
	}{
		{"tag/runs", 2, 60, "", false},
		{"tag/interleaved", 2, 1, "", false},
		{"tag/interleaved/kept in order", 2, 1, "", true},
		{"field/runs", 2, 60, byPod, false},
		{"field/interleaved", 2, 1, byPod, false},
		{"field/interleaved/20 peers", 20, 1, byPod, false},
		{"gzip", 2, 60, "compress: gzip", false},
		{"zstd", 2, 60, "compress: zstd", false},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := startAgainstAckOnly(b, c.peers, c.settings)
			r.keepOrder = c.keepOrder
			events := kubernetesEvents(b, c.run)
			results := make([]output.Result, len(events))
			names := make([]string, len(events))
			b.ReportAllocs()
			before := processCPU()
			for b.Loop() {
				clear(results)
				r.Partition(events, names)
				if err := r.Write(b.Context(), events, results); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(processCPU()-before)/float64(b.N*len(events)), "cpu-ns/record")
		})
	}
}
