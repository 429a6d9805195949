package install

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/daemon/admin"
	"github.com/crishim/crishim/internal/sys/endpoint"
)

// DefaultTimeout allows for a kubelet with a full node to take stock of.
const DefaultTimeout = 90 * time.Second

// ThisMachine is the node that the program runs on.
func ThisMachine(out io.Writer) Node {
	const settle = 5 * time.Second
	return Node{OS: runtime.GOOS, System: thisSystem(), Out: out, Timeout: DefaultTimeout, Settle: settle}
}

// Image is a Linux tree in which nothing runs.
func Image(root string, out io.Writer) Node { return Node{OS: linux, Root: root, Out: out} }

// probes asks the real programs.
type probes struct{}

func (probes) Answers(ctx context.Context, target endpoint.Endpoint) error {
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return target.Dial(ctx) }))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_, err = cri.NewRuntimeServiceClient(conn).Version(ctx, &cri.VersionRequest{}, grpc.WaitForReady(true))
	return err
}

func (probes) HandOver(ctx context.Context, shim endpoint.Endpoint, request admin.HandOver) error {
	return admin.RequestHandOver(ctx, shim, request)
}

func (probes) Healthy(ctx context.Context, address string) error {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/healthz", nil)
	if err != nil {
		return err
	}
	// A transport of its own uses no proxy and follows no redirect.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("its health check: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("its health check answers %s", response.Status)
	}
	return nil
}
