package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"sluice/internal/telemetry"
)

const (
	maxClients     = 32
	longestRequest = 4 << 10
	// clientPatience is how long a client has to ask, and to take a Status.
	clientPatience = 5 * time.Second
	// farewellTime is how long a stop waits for a client to take its last message.
	farewellTime = 100 * time.Millisecond
)

// Instance is what a Server shows.
type Instance struct {
	Identity
	Status func() *Status
	Taps   *Taps
	// Bursts may be nil.
	Bursts *Bursts
	// CheckFilter returns an error if a filter names a route or an output that there is not.
	CheckFilter func(Filter) error
	// Reloading reports whether a stop is that of a reload. It may be nil.
	Reloading func() bool
}

// Server answers on the socket of one instance.
type Server struct {
	instance Instance
	scope    telemetry.Scope
	path     string
	listener net.Listener
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu sync.Mutex
	// clients are those that are no taps, the oldest first. Taps have a bound of their own.
	clients []net.Conn
}

// Serve makes the socket at path, in a folder that the caller has locked.
func Serve(path string, instance Instance, scope telemetry.Scope) (*Server, error) {
	listener, err := listen(path)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{instance: instance, scope: scope, path: path, listener: listener, stop: stop}
	s.spawn(func() { s.accept(ctx) })
	if instance.Bursts != nil {
		s.spawn(func() { s.watchBursts(ctx) })
	}
	return s, nil
}

// Close removes the socket and hangs up on the clients. Nothing uses the Instance afterwards.
func (s *Server) Close() {
	_ = os.Remove(s.path) // a client takes one that is left for stale
	s.stop()
	s.listener.Close()
	s.running.Wait()
}

func (s *Server) spawn(work func()) {
	s.running.Add(1)
	s.scope.Go(func() {
		defer s.running.Done()
		work()
	})
}

func (s *Server) accept(ctx context.Context) {
	for ctx.Err() == nil {
		conn, err := s.listener.Accept()
		if err != nil { // most likely the process has no descriptor to spare
			pause(ctx, time.Second)
			continue
		}
		_ = conn.SetDeadline(time.Now().Add(clientPatience)) // it fails only once the connection is closed
		s.admit(conn)
		s.spawn(func() { s.serve(ctx, conn) })
	}
}

func (s *Server) watchBursts(ctx context.Context) {
	for ctx.Err() == nil {
		wait := s.instance.Bursts.poll(time.Now(), s.instance.Status)
		pause(ctx, wait)
	}
}

func (s *Server) status() *Status {
	status := s.instance.Status()
	if s.instance.Bursts != nil {
		s.instance.Bursts.setRates(status)
	}
	return status
}

// admit makes room by hanging up on the oldest client, so that those which hang shut nobody out.
func (s *Server) admit(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.clients) == maxClients {
		s.clients[0].Close()
		s.clients = slices.Delete(s.clients, 0, 1)
	}
	s.clients = append(s.clients, conn)
}

func (s *Server) forget(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients = slices.DeleteFunc(s.clients, func(other net.Conn) bool { return other == conn })
}

func (s *Server) serve(ctx context.Context, conn net.Conn) {
	defer s.forget(conn)
	defer conn.Close()
	ended := make(chan struct{})
	defer close(ended)
	s.spawn(func() { closeAtStop(ctx, conn, ended) })

	out := json.NewEncoder(conn)
	if out.Encode(Greeting{Protocol: protocolVersion, Identity: s.instance.Identity}) != nil {
		return
	}
	if err := s.answer(ctx, conn, out); err != nil {
		_ = out.Encode(Message{Error: err.Error()}) // the client may be gone
	}
}

// closeAtStop keeps a client that neither writes nor reads from holding up the stop.
func closeAtStop(ctx context.Context, conn net.Conn, ended <-chan struct{}) {
	select {
	case <-ended:
		return
	case <-ctx.Done():
	}
	select {
	case <-ended:
	case <-time.After(farewellTime):
		conn.Close()
	}
}

func (s *Server) answer(ctx context.Context, conn net.Conn, out *json.Encoder) error {
	var request Request
	in := json.NewDecoder(io.LimitReader(conn, longestRequest))
	in.DisallowUnknownFields()
	if in.Decode(&request) != nil {
		return errors.New("the request cannot be read; use sluice top or sluice tap")
	}
	if request.Tap == nil {
		return out.Encode(Message{Status: s.status()})
	}
	if err := s.instance.CheckFilter(*request.Tap); err != nil {
		return err
	}
	tap, err := s.instance.Taps.add(*request.Tap)
	if err != nil {
		return err
	}
	defer s.instance.Taps.remove(tap)
	s.forget(conn)

	// A tap may be read slowly, as through a pager. It ends when the client hangs up, or sends much more.
	_ = conn.SetDeadline(time.Time{})
	tapping, hangUp := context.WithCancel(ctx)
	s.spawn(func() {
		defer hangUp()
		_, _ = io.CopyN(io.Discard, conn, longestRequest)
	})
	if err := out.Encode(Message{}); err != nil {
		return err
	}
	err = tap.send(tapping, conn)
	if err != nil || ctx.Err() == nil {
		return err
	}
	return out.Encode(Message{Skipped: tap.discard(), Reloading: s.instance.Reloading != nil && s.instance.Reloading()})
}

func pause(ctx context.Context, span time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(span):
	}
}
