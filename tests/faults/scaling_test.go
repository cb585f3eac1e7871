package faults

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"sluice/internal/testenv/forwardtest"
)

// Equal amounts of input go in as small chunks and as chunks ten times the size. If cost grew
// with the square of the size, one large chunk would cost a hundred small ones.
func TestTenTimesTheInput(t *testing.T) {
	if !full {
		t.Skip("compares CPU times, so it is left to the full run")
	}
	g := startGauntlet(t)
	var figures []string
	for _, shape := range []struct {
		name  string
		usual int
		chunk func(size int) []byte
	}{
		{"records in a chunk", 4000, func(size int) []byte { return bytes.Repeat(g.entry(0), size) }},
		{"bytes in a record", 300_000, func(size int) []byte {
			return bytes.Repeat(entryWith(string(forwardtest.Pack(object{"log": strings.Repeat("x", size)}))), 5)
		}},
		{"keys in a record", 10_000, func(size int) []byte { return bytes.Repeat(entryWith(string(manyKeys(size))), 3) }},
	} {
		small, large := shape.chunk(shape.usual), shape.chunk(10*shape.usual)
		g.flush("warm-up", large)
		ratio := g.cpuPerFlush(large, 5) / g.cpuPerFlush(small, 50)
		if ratio > 30 {
			t.Errorf("ten times the %s cost %.1f times the CPU", shape.name, ratio)
		}
		figures = append(figures, fmt.Sprintf("%s %.1f", shape.name, ratio))
	}
	must(t, g.agent.Stop())
	g.report("peer, MongoDB, file\t\t\t\t\tCPU ratio for ten times the " + strings.Join(figures, ", "))
}

func (g gauntlet) cpuPerFlush(chunk []byte, times int) float64 {
	used := func() float64 {
		process, err := procfs.NewProc(g.agent.PID())
		must(g, err)
		status, err := process.Stat()
		must(g, err)
		return status.CPUTime()
	}
	before := used()
	for range times {
		must(g, g.agent.Send("timed", chunk))
	}
	// The stand-in has no workers here, so it takes the next chunk only after the last flush.
	must(g, g.agent.Send("empty", nil))
	return (used() - before) / float64(times)
}
