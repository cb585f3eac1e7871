package pipeline

import (
	"slices"

	"sluice/internal/record"
)

// HandBack is one way in which records leave through a Unix socket, which may lead to the same agent.
type HandBack struct {
	Output, Socket string
	// Tag is an example of the tag that they leave with, and Exact says that it is the only one.
	Tag   string
	Exact bool
}

// HandBacks lists the ways in which records that arrive with the given tag can reach a Unix socket.
func (p *Pipeline) HandBacks(arriving string) (ways []HandBack) {
	for _, b := range p.routes {
		tag := arriving
		if !b.tag.IsZero() {
			tag = string(b.tag.Append(nil, record.Tag{Text: arriving}, new(record.View), new(record.Finder)))
		}
		exact := !b.tag.IsZero() && b.tag.IsConstant()
		for _, number := range b.outputs {
			ways = append(ways, p.handBacksOf(p.outputs[number], tag, exact)...)
		}
		for _, number := range slices.Concat(p.top.reemitTo, b.reemitTo) {
			ways = append(ways, p.handBacksOf(p.outputs[number], record.ReemitPrefix+tag, exact)...)
		}
	}
	return ways
}

// handBacksOf covers an output and its chain of secondaries.
func (p *Pipeline) handBacksOf(d *configuredOutput, tag string, exact bool) (ways []HandBack) {
	// The chain may be a circle, which Load has reported.
	for steps := 0; d != nil && steps < len(p.outputs); steps++ {
		if forward, ok := d.Output.(interface{ SocketPaths() []string }); ok {
			for _, socket := range forward.SocketPaths() {
				ways = append(ways, HandBack{d.Name, socket, tag, exact})
			}
		}
		d = p.output(d.Secondary)
	}
	return ways
}
