// Package resolver finds the names of many addresses at once, under one time-out, and remembers the answers.
package resolver

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"sluice/internal/telemetry"
)

// maxInFlight bounds a Resolver's sockets and goroutines over all its callers.
// A burst of this many questions also fits the receive buffer that a server has by default.
const maxInFlight = 192

// The ways in which a look-up fails. None quotes the address, so a cached failure takes no memory of its own.
var (
	ErrNoName  = errors.New("the address has no name")
	ErrTimeout = errors.New("the DNS server gave no answer in time")
	ErrServer  = errors.New("the DNS server failed or cannot be reached")
)

// Answer is an address's name without its last dot, or why there is none.
type Answer struct {
	Name string
	Err  error
}

type cachedAnswer struct {
	Answer
	expires time.Time
}

// Options are a Resolver's limits.
type Options struct {
	TTL, Timeout time.Duration
	CacheSize    int
}

// Resolver is safe for concurrent use. Nothing of it runs between calls.
type Resolver struct {
	dns     *net.Resolver
	options Options
	scope   telemetry.Scope
	cache   *lru.Cache[netip.Addr, cachedAnswer]
	slots   chan struct{}
	// replies counts the look-ups that did not time out, which tells a silent server from a busy one.
	replies atomic.Uint64
}

// New touches no network. With a TTL or a cache size of zero, nothing is remembered.
func New(dns *net.Resolver, options Options, scope telemetry.Scope) *Resolver {
	if options.CacheSize < 1 {
		options.CacheSize, options.TTL = 1, 0
	}
	cache, _ := lru.New[netip.Addr, cachedAnswer](options.CacheSize) // it refuses only a size below one
	return &Resolver{dns: dns, options: options, scope: scope, cache: cache, slots: make(chan struct{}, maxInFlight)}
}

// lookup is one address that was not in the cache.
type lookup struct {
	address netip.Addr
	answer  Answer
	// cutShort means that the address had less than half the time-out, or none of it, so its silence proves little.
	cutShort bool
}

// Resolve returns an answer for each of the addresses, which may repeat and have no zone, within one time-out.
func (r *Resolver) Resolve(ctx context.Context, addresses []netip.Addr) map[netip.Addr]Answer {
	answers := map[netip.Addr]Answer{}
	var lookups []lookup
	now := r.scope.Now()
	for _, address := range addresses {
		if _, seen := answers[address]; seen {
			continue
		}
		cached, found := r.cache.Get(address)
		if !found || !now.Before(cached.expires) {
			lookups = append(lookups, lookup{address: address, answer: Answer{Err: ErrTimeout}, cutShort: true})
		}
		answers[address] = cached.Answer
	}
	if len(lookups) == 0 {
		return answers
	}

	repliesBefore := r.replies.Load()
	r.run(ctx, lookups)
	silent := r.replies.Load() == repliesBefore
	expires := r.scope.Now().Add(r.options.TTL)
	for _, done := range lookups {
		answers[done.address] = done.answer
		if ctx.Err() == nil && (silent || !done.cutShort) {
			r.cache.Add(done.address, cachedAnswer{done.answer, expires})
		}
	}
	return answers
}

func (r *Resolver) run(ctx context.Context, lookups []lookup) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, r.options.Timeout)
	defer cancel()
	var running sync.WaitGroup
	defer running.Wait()
	for i := 0; i < len(lookups) && ctx.Err() == nil; i++ {
		select {
		case r.slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		running.Add(1)
		r.scope.Go(func() {
			defer running.Done()
			defer func() { <-r.slots }()
			late := time.Since(began) > r.options.Timeout/2
			l := &lookups[i]
			l.answer = r.ask(ctx, l.address)
			l.cutShort = late && errors.Is(l.answer.Err, ErrTimeout)
		})
	}
}

func (r *Resolver) ask(ctx context.Context, address netip.Addr) Answer {
	// Names that are not valid host names have been left out, so a name is plain text.
	names, err := r.dns.LookupAddr(ctx, address.String())
	failure, _ := errors.AsType[*net.DNSError](err)
	if len(names) == 0 && (ctx.Err() != nil || failure != nil && failure.IsTimeout) {
		return Answer{Err: ErrTimeout}
	}
	r.replies.Add(1)
	switch {
	case len(names) > 0 && names[0] != ".":
		return Answer{Name: strings.TrimSuffix(names[0], ".")}
	case failure == nil || failure.IsNotFound:
		return Answer{Err: ErrNoName}
	}
	return Answer{Err: ErrServer}
}
