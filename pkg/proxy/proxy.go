// Package proxy carries gRPC between two endpoints, as bytes, with hooks for
// chosen methods. Methods, metadata, deadlines, cancellation, status codes and
// details pass through whether or not the proxy knows them.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/encoding/gzip" // containerd accepts it, so clients may send it
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	// Limits on size are left to the two ends, where they can be configured.
	maxMessageBytes = math.MaxInt32
	// Fixed windows spare both connections gRPC's bandwidth probes. A stream's
	// window also bounds what a client that stops reading can pile up here.
	streamWindowBytes     = 1 << 20
	connectionWindowBytes = 16 << 20
	// A full node's list fits in a few system calls.
	socketBufferBytes = 256 << 10
	// Workers keep their grown stacks from call to call. When all are busy,
	// calls get goroutines of their own.
	streamWorkers = 4
)

// Hooks chooses methods by full name, such as "/runtime.v1.RuntimeService/Version".
type Hooks struct {
	// Unary holds methods known to be unary. A nil hook only takes the faster path.
	Unary map[string]UnaryHook
	// Stream holds methods with one request and a stream of replies.
	Stream map[string]StreamHook
	// Via holds unary methods that take another connection to the upstream.
	Via map[string]grpc.ClientConnInterface
	// Done, if set, is told of every finished call.
	Done func(method string, code codes.Code, took time.Duration)
}

// Proxy is a gRPC server that forwards to one upstream.
type Proxy struct {
	upstream *grpc.ClientConn
	server   *grpc.Server
	hooks    Hooks
}

// Dial prepares a connection to an upstream that need not be there yet. While
// it is away calls fail with Unavailable; its return is noticed within 300 ms.
func Dial(dial func(context.Context) (net.Conn, error)) (*grpc.ClientConn, error) {
	return DialOnDemand(dial, 0)
}

// DialOnDemand is Dial for a connection that is closed when it has had no call
// for idleLimit, and opened again at the next. Zero keeps it open.
func DialOnDemand(dial func(context.Context) (net.Conn, error), idleLimit time.Duration) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 250 * time.Millisecond},
			MinConnectTimeout: 20 * time.Second,
		}),
		grpc.WithIdleTimeout(idleLimit),
		grpc.WithDisableServiceConfig(),
		grpc.WithStaticStreamWindowSize(streamWindowBytes),
		grpc.WithStaticConnWindowSize(connectionWindowBytes),
		grpc.WithReadBufferSize(socketBufferBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes), grpc.MaxCallSendMsgSize(maxMessageBytes)),
	)
	if err != nil {
		return nil, fmt.Errorf("set up the upstream connection: %w", err)
	}
	return conn, nil
}

// New makes a proxy to an upstream from Dial, which the caller closes.
func New(upstream *grpc.ClientConn, hooks Hooks) *Proxy {
	p := &Proxy{upstream: upstream, hooks: hooks}
	p.server = grpc.NewServer(
		grpc.ForceServerCodecV2(rawCodec{}),
		grpc.UnknownServiceHandler(p.handleStream),
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.MaxSendMsgSize(maxMessageBytes),
		grpc.StaticStreamWindowSize(streamWindowBytes),
		grpc.StaticConnWindowSize(connectionWindowBytes),
		grpc.WriteBufferSize(socketBufferBytes),
		grpc.NumStreamWorkers(streamWorkers),
	)
	services := map[string][]grpc.MethodDesc{}
	for method, hook := range hooks.Unary {
		service, name, _ := strings.Cut(strings.TrimPrefix(method, "/"), "/")
		services[service] = append(services[service], grpc.MethodDesc{MethodName: name, Handler: p.unaryHandler(method, hook)})
	}
	for service, methods := range services {
		p.server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Methods: methods}, nil)
	}
	return p
}

// Serve accepts clients until Shutdown.
func (p *Proxy) Serve(listener net.Listener) error {
	if err := p.server.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
		return fmt.Errorf("accept clients: %w", err)
	}
	return nil
}

// Shutdown refuses new calls and waits for those in flight, but cancels them
// when ctx ends.
func (p *Proxy) Shutdown(ctx context.Context) {
	defer context.AfterFunc(ctx, p.server.Stop)()
	p.server.GracefulStop()
}

func (p *Proxy) done(method string, began time.Time, err error) {
	if p.hooks.Done != nil {
		p.hooks.Done(method, status.Code(err), time.Since(began))
	}
}

// onward turns the metadata that a call came with into what it goes on with.
func onward(ctx context.Context) context.Context {
	pairs, _ := metadata.FromIncomingContext(ctx)
	// Compression is agreed hop by hop.
	delete(pairs, "grpc-accept-encoding")
	return metadata.NewOutgoingContext(ctx, pairs)
}
