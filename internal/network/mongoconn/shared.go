package mongoconn

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/singleflight"

	"sluice/internal/network/ssl"
	"sluice/internal/telemetry"
)

// disconnectTimeout bounds the last command to a server that may be gone.
const disconnectTimeout = 200 * time.Millisecond

// clients belongs to the process, since the outputs of different instances can share a client too.
// It is empty whenever every Conn is closed.
var clients = clientSet{byKey: map[clientKey]*sharedClient{}}

// clientKey holds the password, so it is never printed.
type clientKey struct {
	address string
	ssl     ssl.Settings
	flags   string
}

// clientSet counts the users of each client. It is safe for concurrent use.
type clientSet struct {
	mu    sync.Mutex
	byKey map[clientKey]*sharedClient
}

type sharedClient struct {
	key   clientKey
	users int // guarded by the clientSet's lock

	slots, slowSlots chan struct{} // one item for each slot of Limit that is taken

	opening singleflight.Group
	mu      sync.Mutex
	client  *Client // nil until it is opened
	closed  bool
}

func (s *clientSet) acquire(key clientKey) *sharedClient {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey[key] == nil {
		s.byKey[key] = &sharedClient{key: key, slots: make(chan struct{}, slots), slowSlots: make(chan struct{}, slots)}
	}
	shared := s.byKey[key]
	shared.users++
	return shared
}

func (s *clientSet) release(shared *sharedClient) {
	s.mu.Lock()
	shared.users--
	last := shared.users == 0
	if last {
		delete(s.byKey, shared.key)
	}
	s.mu.Unlock()
	if last {
		shared.close()
	}
}

// get returns the client. If there is none yet, it opens one with the options that settings returns.
func (s *sharedClient) get(ctx context.Context, scope telemetry.Scope, settings func() *options.ClientOptions) (*Client, error) {
	if client := s.current(); client != nil {
		return client, nil
	}
	// The driver resolves mongodb+srv without a context, so only a goroutine can be left waiting.
	opened := s.opening.DoChan("", func() (any, error) {
		return nil, scope.Guard(func() error { return s.open(settings()) })
	})
	select {
	case result := <-opened:
		if result.Err != nil {
			return nil, result.Err
		}
		return s.current(), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *sharedClient) current() *Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.client
}

func (s *sharedClient) open(settings *options.ClientOptions) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("the connection is closed")
	}
	if s.client == nil {
		s.client, err = connect(settings)
	}
	return err
}

func (s *sharedClient) close() {
	s.mu.Lock()
	s.closed = true
	client := s.client
	s.mu.Unlock()
	if client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), disconnectTimeout)
	defer cancel()
	_ = client.Disconnect(ctx) // it closes every socket whether or not the server answers
}
