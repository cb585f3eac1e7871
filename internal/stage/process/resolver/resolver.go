// Package resolver finds the names of many addresses at once, and remembers the answers. It keeps a
// slow or silent DNS server from holding its callers up for long.
package resolver

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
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

// lookup is one question that is under way. Its answer may be read once done is closed.
type lookup struct {
	answer Answer
	done   chan struct{}
}

// Options are a Resolver's limits.
type Options struct {
	TTL, Timeout time.Duration
	CacheSize    int
}

// Resolver is safe for concurrent use. A look-up that its caller stopped waiting for goes on to fill
// the cache, so a Resolver must be closed.
type Resolver struct {
	servers   []*net.Resolver
	preferred atomic.Int32 // the server that replied last
	options   Options
	scope     telemetry.Scope
	cache     *lru.Cache[netip.Addr, cachedAnswer]
	budget    waitBudget

	ctx     context.Context // of all look-ups
	cancel  context.CancelFunc
	running sync.WaitGroup
	slots   chan struct{} // holds a token for each look-up that may still start

	mu       sync.Mutex
	inFlight map[netip.Addr]*lookup
}

// New touches no network. It needs at least one server. With a TTL or a cache size of zero, nothing is remembered.
func New(servers []*net.Resolver, options Options, scope telemetry.Scope) *Resolver {
	if options.CacheSize < 1 {
		options.CacheSize, options.TTL = 1, 0
	}
	r := &Resolver{
		servers: servers, options: options, scope: scope, budget: waitBudget{timeout: options.Timeout},
		slots: make(chan struct{}, maxInFlight), inFlight: map[netip.Addr]*lookup{},
	}
	r.cache, _ = lru.New[netip.Addr, cachedAnswer](options.CacheSize) // it refuses only a size below one
	r.ctx, r.cancel = context.WithCancel(context.Background())
	for range maxInFlight {
		r.slots <- struct{}{}
	}
	return r
}

// Close ends the look-ups that are under way. No call to Resolve may run beside or after it.
func (r *Resolver) Close() {
	r.cancel()
	r.running.Wait()
}

// Resolve fills in the answer for each address in the map. The addresses must have no zone.
// It returns within one time-out, and as soon as ctx ends.
func (r *Resolver) Resolve(ctx context.Context, answers map[netip.Addr]Answer) {
	var unknown []netip.Addr
	now := r.scope.Now()
	for address := range answers {
		cached, found := r.cache.Get(address)
		if !found || !now.Before(cached.expires) {
			cached.Answer = Answer{Err: ErrTimeout}
			unknown = append(unknown, address)
		}
		answers[address] = cached.Answer
	}
	if len(unknown) == 0 {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, r.budget.available(now))
	defer cancel()
	lookups := make([]*lookup, 0, len(unknown))
	for _, address := range unknown {
		l := r.start(ctx, address)
		if l == nil {
			break
		}
		lookups = append(lookups, l)
	}
	for i, l := range lookups {
		if receive(ctx, l.done) {
			answers[unknown[i]] = l.answer
		}
	}
	if slices.ContainsFunc(unknown, func(address netip.Addr) bool { return errors.Is(answers[address].Err, ErrTimeout) }) {
		r.budget.spend(now, r.scope.Now())
	}
}

// receive waits for a channel until ctx ends, and reports whether it received. A channel that is ready wins.
func receive(ctx context.Context, c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
	}
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

// start returns the look-up of an address, which may be under way already. It returns nil if ctx
// ends while all slots are taken.
func (r *Resolver) start(ctx context.Context, address netip.Addr) *lookup {
	gotSlot := receive(ctx, r.slots)
	if !gotSlot {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.inFlight[address]; l != nil {
		r.slots <- struct{}{}
		return l
	}
	l := &lookup{answer: Answer{Err: ErrServer}, done: make(chan struct{})}
	r.inFlight[address] = l
	r.running.Add(1)
	r.scope.Go(func() {
		defer r.finish(address, l)
		var ttl time.Duration
		l.answer, ttl = r.askServers(address)
		r.cache.Add(address, cachedAnswer{l.answer, r.scope.Now().Add(ttl)})
	})
	return l
}

func (r *Resolver) finish(address netip.Addr, l *lookup) {
	r.mu.Lock()
	delete(r.inFlight, address)
	r.mu.Unlock()
	r.slots <- struct{}{}
	close(l.done)
	r.running.Done()
}

// askServers tries the servers in turn, each for an equal part of the time-out.
// It returns the answer, and how long that may be remembered.
func (r *Resolver) askServers(address netip.Addr) (answer Answer, ttl time.Duration) {
	first := int(r.preferred.Load())
	for i := range r.servers {
		server := (first + i) % len(r.servers)
		ctx, cancel := context.WithTimeout(r.ctx, r.options.Timeout/time.Duration(len(r.servers)))
		answer, ttl = ask(ctx, r.servers[server], address, r.options.TTL)
		cancel()
		if answer.Err == nil || errors.Is(answer.Err, ErrNoName) {
			r.preferred.Store(int32(server))
			break
		}
	}
	return answer, ttl
}
