// Package query speeds up the unary calls that only read, which the kubelet makes
// every second. gRPC's client passes each call through two more goroutines; here the
// caller writes and reads a connection that it has to itself. Only the ordinary course
// of a call is handled. At anything else, gRPC's client asks again.
package query

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
)

const (
	// maxConns bounds what a frozen runtime can pile up. Further calls take gRPC's connection.
	maxConns = 2
	// restAfterTrouble keeps a runtime that answers in some other way from being asked everything twice.
	restAfterTrouble = 10 * time.Second
)

// Client is a gRPC connection with a faster Invoke, for methods that are safe to repeat.
type Client struct {
	general *grpc.ClientConn
	dial    func(context.Context) (net.Conn, error)

	mu        sync.Mutex
	idle      []*conn
	busy      int
	restUntil time.Time
	closed    bool
}

// New makes a client for the server that both general and dial reach. The connections
// from dial must buffer writes, as sockets do and Windows pipes need not.
func New(general *grpc.ClientConn, dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{general: general, dial: dial}
}

// Invoke makes a call, once or twice.
func (c *Client) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	// The kubelet must not see the runtime back before its other calls can get there.
	if c.general.GetState() == connectivity.Ready {
		if call, ok := newCall(ctx, method, request, options); ok {
			if answer := c.try(ctx, call); answer != nil {
				return call.deliver(answer, reply)
			}
		}
	}
	return c.general.Invoke(ctx, method, request, reply, options...)
}

// Close closes the client's own connections, a busy one when its call ends.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.closeIdle()
}

// NewStream leaves streams to gRPC's client.
func (c *Client) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.general.NewStream(ctx, desc, method, options...)
}

// try returns nil if gRPC's client has to make the call.
func (c *Client) try(ctx context.Context, call call) *answer {
	conn, ok := c.take()
	if !ok {
		return nil
	}
	if conn == nil {
		socket, err := c.dial(ctx)
		if err != nil {
			c.release(nil, ctx.Err() == nil)
			return nil
		}
		conn = newConn(socket)
	}
	// The server takes a closed connection for a cancellation.
	stop := context.AfterFunc(ctx, conn.close)
	answer, err := conn.roundTrip(call)
	if !stop() || err != nil || conn.spent() {
		conn.close()
		conn = nil
	}
	c.release(conn, err != nil && ctx.Err() == nil)
	return answer
}

// take returns the connection that was used last, or nil with leave to dial one.
func (c *Client) take() (taken *conn, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy == maxConns || time.Now().Before(c.restUntil) {
		return nil, false
	}
	c.busy++
	if last := len(c.idle) - 1; last >= 0 {
		taken, c.idle[last], c.idle = c.idle[last], nil, c.idle[:last]
	}
	return taken, true
}

func (c *Client) release(reusable *conn, trouble bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy--
	if reusable != nil {
		c.idle = append(c.idle, reusable)
	}
	if trouble {
		c.restUntil = time.Now().Add(restAfterTrouble)
	}
	if trouble || c.closed {
		c.closeIdle()
	}
}

func (c *Client) closeIdle() {
	for _, conn := range c.idle {
		conn.close()
	}
	c.idle = nil
}
