package mongoconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"golang.org/x/sync/singleflight"

	"sluice/internal/ssl"
	"sluice/internal/telemetry"
)

// The driver's own waits would hide an outage for 30 s and more. A connection string may set others.
const (
	serverSelectionTimeout = 2 * time.Second
	// A server that falls silent is given up, with the commands that wait for it, after one heartbeat
	// and two connect time-outs.
	heartbeatInterval = 2 * time.Second
	connectTimeout    = 3 * time.Second
)

// farewell bounds the goodbye to a server that may be gone.
const farewell = 200 * time.Millisecond

// Conn is one lazily opened client. It is safe for concurrent use.
// Neither its errors nor its client's hold the password.
type Conn struct {
	scope        telemetry.Scope
	address      uri
	database     string
	ssl          ssl.Settings
	tls          *tls.Config
	writeConcern *writeconcern.WriteConcern

	opening singleflight.Group
	mu      sync.Mutex
	client  *mongo.Client
	closed  bool
}

// Database returns the database that the connection string names, or "".
func (c *Conn) Database() string { return c.database }

// WriteConcern returns the connection string's write concern, or nil.
func (c *Conn) WriteConcern() *writeconcern.WriteConcern { return c.writeConcern }

// String returns the servers, for messages.
func (c *Conn) String() string { return c.address.hosts }

// Client returns the client, which it makes on first use. That does not wait for a server: an
// operation does, for 2 s unless the connection string says otherwise. It fails only if
// mongodb+srv cannot be resolved or a file cannot be read, and the next call tries again.
func (c *Conn) Client(ctx context.Context) (*mongo.Client, error) {
	c.mu.Lock()
	client := c.client
	c.mu.Unlock()
	if client != nil {
		return client, nil
	}
	// The driver resolves mongodb+srv without a context, so only a goroutine can be left waiting.
	opened := c.opening.DoChan("", func() (client any, err error) {
		err = c.scope.Guard(func() (err error) {
			client, err = c.open()
			return err
		})
		return client, err
	})
	select {
	case result := <-opened:
		client, _ = result.Val.(*mongo.Client)
		return client, result.Err
	case <-ctx.Done():
		return nil, fmt.Errorf("looking up %s: %w", c, ctx.Err())
	}
}

func (c *Conn) open() (*mongo.Client, error) {
	settings := c.clientOptions(c.address)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errors.New("the connection is closed")
	}
	if c.client == nil {
		client, err := mongo.Connect(settings)
		if err != nil {
			return nil, fmt.Errorf("connecting to %s: %w", c, err)
		}
		c.client = client
	}
	return c.client, nil
}

// Close frees the client, if there is one, promptly even in an outage.
func (c *Conn) Close() {
	c.mu.Lock()
	client := c.client
	c.client, c.closed = nil, true
	c.mu.Unlock()
	if client != nil {
		ctx, cancel := context.WithTimeout(context.Background(), farewell)
		defer cancel()
		_ = client.Disconnect(ctx) // it closes every socket whether or not the server answers
	}
}

func (c *Conn) clientOptions(address uri) *options.ClientOptions {
	settings := options.Client().SetAppName("sluice").SetServerSelectionTimeout(serverSelectionTimeout).
		SetHeartbeatInterval(heartbeatInterval).SetConnectTimeout(connectTimeout).
		ApplyURI(address.reveal())
	settings.TLSConfig = c.mergeTLS(settings.TLSConfig)
	return settings
}

// mergeTLS lays the ssl settings over the connection string's TLS options.
func (c *Conn) mergeTLS(fromURI *tls.Config) *tls.Config {
	switch {
	case c.ssl.SSL != nil && !*c.ssl.SSL:
		return nil
	case c.tls == nil:
		return fromURI
	case fromURI == nil:
		return c.tls
	}
	merged := c.tls.Clone()
	merged.Certificates = fromURI.Certificates // GetClientCertificate, if set, comes first
	if merged.RootCAs == nil {
		merged.RootCAs = fromURI.RootCAs
	}
	if c.ssl.Verify == nil {
		merged.InsecureSkipVerify = fromURI.InsecureSkipVerify
	}
	return merged
}
