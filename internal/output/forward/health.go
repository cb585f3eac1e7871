package forward

import (
	"context"
	"time"

	"sluice/internal/tick"
)

const (
	// udpMisses is how many UDP heartbeats in a row may be lost before a peer is down.
	udpMisses = 3
	// leastUDPWait keeps a short heartbeat_interval from failing a peer that is merely far away.
	leastUDPWait = time.Second
)

// watch sends heartbeats while the peer is up, and tries it while it is down, until ctx ends.
func (p *peer) watch(ctx context.Context) {
	misses := 0
	for tick.Wait(ctx.Done(), p.output.settings.HeartbeatInterval) {
		// Guard logs a panic, and the watch must go on.
		_ = p.output.scope.Guard(func() error {
			misses = p.checkHealth(ctx, misses)
			return nil
		})
	}
}

// checkHealth is one turn of watch. It takes and returns the number of heartbeats missed in a row.
func (p *peer) checkHealth(ctx context.Context, misses int) int {
	p.connections.closeStale()
	if p.down.Load() {
		p.tryToRestore(ctx)
		return 0
	}
	err := p.heartbeat(ctx)
	if err == nil || ctx.Err() != nil {
		return 0
	}
	misses++
	if misses >= udpMisses || p.output.settings.HeartbeatType == "tcp" {
		p.fail(err, "")
	}
	return misses
}

// heartbeat opens no connection while there is one, which the kernel's keep-alive probes watch.
func (p *peer) heartbeat(ctx context.Context) error {
	switch kind := p.output.settings.HeartbeatType; {
	case kind == "udp":
		return p.ping(ctx)
	case kind == "tcp" && p.connections.isEmpty():
		return p.connect(ctx)
	}
	return nil
}

func (p *peer) ping(ctx context.Context) error {
	return p.endpoint.Ping(ctx, max(leastUDPWait, p.output.settings.HeartbeatInterval))
}

func (p *peer) tryToRestore(ctx context.Context) {
	settings := p.output.settings
	failed := p.latestFailure()
	// recover_wait keeps keys from moving to and fro. With no peer up, it would only delay them.
	if time.Since(failed.at) < settings.RecoverWait && p.output.peerList.Load().anyUp() {
		return
	}
	var err error
	if settings.HeartbeatType == "udp" {
		err = p.ping(ctx)
	}
	if err == nil && failed.unackedTag != "" {
		err = p.probe(ctx, failed.unackedTag, 0, settings.AckTimeout)
	} else if err == nil {
		err = p.connect(ctx)
	}
	if ctx.Err() == nil {
		p.noteRestoreResult(failed, err)
	}
}

// connect opens a connection for the next Write. It goes through all handshakes, since receivers
// log a broken one as an error.
func (p *peer) connect(ctx context.Context) error {
	conn, err := p.connections.open(ctx)
	if err == nil {
		p.connections.release(conn)
	}
	return err
}

// probe has the peer acknowledge an empty message. The tag is one that it was sent before, since
// Fluentd warns of a tag that it has no route for.
func (p *peer) probe(ctx context.Context, tag string, padding int, timeout time.Duration) error {
	conn, err := p.endpoint.Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Abort)()
	return conn.Probe(tag, padding, timeout)
}
