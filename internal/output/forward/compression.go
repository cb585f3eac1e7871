package forward

import (
	"context"

	"sluice/internal/output/forward/wire"
)

// chooseCompressor returns the compressor for messages on conn, or nil for none. Some peers
// acknowledge zstd without reading it, so each connection is tested first, and gzip takes its place
// if the test fails. After an error conn is of no more use, and the caller opens another.
func (p *peer) chooseCompressor(ctx context.Context, conn *connection, tag string) (*wire.Compressor, error) {
	switch method := p.output.settings.Compress; {
	case method == "none":
		return nil, nil
	case method == "gzip" || p.lacksZstd.Load() || conn.OneMessage:
		return wire.Gzip, nil
	case conn.readsZstd:
		return wire.Zstd, nil
	}
	defer context.AfterFunc(ctx, conn.Abort)()
	err := conn.ProbeZstd(tag, p.output.settings.ConnectTimeout)
	if err == nil {
		conn.readsZstd = true
		return wire.Zstd, nil
	}
	// An idle connection may have been dropped, which says nothing of the peer.
	if ctx.Err() == nil && !conn.wasIdle() {
		p.lacksZstd.Store(true)
		p.gzipLog.Fail(err)
	}
	return nil, err
}
