package proxy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const (
	known   = "/test.Service/Known"
	unknown = "/future.v9.Service/Unknown"
	hooked  = "/test.Service/Hooked"
)

var (
	raw      = grpc.ForceCodecV2(rawCodec{})
	bothWays = &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type bed struct {
	client *grpc.ClientConn
	proxy  *Proxy
	away   atomic.Bool
}

func newBed(t *testing.T, hooks Hooks, handle func(grpc.ServerStream) error) *bed {
	t.Helper()
	b := &bed{}
	back, front := bufconn.Listen(1<<16), bufconn.Listen(1<<16)
	server := grpc.NewServer(grpc.ForceServerCodecV2(rawCodec{}), grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return handle(stream) }))
	go func() { _ = server.Serve(back) }()
	upstream, err := Dial(func(ctx context.Context) (net.Conn, error) {
		if b.away.Load() {
			return nil, errors.New("no such socket")
		}
		return back.DialContext(ctx)
	})
	if err != nil {
		t.Fatal(err)
	}
	if hooks.Unary == nil {
		hooks.Unary = map[string]UnaryHook{known: nil}
	}
	b.proxy = New(upstream, hooks)
	go func() { _ = b.proxy.Serve(front) }()
	if b.client, err = Dial(front.DialContext); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = b.client.Close()
		b.proxy.server.Stop()
		_ = upstream.Close()
		server.Stop()
	})
	return b
}

func (b *bed) call(ctx context.Context, method string, request []byte, options ...grpc.CallOption) ([]byte, error) {
	var reply []byte
	message := NewMessage(request)
	err := b.client.Invoke(ctx, method, &message, &reply, append(options, raw)...)
	return reply, err
}

func echo(stream grpc.ServerStream) error {
	for {
		var message Message
		if err := stream.RecvMsg(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.SendMsg(&message); err != nil {
			return err
		}
	}
}

// onEveryPath runs a test on the unary path, the generic one and a stream hook.
func onEveryPath(t *testing.T, test func(t *testing.T, hooks Hooks, method string)) {
	t.Helper()
	hooks := Hooks{Stream: map[string]StreamHook{hooked: func(ctx context.Context, request []byte, send Send, forward ForwardStream) error {
		return forward(ctx, request, send)
	}}}
	for name, method := range map[string]string{"unary": known, "unknown": unknown, "stream hook": hooked} {
		t.Run(name, func(t *testing.T) { test(t, hooks, method) })
	}
}

func TestBytesPassWhateverTheyAre(t *testing.T) {
	onEveryPath(t, func(t *testing.T, hooks Hooks, method string) {
		b := newBed(t, hooks, echo)
		for _, request := range [][]byte{nil, []byte("\xff not protobuf"), bytes.Repeat([]byte("0123456789abcdef"), 1<<20+1)} {
			if reply, err := b.call(t.Context(), method, request); err != nil || !bytes.Equal(reply, request) {
				t.Errorf("%d bytes came back as %d bytes, error %v", len(request), len(reply), err)
			}
		}
		if reply, err := b.call(t.Context(), method, []byte("packed"), grpc.UseCompressor("gzip")); string(reply) != "packed" {
			t.Errorf("compressed call: %q, %v", reply, err)
		}
	})
}

func TestMetadataDeadlineAndStatusPass(t *testing.T) {
	want, err := status.New(codes.ResourceExhausted, "no room: 100%").WithDetails(wrapperspb.String("detail"))
	if err != nil {
		t.Fatal(err)
	}
	onEveryPath(t, func(t *testing.T, hooks Hooks, method string) {
		deadline := time.Now().Add(time.Hour)
		b := newBed(t, hooks, func(stream grpc.ServerStream) error {
			got, _ := metadata.FromIncomingContext(stream.Context())
			if seen, _ := stream.Context().Deadline(); seen.Sub(deadline).Abs() > time.Minute {
				t.Errorf("upstream's deadline is %v, want %v", seen, deadline)
			}
			stream.SetTrailer(metadata.MD{"tail-bin": got["trace-bin"]})
			if err := stream.SendHeader(metadata.MD{"head": got["many"]}); err != nil {
				t.Error(err)
			}
			return want.Err()
		})
		ctx, cancel := context.WithDeadline(metadata.AppendToOutgoingContext(t.Context(), "many", "a", "many", "b", "trace-bin", "\x00\xff"), deadline)
		defer cancel()
		var header, trailer metadata.MD
		_, err := b.call(ctx, method, nil, grpc.Header(&header), grpc.Trailer(&trailer))
		if got := status.Convert(err).Proto(); !proto.Equal(got, want.Proto()) {
			t.Errorf("status %v, want %v", got, want.Proto())
		}
		if diff := cmp.Diff([][]string{{"a", "b"}, {"\x00\xff"}}, [][]string{header["head"], trailer["tail-bin"]}); diff != "" {
			t.Error(diff)
		}
	})
}

func TestCancellationPassesAndNoDeadlineIsAdded(t *testing.T) {
	onEveryPath(t, func(t *testing.T, hooks Hooks, method string) {
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan bool)
		b := newBed(t, hooks, func(stream grpc.ServerStream) error {
			cancel()
			<-stream.Context().Done()
			_, limited := stream.Context().Deadline()
			ended <- limited
			return nil
		})
		if _, err := b.call(ctx, method, nil); status.Code(err) != codes.Canceled {
			t.Errorf("error %v, want Canceled", err)
		}
		if <-ended {
			t.Error("the upstream saw a deadline that the client never set")
		}
	})
}

func TestStreamsRunBothWaysAtOnce(t *testing.T) {
	stream, err := newBed(t, Hooks{}, echo).client.NewStream(t.Context(), bothWays, unknown, raw)
	if err != nil {
		t.Fatal(err)
	}
	var reply []byte
	for _, word := range []string{"one", "", "three"} {
		message := NewMessage([]byte(word))
		if err := errors.Join(stream.SendMsg(&message), stream.RecvMsg(&reply)); err != nil || string(reply) != word {
			t.Fatalf("sent %q, got %q, %v", word, reply, err)
		}
	}
	if err := errors.Join(stream.CloseSend(), stream.RecvMsg(&reply)); !errors.Is(err, io.EOF) {
		t.Errorf("the stream ended with %v, want EOF", err)
	}
}

func TestStalledStreamIsBoundedAndHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int64
		b := newBed(t, Hooks{}, func(stream grpc.ServerStream) error {
			if method, _ := grpc.MethodFromServerStream(stream); method == known {
				return echo(stream)
			}
			for {
				chunk := NewMessage(make([]byte, 64<<10))
				if err := stream.SendMsg(&chunk); err != nil {
					return err
				}
				sent.Add(64 << 10)
			}
		})
		if _, err := b.client.NewStream(t.Context(), bothWays, unknown, raw); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if reply, err := b.call(t.Context(), known, []byte("still here")); string(reply) != "still here" {
			t.Errorf("got %q, %v", reply, err)
		}
		if got := sent.Load(); got == 0 || got > 3*streamWindowBytes {
			t.Errorf("%d bytes piled up for a client that reads nothing", got)
		}
	})
}

func TestUpstreamIsBackWithinASecondOfALongAbsence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBed(t, Hooks{}, echo)
		b.away.Store(true)
		for _, method := range []string{known, unknown} {
			if _, err := b.call(t.Context(), method, nil); status.Code(err) != codes.Unavailable {
				t.Fatalf("%s: error %v, want Unavailable", method, err)
			}
		}
		// The bubble's clock is virtual.
		time.Sleep(10 * time.Minute)
		b.away.Store(false)
		time.Sleep(301 * time.Millisecond)
		if _, err := b.call(t.Context(), known, nil); err != nil {
			t.Error(err)
		}
	})
}

func TestShutdownWaitsForCallsInFlightUntilItsLimit(t *testing.T) {
	for takes, want := range map[time.Duration]codes.Code{time.Second: codes.OK, time.Hour: codes.Unavailable} {
		synctest.Test(t, func(t *testing.T) {
			b := newBed(t, Hooks{}, func(stream grpc.ServerStream) error {
				select {
				case <-time.After(takes):
				case <-stream.Context().Done():
				}
				return echo(stream)
			})
			result := make(chan error, 1)
			go func() { _, err := b.call(t.Context(), known, nil); result <- err }()
			synctest.Wait()
			limit, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			b.proxy.Shutdown(limit)
			if err := <-result; status.Code(err) != want {
				t.Errorf("a call of %s ended with %v, want %s", takes, err, want)
			}
		})
	}
}

func TestHookEditsBothWaysAndIsObserved(t *testing.T) {
	done := make(chan string, 1)
	b := newBed(t, Hooks{
		Unary: map[string]UnaryHook{known: func(ctx context.Context, request []byte, forward Forward) (Message, error) {
			reply, err := forward(ctx, bytes.ToUpper(request))
			return reply.Append([]byte(" and more")), err
		}},
		Done: func(method string, code codes.Code, _ time.Duration) { done <- method + " " + code.String() },
	}, echo)
	if reply, err := b.call(t.Context(), known, []byte("list")); string(reply) != "LIST and more" {
		t.Errorf("got %q, %v", reply, err)
	}
	if got := <-done; got != known+" OK" {
		t.Errorf("observed %q", got)
	}
}
