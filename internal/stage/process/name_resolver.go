package process

import (
	"iter"
	"net"
	"net/netip"
	"time"

	"sluice/internal/network/nameserver"
	"sluice/internal/record"
	"sluice/internal/stage/process/resolver"
)

type nameResolverSettings struct {
	Common
	Source
	Target
	Parsing
	Resolvers []nameserver.Address `key:"resolver" alias:"resolvers" doc:"The DNS server to ask, as host or host:port, or several to try in turn. By default the system's."`
	TTL       time.Duration        `key:"ttl" default:"60s" doc:"How long a name, or a failure, is remembered at most. An answer's own TTL counts if it is shorter."`
	CacheSize int                  `key:"cache_size" default:"10000" min:"0" doc:"How many addresses are remembered."`
	Timeout   time.Duration        `key:"timeout,positive" default:"1s" doc:"How long a chunk waits for all its look-ups together, at most."`
}

func (s *nameResolverSettings) build(shared *Shared) func() worker {
	var servers []*net.Resolver
	for _, address := range s.Resolvers {
		servers = append(servers, address.Resolver())
	}
	if len(servers) == 0 {
		servers = append(servers, nameserver.Address{}.Resolver())
	}
	// No other step has this key. The resolver is a resource so that it is closed.
	names, _ := share(shared, s, func() (resolverResource, error) {
		options := resolver.Options{TTL: s.TTL, Timeout: s.Timeout, CacheSize: s.CacheSize}
		return resolverResource{resolver.New(servers, options, shared.scope)}, nil
	})
	return fieldWorkers(&s.Common, &s.Source, &s.Target, oneValue, func() fieldWorker {
		return &nameResolver{names: names.Resolver, answers: map[netip.Addr]resolver.Answer{}}
	})
}

type resolverResource struct{ *resolver.Resolver }

func (resolverResource) Start() {}

type nameResolver struct {
	names   *resolver.Resolver
	answers map[netip.Addr]resolver.Answer // for the current run
}

func (n *nameResolver) preview(call Call, values iter.Seq[record.Value]) {
	for value := range values {
		for item := range itemsOf(value) {
			if address, err := addressIn(item); err == nil {
				n.answers[address] = resolver.Answer{Err: resolver.ErrTimeout}
			}
		}
	}
	n.names.Resolve(call.Ctx, n.answers)
}

func (n *nameResolver) apply(f *field) error { return f.eachItem(n.setName) }

func (n *nameResolver) setName(f *field) error {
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

func (n *nameResolver) end() { clear(n.answers) }
