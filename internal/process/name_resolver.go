package process

import (
	"iter"
	"net/netip"
	"time"

	"sluice/internal/nameserver"
	"sluice/internal/process/resolver"
	"sluice/internal/record"
)

type nameResolverSettings struct {
	Common
	Source
	Target
	Resolver  nameserver.Address `key:"resolver" doc:"The DNS server to ask, as host or host:port. By default the system's."`
	TTL       time.Duration      `key:"ttl" default:"60s" doc:"How long a name, or a failure, is remembered."`
	CacheSize int                `key:"cache_size" default:"10000" min:"0" doc:"How many addresses are remembered."`
	Timeout   time.Duration      `key:"timeout,positive" default:"1s" doc:"How long a chunk waits for all its look-ups together."`
}

func (s *nameResolverSettings) build(shared *Shared) func() worker {
	names := resolver.New(s.Resolver.Resolver(), resolver.Options{TTL: s.TTL, Timeout: s.Timeout, CacheSize: s.CacheSize}, shared.scope)
	return fieldWorkers(&s.Common, &s.Source, &s.Target, oneValue, func() fieldWorker { return &nameResolver{names: names} })
}

type nameResolver struct {
	names     *resolver.Resolver
	addresses []netip.Addr
	answers   map[netip.Addr]resolver.Answer // for the current run
}

func (n *nameResolver) preview(call Call, values iter.Seq[record.Value]) {
	n.addresses = n.addresses[:0]
	for value := range values {
		if address, err := addressIn(value); err == nil {
			n.addresses = append(n.addresses, address)
		}
	}
	n.answers = n.names.Resolve(call.Ctx, n.addresses)
}

func (n *nameResolver) apply(f *field) error {
	address, err := addressIn(f.value)
	if err != nil {
		return err
	}
	answer, asked := n.answers[address]
	if !asked {
		return resolver.ErrTimeout // only after a panic in preview
	}
	if answer.Err == nil {
		f.set(f.batch.NewText([]byte(answer.Name)))
	}
	return answer.Err
}

func (n *nameResolver) end() { n.answers = nil }
