package proxy

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// Forward sends a request to the upstream under the hooked method's name.
type Forward func(ctx context.Context, request []byte) (Message, error)

// UnaryHook answers a unary call, with or without forwarding it. The client
// gets the headers and trailers of the last forward.
type UnaryHook func(ctx context.Context, request []byte, forward Forward) (Message, error)

func (p *Proxy) unaryHandler(method string, hook UnaryHook) grpc.MethodHandler {
	if hook == nil {
		hook = func(ctx context.Context, request []byte, forward Forward) (Message, error) {
			return forward(ctx, request)
		}
	}
	upstream, chosen := p.hooks.Via[method]
	if !chosen {
		upstream = p.upstream
	}
	codec := grpc.ForceCodecV2(rawCodec{})
	return func(_ any, ctx context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		began := time.Now()
		var request []byte
		if err := receive(&request); err != nil {
			p.done(method, began, err)
			return nil, err
		}
		var header, trailer metadata.MD
		reply, err := hook(ctx, request, func(ctx context.Context, request []byte) (Message, error) {
			var reply Message
			message := NewMessage(request)
			err := upstream.Invoke(onward(ctx), method, &message, &reply, codec, grpc.Header(&header), grpc.Trailer(&trailer))
			return reply, err
		})
		// These fail only when the client has gone.
		_ = grpc.SetHeader(ctx, ownMetadata(header))
		_ = grpc.SetTrailer(ctx, ownMetadata(trailer))
		p.done(method, began, err)
		return &reply, err
	}
}

// ownMetadata leaves out what gRPC itself writes on each hop.
func ownMetadata(pairs metadata.MD) metadata.MD {
	delete(pairs, "content-type")
	delete(pairs, "grpc-accept-encoding")
	delete(pairs, "grpc-status-details-bin")
	return pairs
}
