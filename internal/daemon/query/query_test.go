package query

import (
	"bytes"
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/crishim/crishim/pkg/proxy"
)

const method = "/test.Service/Ask"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type handler func(stream grpc.ServerStream, request []byte) ([]byte, error)

func echo(_ grpc.ServerStream, request []byte) ([]byte, error) { return request, nil }

// bed has gRPC's own server, so that the client is judged by what containerd runs.
type bed struct {
	*Client
	handle   handler
	server   *grpc.Server
	listener atomic.Pointer[bufconn.Listener]
	// asked counts calls at the server, dials the client's own connections, and open those not closed.
	asked, dials, open atomic.Int32
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func newBed(t *testing.T, handle handler) *bed {
	t.Helper()
	b := &bed{handle: handle}
	b.serve()
	dial := func(ctx context.Context) (net.Conn, error) { return b.listener.Load().DialContext(ctx) }
	general, err := proxy.Dial(dial)
	if err != nil {
		t.Fatal(err)
	}
	b.Client = New(general, func(ctx context.Context) (net.Conn, error) {
		socket, err := dial(ctx)
		if err != nil {
			return nil, err
		}
		b.dials.Add(1)
		b.open.Add(1)
		return countedConn{socket, sync.OnceFunc(func() { b.open.Add(-1) })}, nil
	})
	general.Connect()
	synctest.Wait()
	t.Cleanup(func() {
		b.Close()
		if open := b.open.Load(); open != 0 {
			t.Errorf("%d connections are left open", open)
		}
		_ = general.Close()
		b.server.Stop()
	})
	return b
}

func (b *bed) serve() {
	listener := bufconn.Listen(1 << 16)
	server := grpc.NewServer(grpc.ForceServerCodecV2(protobuf), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		b.asked.Add(1)
		var request wrapperspb.BytesValue
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		reply, err := b.handle(stream, request.GetValue())
		if err != nil {
			return err
		}
		return stream.SendMsg(wrapperspb.Bytes(reply))
	}))
	b.server = server
	b.listener.Store(listener)
	go func() { _ = server.Serve(listener) }()
}

var protobuf = encoding.GetCodecV2("proto")

type outcome struct {
	Reply           []byte
	Status          any
	Header, Trailer metadata.MD
}

func ask(ctx context.Context, by grpc.ClientConnInterface, request []byte) (outcome, error) {
	var o outcome
	var reply wrapperspb.BytesValue
	err := by.Invoke(ctx, method, wrapperspb.Bytes(request), &reply, grpc.ForceCodecV2(unnamed{protobuf}), grpc.Header(&o.Header), grpc.Trailer(&o.Trailer))
	o.Reply, o.Status = reply.GetValue(), status.Convert(err).Proto()
	// The proxy drops these, since each hop writes its own.
	for _, name := range []string{"content-type", "grpc-accept-encoding"} {
		delete(o.Header, name)
		delete(o.Trailer, name)
	}
	return o, err
}

// unnamed keeps the content type plain, as the proxy's codec does.
type unnamed struct{ encoding.CodecV2 }

func (unnamed) Name() string { return "" }

func TestEveryOutcomeIsTheSameAsWithGRPCsClient(t *testing.T) {
	detailed, _ := status.New(codes.FailedPrecondition, "see details").WithDetails(wrapperspb.String("here"))
	reply := func(size int) handler {
		return func(grpc.ServerStream, []byte) ([]byte, error) { return bytes.Repeat([]byte("0123456"), size/7), nil }
	}
	failure := func(err error) handler {
		return func(grpc.ServerStream, []byte) ([]byte, error) { return nil, err }
	}
	// mirror sends the request's metadata back as headers and trailers.
	mirror := func(err error) handler {
		return func(stream grpc.ServerStream, _ []byte) ([]byte, error) {
			got, _ := metadata.FromIncomingContext(stream.Context())
			back := metadata.MD{"agent": got["user-agent"], "authority": got[":authority"]}
			for name, values := range got {
				if strings.HasPrefix(name, "x-") {
					back[name] = values
				}
			}
			stream.SetTrailer(back)
			return nil, errors.Join(stream.SetHeader(back), err)
		}
	}
	const own, general, both = "by its own connection", "by gRPC's client", "by both"
	for name, test := range map[string]struct {
		handle  handler
		request []byte
		pairs   []string
		timeout time.Duration
		asked   string
	}{
		"an empty reply":     {handle: echo, asked: own},
		"a small reply":      {handle: echo, request: []byte("\x00\xff"), timeout: time.Minute, asked: own},
		"a 20 MiB reply":     {handle: reply(20 << 20), asked: own},
		"an error":           {handle: failure(status.Error(codes.NotFound, "100% of \"é\"\n+ \xff")), asked: own},
		"an unknown code":    {handle: failure(status.Error(99, "")), asked: own},
		"a very long error":  {handle: failure(status.Error(codes.Unknown, strings.Repeat("long\x01", 20_000))), asked: own},
		"metadata":           {handle: mirror(nil), pairs: []string{"x-a", "1", "x-a", "2", "x-b", "", "user-agent", "kubelet", ":authority", "localhost"}, asked: own},
		"an error with it":   {handle: mirror(errors.New("no")), pairs: []string{"x-a", "1"}, asked: own},
		"binary metadata":    {handle: mirror(nil), pairs: []string{"x-a-bin", "\x00\xff"}, asked: general},
		"long metadata":      {handle: mirror(nil), pairs: []string{"x-a", strings.Repeat("a", 20_000)}, asked: general},
		"a large request":    {handle: echo, request: make([]byte, 1<<20), asked: general},
		"a distant deadline": {handle: echo, timeout: 1000 * time.Hour, asked: general},
		"an error's details": {handle: failure(detailed.Err()), asked: both},
		"two replies": {asked: both, handle: func(stream grpc.ServerStream, _ []byte) ([]byte, error) {
			return nil, stream.SendMsg(wrapperspb.Bytes(nil))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBed(t, test.handle)
				ctx := metadata.AppendToOutgoingContext(t.Context(), test.pairs...)
				if test.timeout > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, test.timeout)
					defer cancel()
				}
				got, _ := ask(ctx, b, test.request)
				asked := map[[2]int32]string{{1, 1}: own, {0, 1}: general, {1, 2}: both}[[2]int32{b.dials.Load(), b.asked.Load()}]
				want, _ := ask(ctx, b.general, test.request)
				if !bytes.Equal(got.Reply, want.Reply) {
					t.Errorf("the reply has %d bytes, and differs from gRPC's %d", len(got.Reply), len(want.Reply))
				}
				if diff := cmp.Diff(want, got, protocmp.Transform(), cmpopts.EquateEmpty(), cmpopts.IgnoreFields(outcome{}, "Reply")); diff != "" {
					t.Errorf("gRPC's client (-) and this one (+):\n%s", diff)
				}
				if asked != test.asked {
					t.Errorf("asked %q, want %s", asked, test.asked)
				}
			})
		})
	}
}

func TestOneConnectionOutlastsItsFirstWindows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBed(t, echo)
		const calls = 500
		for i := range calls {
			request := bytes.Repeat([]byte{byte(i)}, maxRequestBytes-10)
			if got, err := ask(t.Context(), b, request); err != nil || !bytes.Equal(got.Reply, request) {
				t.Fatalf("call %d: %d bytes, %v", i, len(got.Reply), err)
			}
		}
		if b.dials.Load() != 1 || b.asked.Load() != calls || !b.restUntil.IsZero() {
			t.Errorf("%d dials for %d calls at the server, resting until %v", b.dials.Load(), b.asked.Load(), b.restUntil)
		}
	})
}

func TestASpentConnectionIsReplaced(t *testing.T) {
	for name, wear := range map[string]func(*conn){
		"stream ids":     func(c *conn) { c.nextStream = spentStream + 1 },
		"receive window": func(c *conn) { c.received = spentBytes },
		"send window":    func(c *conn) { c.sendWindow = maxRequestBytes },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBed(t, echo)
				for i := range 3 {
					if i == 1 {
						wear(b.idle[0])
					}
					if _, err := ask(t.Context(), b, []byte("x")); err != nil {
						t.Fatal(err)
					}
				}
				if b.dials.Load() != 2 || b.open.Load() != 1 || b.asked.Load() != 3 {
					t.Errorf("%d dials, %d open, %d calls at the server", b.dials.Load(), b.open.Load(), b.asked.Load())
				}
			})
		})
	}
}

func TestDeadlinesAndCancellationReachTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		left := make(chan time.Duration, 1)
		b := newBed(t, func(stream grpc.ServerStream, _ []byte) ([]byte, error) {
			deadline, _ := stream.Context().Deadline()
			within := time.Until(deadline)
			<-stream.Context().Done()
			left <- within
			return nil, stream.Context().Err()
		})
		for want, cancelAfter := range map[codes.Code]time.Duration{codes.Canceled: time.Second, codes.DeadlineExceeded: time.Hour} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			timer, began := time.AfterFunc(cancelAfter, cancel), time.Now()
			_, err := ask(ctx, b, nil)
			timer.Stop()
			cancel()
			if given := <-left; status.Code(err) != want || given.Round(time.Second) != time.Minute || time.Since(began) != min(cancelAfter, time.Minute) {
				t.Errorf("want %v: %v; the server was given %v and ended after %v", want, err, given, time.Since(began))
			}
		}
		if b.dials.Load() != 2 || b.open.Load() != 0 || b.asked.Load() != 2 {
			t.Errorf("%d dials, %d open, %d calls at the server", b.dials.Load(), b.open.Load(), b.asked.Load())
		}
	})
}

func TestCallsThatHangKeepNoOtherWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		b := newBed(t, func(_ grpc.ServerStream, request []byte) ([]byte, error) {
			if string(request) == "hang" {
				<-release
			}
			return request, nil
		})
		var calls sync.WaitGroup
		for range 5 * maxConns {
			calls.Go(func() {
				if got, err := ask(t.Context(), b, []byte("hang")); string(got.Reply) != "hang" {
					t.Errorf("a slow call: %q, %v", got.Reply, err)
				}
			})
		}
		synctest.Wait()
		if got, err := ask(t.Context(), b, []byte("quick")); string(got.Reply) != "quick" || b.dials.Load() != maxConns {
			t.Errorf("%q, %v, with %d dials", got.Reply, err, b.dials.Load())
		}
		b.Close()
		close(release)
		calls.Wait()
	})
}

func TestARestartOfTheServerBetweenCallsFailsNone(t *testing.T) {
	for name, stop := range map[string]func(*grpc.Server){"abrupt": (*grpc.Server).Stop, "graceful": (*grpc.Server).GracefulStop} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBed(t, echo)
				wantDials := func(want int32) {
					t.Helper()
					if got, err := ask(t.Context(), b, []byte("x")); string(got.Reply) != "x" || b.dials.Load() != want {
						t.Fatalf("%q, %v, with %d dials; want %d", got.Reply, err, b.dials.Load(), want)
					}
				}
				wantDials(1)
				stop(b.server)
				synctest.Wait()
				if _, err := ask(t.Context(), b, nil); status.Code(err) != codes.Unavailable {
					t.Errorf("with no server: %v", err)
				}
				b.serve()
				if _, err := ask(t.Context(), b, nil); status.Code(err) != codes.Unavailable {
					t.Errorf("before gRPC's connection is back: %v", err)
				}
				time.Sleep(time.Second)
				// This finds the old connection dead, and the next is within the rest.
				wantDials(1)
				wantDials(1)
				time.Sleep(restAfterTrouble)
				wantDials(2)
			})
		})
	}
}
