package proxy

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
)

// Send passes one reply on. It is not safe for concurrent use.
type Send func(Message) error

// ForwardStream sends a request to the upstream and calls each for every
// reply. It returns nil when the upstream ends the stream with success.
type ForwardStream func(ctx context.Context, request []byte, each Send) error

// StreamHook answers a call that has one request and a stream of replies.
type StreamHook func(ctx context.Context, request []byte, send Send, forward ForwardStream) error

// handleStream serves every method that is not known to be unary. On the wire
// a unary call is a stream of one message, so unknown ones pass here too.
func (p *Proxy) handleStream(_ any, client grpc.ServerStream) (err error) {
	method, _ := grpc.MethodFromServerStream(client)
	began := time.Now()
	defer func() { p.done(method, began, err) }()

	send := func(reply Message) error { return client.SendMsg(&reply) }
	hook := p.hooks.Stream[method]
	if hook == nil {
		return p.relay(client.Context(), method, client, send, func(upstream grpc.ClientStream) {
			go carryRequests(client, upstream)
		})
	}
	var request []byte
	if err := client.RecvMsg(&request); err != nil {
		return err
	}
	return hook(client.Context(), request, send, func(ctx context.Context, request []byte, each Send) error {
		return p.relay(ctx, method, client, each, func(upstream grpc.ClientStream) {
			message := NewMessage(request)
			// A failure to send shows again, with its status, when receiving.
			_ = upstream.SendMsg(&message)
			_ = upstream.CloseSend()
		})
	})
}

// relay opens a stream to the upstream, lets feed supply its requests, and
// carries the headers, replies and trailers back.
func (p *Proxy) relay(ctx context.Context, method string, client grpc.ServerStream, each Send, feed func(grpc.ClientStream)) error {
	ctx, cancel := context.WithCancel(onward(ctx))
	defer cancel()
	upstream, err := p.upstream.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method, grpc.ForceCodecV2(rawCodec{}))
	if err != nil {
		return err
	}
	feed(upstream)
	if header, _ := upstream.Header(); header != nil {
		// This fails if the client has gone, or a hook has already sent a reply.
		_ = client.SendHeader(ownMetadata(header))
	}
	for {
		var reply Message
		if err := upstream.RecvMsg(&reply); err != nil {
			client.SetTrailer(ownMetadata(upstream.Trailer()))
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		if err := each(reply); err != nil {
			return err
		}
	}
}

// carryRequests ends with the client's stream at the latest. A failure there
// cancels the call's context, and with it the upstream's stream.
func carryRequests(client grpc.ServerStream, upstream grpc.ClientStream) {
	for {
		var request Message
		if err := client.RecvMsg(&request); err != nil {
			if errors.Is(err, io.EOF) {
				_ = upstream.CloseSend()
			}
			return
		}
		if upstream.SendMsg(&request) != nil {
			return
		}
	}
}
