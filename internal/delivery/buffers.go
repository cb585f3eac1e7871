package delivery

import "sync"

const (
	pooledBuffers   = 4
	largestPooled   = 8 << 20
	bufferIncrement = 256 << 10
)

// bufferPool lends the memory that a chunk is copied into, since a write may outlast the host's loan.
// A sync.Pool would keep a chunk's worth for each of the node's cores.
type bufferPool struct {
	mu   sync.Mutex
	free [][]byte
}

func (p *bufferPool) copyOf(lent []byte) []byte {
	var buffer []byte
	p.mu.Lock()
	if last := len(p.free) - 1; last >= 0 {
		buffer, p.free[last], p.free = p.free[last], nil, p.free[:last]
	}
	p.mu.Unlock()
	if cap(buffer) < len(lent) {
		buffer = make([]byte, 0, (len(lent)/bufferIncrement+1)*bufferIncrement)
	}
	return append(buffer[:0], lent...)
}

func (p *bufferPool) put(buffer []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free) < pooledBuffers && cap(buffer) <= largestPooled {
		p.free = append(p.free, buffer)
	}
}
