package telemetry

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"
)

const (
	maxScrapeConnections = 32
	scrapeTimeout        = 10 * time.Second
)

// Servers serves metrics for the instances of one process, which may share addresses.
// The zero Servers is ready, and has no port open.
type Servers struct {
	mu        sync.Mutex
	byAddress map[string]*server
}

type server struct {
	http     *http.Server
	listener net.Listener
	sources  prometheus.Gatherers // the runtime's, then each instance's
}

// Serve adds the scope's metrics to /metrics at address, until stop is called.
// The port closes with its last user.
func (s *Servers) Serve(address string, scope Scope) (stop func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shared := s.byAddress[address]
	if shared == nil {
		shared, err = s.listen(address, scope)
		if err != nil {
			return nil, fmt.Errorf("metrics_listen: %w", err)
		}
		if s.byAddress == nil {
			s.byAddress = map[string]*server{}
		}
		s.byAddress[address] = shared
	}
	shared.sources = append(shared.sources, scope.Metrics)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		shared.sources = slices.DeleteFunc(shared.sources, func(g prometheus.Gatherer) bool { return g == scope.Metrics })
		if len(shared.sources) == 1 {
			// The listener too, in case the server has not picked it up yet.
			_, _ = shared.http.Close(), shared.listener.Close()
			delete(s.byAddress, address)
		}
	}, nil
}

func (s *Servers) listen(address string, scope Scope) (*server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	runtime := prometheus.NewRegistry()
	runtime.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	shared := &server{listener: listener, sources: prometheus.Gatherers{runtime}}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		sources := slices.Clone(shared.sources)
		s.mu.Unlock()
		promhttp.HandlerFor(sources, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
	})
	shared.http = &http.Server{
		Handler: mux, ReadTimeout: scrapeTimeout, WriteTimeout: scrapeTimeout, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 16 << 10, ErrorLog: slog.NewLogLogger(scope.Log.Handler(), slog.LevelDebug),
	}
	scope.Go(func() { _ = shared.http.Serve(netutil.LimitListener(listener, maxScrapeConnections)) })
	return shared, nil
}
