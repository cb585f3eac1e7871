package record

import "runtime"

// prefetcher brings data into the processor's cache shortly before it is read. Chunks and frames were
// written a while ago, often on another core, and in msgpack each length tells where the next one is.
// Read as it comes, the data would cost a wait for memory at every step; here the waits overlap.
type prefetcher struct {
	unloaded int // how many bytes at the end of the data are not loaded yet
	started  bool
}

const cacheLine, prefetchBytes = 64, 16 << 10

// reach is called with what is left of the data, before each record.
func (p *prefetcher) reach(rest []byte) {
	if p.started && len(rest) > p.unloaded {
		return
	}
	p.load(rest)
}

func (p *prefetcher) load(rest []byte) {
	next := rest[:min(len(rest), prefetchBytes)]
	var sum byte
	for i := 0; i < len(next); i += cacheLine {
		sum += next[i]
	}
	runtime.KeepAlive(sum)
	p.started, p.unloaded = true, len(rest)-len(next)
}
