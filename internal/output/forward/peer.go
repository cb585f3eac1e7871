package forward

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/output/forward/wire"
	"sluice/internal/telemetry"
)

// peer is one receiver and what is known of it. It counts as up until something fails.
type peer struct {
	output      *Output
	name        string
	endpoint    wire.Endpoint
	connections connectionPool

	// usualSize is usualMessageSize, or less once the peer has shown that it takes less.
	usualSize  atomic.Int64
	lacksZstd  atomic.Bool
	lastHangUp timestamp // also set when it is restored after giving no ack
	refusals   *refusalHistory

	downLog, sizeLog, gzipLog *telemetry.RateLimitedLog
	gauge                     prometheus.Gauge
	stop                      context.CancelFunc

	down    atomic.Bool // changed under mu
	mu      sync.Mutex
	failure failure // the latest; it stays after the peer is restored
}

type failure struct {
	cause error
	at    time.Time
	// unackedTag is set if the peer took a message and gave no ack. Only an ack then restores it.
	unackedTag string
}

func newPeer(o *Output, name string, endpoint wire.Endpoint) *peer {
	p := &peer{
		output: o, name: name, endpoint: endpoint,
		connections: connectionPool{endpoint: endpoint, settings: o.settings},
		refusals:    newRefusalHistory(),
	}
	p.usualSize.Store(usualMessageSize)
	scope := o.scope.With("peer", p.String())
	p.downLog = scope.WarningLog("a peer is down")
	p.sizeLog = scope.WarningLog("a peer refuses large messages; lower max_message_size or raise the peer's limit")
	p.gzipLog = scope.WarningLog("a peer gets gzip in place of zstd, which only Fluent Bit 4.1 and later are known to read")
	return p
}

func (p *peer) String() string {
	if p.name == p.endpoint.Address || p.name == unixScheme+p.endpoint.Address {
		return p.name
	}
	return fmt.Sprintf("%s (%s)", p.name, p.endpoint.Address)
}

// start watches the peer until ctx ends or stop is called.
func (p *peer) start(ctx context.Context) {
	ctx, p.stop = context.WithCancel(ctx)
	series := peerSeries{p.output.scope.Metrics.PeerUp, p.output.name, p.name}
	p.gauge = series.acquire()
	p.gauge.Set(1)
	p.output.spawn(&p.output.background, func() {
		defer series.release()
		defer p.connections.close()
		p.watch(ctx)
	})
}

// fail marks the peer down.
func (p *peer) fail(cause error, unackedTag string) {
	p.mu.Lock()
	if unackedTag == "" && p.down.Load() {
		unackedTag = p.failure.unackedTag
	}
	p.failure = failure{cause, time.Now(), strings.Clone(unackedTag)}
	p.down.Store(true)
	p.gauge.Set(0)
	p.downLog.Fail(cause)
	p.mu.Unlock()
	p.connections.closeAllIdle()
}

func (p *peer) latestFailure() failure {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failure
}

// noteRestoreResult notes how a try to restore the peer went, which began after the given failure.
// A later failure outweighs its success.
func (p *peer) noteRestoreResult(after failure, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err != nil:
		p.failure.cause = err
		p.downLog.Fail(err)
	case p.failure.at.Equal(after.at):
		// It may have restarted as another version, or with another limit.
		p.usualSize.Store(usualMessageSize)
		p.lacksZstd.Store(false)
		if after.unackedTag != "" {
			p.lastHangUp.setToNow()
		}
		p.down.Store(false)
		p.gauge.Set(1)
		p.downLog.Recover("a peer is up again")
	}
}

// noteSizeLimit spares later Writes the search for a size that the peer takes.
func (p *peer) noteSizeLimit(refused, taken int) {
	p.usualSize.Store(int64(taken))
	p.sizeLog.Fail(fmt.Errorf("it refused %d bytes, and took the same records in messages of up to %d", refused, taken))
}
