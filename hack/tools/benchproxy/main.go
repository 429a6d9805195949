// Command benchproxy is what the benchmarks hold crishim against.
//
//	benchproxy relay|peer LISTEN UPSTREAM
//
// The relay copies bytes between two sockets, and is the floor for any proxy.
// The peer is siderolabs/grpc-proxy, set up as its documentation shows.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"os"

	"github.com/siderolabs/grpc-proxy/proxy"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

func main() {
	if len(os.Args) != 4 || os.Args[1] != "relay" && os.Args[1] != "peer" {
		log.Fatal("usage: benchproxy relay|peer LISTEN UPSTREAM")
	}
	listener, err := net.Listen("unix", os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	if os.Args[1] == "relay" {
		log.Fatal(relay(listener, os.Args[3]))
	}
	log.Fatal(peer(listener, os.Args[3]))
}

func relay(listener net.Listener, upstream string) error {
	for {
		client, acceptErr := listener.Accept()
		server, dialErr := net.Dial("unix", upstream)
		if err := errors.Join(acceptErr, dialErr); err != nil {
			return err
		}
		go pipe(client, server)
		go pipe(server, client)
	}
}

func pipe(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

func peer(listener net.Listener, upstream string) error {
	const limit = 16 << 20
	conn, err := grpc.NewClient("unix://"+upstream, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(proxy.Codec()), grpc.MaxCallRecvMsgSize(limit)))
	if err != nil {
		return err
	}
	backends := []proxy.Backend{&proxy.SingleBackend{GetConn: func(ctx context.Context) (context.Context, *grpc.ClientConn, error) {
		pairs, _ := metadata.FromIncomingContext(ctx)
		return metadata.NewOutgoingContext(ctx, pairs), conn, nil
	}}}
	direct := func(context.Context, string) (proxy.Mode, []proxy.Backend, error) {
		return proxy.One2One, backends, nil
	}
	return grpc.NewServer(grpc.ForceServerCodecV2(proxy.Codec()), grpc.MaxRecvMsgSize(limit),
		grpc.UnknownServiceHandler(proxy.TransparentHandler(direct))).Serve(listener)
}
