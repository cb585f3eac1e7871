package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"syscall"
	"time"
)

// ErrNotRunning is wrapped by the error for a socket that is missing or stale, or whose agent hangs up.
var ErrNotRunning = errors.New("no agent is running")

// agentPatience is how long an agent has to greet and to answer.
const agentPatience = 10 * time.Second

// Client is a connection to an instance, for one request.
type Client struct {
	Identity
	path    string
	conn    net.Conn
	in      *json.Decoder
	release func() bool
}

// Dial connects to the socket at path. The connection ends with ctx.
func Dial(ctx context.Context, path string) (*Client, error) {
	c := &Client{path: path}
	err := withAddress(path, func(address string) (err error) {
		c.conn, err = new(net.Dialer).DialContext(ctx, "unix", address)
		return err
	})
	if err != nil {
		return nil, c.explain(err)
	}
	c.in = json.NewDecoder(c.conn)
	c.release = context.AfterFunc(ctx, func() { c.conn.Close() })
	if err := c.readGreeting(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) readGreeting() error {
	_ = c.conn.SetDeadline(time.Now().Add(agentPatience)) // if it is closed, the read says so
	var greeting Greeting
	err := c.in.Decode(&greeting)
	c.Identity = greeting.Identity
	switch {
	case err != nil:
		return c.explain(err)
	case greeting.Protocol != protocolVersion:
		return fmt.Errorf("the agent at %s is of another release; use the sluice command that came with it", c.path)
	}
	return nil
}

func (c *Client) explain(err error) error {
	for _, gone := range []error{fs.ErrNotExist, syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.EPIPE, io.EOF, io.ErrUnexpectedEOF} {
		if errors.Is(err, gone) {
			return fmt.Errorf("%w at %s", ErrNotRunning, c.path)
		}
	}
	return fmt.Errorf("cannot talk to the agent at %s: %w", c.path, err)
}

// Close hangs up.
func (c *Client) Close() {
	c.release()
	c.conn.Close()
}

func (c *Client) ask(request Request) (Message, error) {
	if err := json.NewEncoder(c.conn).Encode(request); err != nil {
		return Message{}, c.explain(err)
	}
	return c.Next()
}

// Status returns the instance's totals. It has no rates: see Status.SetRates.
func (c *Client) Status() (*Status, error) {
	answer, err := c.ask(Request{})
	if err == nil && answer.Status == nil {
		err = fmt.Errorf("the agent at %s gave no status", c.path)
	}
	return answer.Status, err
}

// Tap returns once the tap is in place. Next then gives its messages.
func (c *Client) Tap(filter Filter) error {
	if _, err := c.ask(Request{Tap: &filter}); err != nil {
		return err
	}
	return c.conn.SetDeadline(time.Time{})
}

// Next waits for a message.
func (c *Client) Next() (Message, error) {
	var message Message
	if err := c.in.Decode(&message); err != nil {
		return message, c.explain(err)
	}
	if message.Error != "" {
		return message, errors.New(message.Error)
	}
	return message, nil
}
