package mongoconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"sluice/internal/network/ssl"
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

// idleTimeout closes the connections that a burst opened. Thousands of agents may share one server.
const idleTimeout = 30 * time.Second

// Conn is one user of a client, which is opened when first needed and is shared by all the Conns of
// the process that have the same servers, login and options. It is safe for concurrent use.
// Neither its errors nor its client's hold the password.
type Conn struct {
	scope        telemetry.Scope
	address      uri
	database     string
	ssl          ssl.Settings
	tls          *tls.Config
	writeConcern *writeconcern.WriteConcern

	mu     sync.Mutex
	shared *sharedClient // nil before the first use and after Close
	closed bool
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
func (c *Conn) Client(ctx context.Context) (*Client, error) {
	shared := c.acquire()
	if shared == nil {
		return nil, errors.New("the connection is closed")
	}
	client, err := shared.get(ctx, c.scope, func() *options.ClientOptions { return c.clientOptions(c.address) })
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", c, err)
	}
	return client, nil
}

// acquire returns nil after Close.
func (c *Conn) acquire() *sharedClient {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shared == nil && !c.closed {
		c.shared = clients.acquire(c.key())
	}
	return c.shared
}

// key is equal for two Conns that would make the same client.
func (c *Conn) key() clientKey {
	address := c.address
	if address.user == "" || address.has("authSource") {
		address.database = "" // all that it decides is where a user signs in
	}
	key := clientKey{address: address.reveal(), ssl: c.ssl}
	// These two are pointers, so they are compared as text.
	key.ssl.SSL, key.ssl.Verify = nil, nil
	for _, flag := range []*bool{c.ssl.SSL, c.ssl.Verify} {
		key.flags += fmt.Sprint(flag != nil, flag != nil && *flag, " ")
	}
	return key
}

// Close gives up the client. Its last user closes its connections, promptly even in an outage.
func (c *Conn) Close() {
	c.mu.Lock()
	shared := c.shared
	c.shared = nil
	c.closed = true
	c.mu.Unlock()
	if shared != nil {
		clients.release(shared)
	}
}

func (c *Conn) clientOptions(address uri) *options.ClientOptions {
	settings := options.Client().SetAppName("sluice")
	settings.SetServerSelectionTimeout(serverSelectionTimeout)
	settings.SetHeartbeatInterval(heartbeatInterval)
	settings.SetConnectTimeout(connectTimeout)
	settings.SetMaxConnIdleTime(idleTimeout)
	// Polling takes one connection to each server, where the driver's default takes two.
	settings.SetServerMonitoringMode(options.ServerMonitoringModePoll)
	// Each user bounds its own commands, and see Limit. A hard limit would let one's slow collections hold up another.
	settings.SetMaxPoolSize(0)
	settings.ApplyURI(address.reveal())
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
