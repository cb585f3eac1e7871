// Package forward delivers records to Forward peers that it picks by hashing.
//
// Write (write.go) groups its events by peer and tag (group.go). A transfer (transfer.go) takes one
// peer's events to it: the packer (packer.go) makes messages of them, and an exchange (exchange.go)
// sends those over one connection and reads the acks. A slow peer gets several
// transfers side by side (spread.go). What a peer does not take goes to the next one.
// In the background, peers are watched (health.go) and found (discovery.go).
package forward

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/network/nameserver"
	"sluice/internal/output"
	"sluice/internal/output/forward/wire"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

// Output is a forward output.
type Output struct {
	settings    *Settings
	name        string
	scope       telemetry.Scope
	keys        keyMaker
	keepOrder   bool
	spreadAfter time.Duration      // slowAck; tests change it
	template    wire.Endpoint      // what the endpoints of all peers have in common
	nameserver  nameserver.Address // for discovery and the peers that it finds

	peerList  atomic.Pointer[peerList]
	lookupErr atomic.Pointer[error] // of the latest failed look-up
	lookedUp  chan struct{}         // closed once discovery has had its first try, or time enough for it

	lastDelivery timestamp
	setAsideLog  *telemetry.RateLimitedLog
	loops        *loopDetector // nil unless a peer may be a Unix socket

	keyReaders, groupers sync.Pool
	buffers              slicePool[byte]
	messages             slicePool[message]

	stop       context.CancelFunc
	background sync.WaitGroup
}

// KeepOrder makes each peer get its records in the order of Write's events, whatever their keys.
// It is called before Start.
func (o *Output) KeepOrder() { o.keepOrder = true }

// CarriesMetadata implements output.MetadataCarrier.
func (o *Output) CarriesMetadata() bool { return o.settings.RetainMetadata }

// FieldsRead returns the fields that choose a record's peer, under the name of their setting.
func (o *Output) FieldsRead() map[string][]record.Path {
	return map[string][]record.Path{"hash_key": o.settings.HashKey}
}

// SocketPaths returns the paths of the servers that are Unix sockets.
func (o *Output) SocketPaths() (paths []string) {
	for _, server := range o.settings.Servers {
		if path := server.SocketPath(); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// Start implements output.Output.
func (o *Output) Start() {
	ctx, stop := context.WithCancel(context.Background())
	o.stop = stop
	for _, p := range o.peerList.Load().peers {
		p.start(ctx)
	}
	if o.settings.Discovery == nil {
		close(o.lookedUp)
		return
	}
	o.spawn(&o.background, func() { o.discover(ctx) })
}

// Close implements output.Output.
func (o *Output) Close() {
	o.stop()
	o.background.Wait()
}

func (o *Output) spawn(group *sync.WaitGroup, work func()) {
	group.Add(1)
	o.scope.Go(func() {
		defer group.Done()
		work()
	})
}

// Explain implements output.Output. It names the peer that the event goes to while all are up.
func (o *Output) Explain(event output.Event) string {
	keys := o.takeKeyReader()
	defer o.releaseKeyReader(keys)
	key, _ := keys.read(&event)
	list := o.peerList.Load()
	owner := list.pick(key, nil)
	if d := o.settings.Discovery; d != nil && (owner < 0 || !list.discovered) {
		return fmt.Sprintf("key %q, to one of the peers in %s", key, d)
	}
	return fmt.Sprintf("key %q, to peer %s", key, list.peers[owner])
}
