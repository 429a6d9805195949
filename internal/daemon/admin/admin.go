// Package admin is the daemon's own small service. It shares the CRI endpoint,
// and so its permissions, and needs no second socket.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/crishim/crishim/internal/daemon/config"
	"github.com/crishim/crishim/internal/daemon/telemetry"
	"github.com/crishim/crishim/internal/sys/endpoint"
	"github.com/crishim/crishim/pkg/proxy"
)

const (
	// Service starts the name of each of the service's methods.
	Service      = "/crishim.v1.Admin/"
	statusMethod = Service + "Status"
	pingMethod   = Service + "Ping"
)

// ErrNotShim means that some other gRPC server is at the endpoint.
var ErrNotShim = errors.New("what answers there is not crishim")

// Status is the output of crishim status -o json.
type Status struct {
	Version   string      `json:"version"`
	PID       int         `json:"pid"`
	StartedAt time.Time   `json:"startedAt"`
	Mode      config.Mode `json:"mode"`
	Listen    string      `json:"listen"`
	StateDir  string      `json:"stateDir"`
	Upstream  Upstream    `json:"upstream"`
	StandIns  StandIns    `json:"standIns"`
	// Clients holds the latest connection of each program.
	Clients    []endpoint.Peer      `json:"clients"`
	FailedOpen map[string]int       `json:"failedOpen"`
	Decisions  []telemetry.Decision `json:"decisions"`
}

// Upstream is containerd as the shim sees it now.
type Upstream struct {
	Endpoint string `json:"endpoint"`
	Healthy  bool   `json:"healthy"`
	Runtime  string `json:"runtime,omitempty"`
	Error    string `json:"error,omitempty"`
}

// StandIns counts the stand-ins.
type StandIns struct {
	Sandboxes  int `json:"sandboxes"`
	Containers int `json:"containers"`
}

// Hooks serve the status. A ping is answered once alive has returned.
func Hooks(current func(context.Context) Status, alive func()) map[string]proxy.UnaryHook {
	return map[string]proxy.UnaryHook{
		pingMethod: func(context.Context, []byte, proxy.Forward) (proxy.Message, error) {
			alive()
			return proxy.Message{}, nil
		},
		statusMethod: func(ctx context.Context, _ []byte, _ proxy.Forward) (proxy.Message, error) {
			text, err := json.Marshal(current(ctx))
			if err != nil {
				return proxy.Message{}, err
			}
			encoded, err := proto.Marshal(wrapperspb.Bytes(text))
			return proxy.NewMessage(encoded), err
		},
	}
}

// Fetch asks the daemon at an endpoint for its status.
func Fetch(ctx context.Context, at endpoint.Endpoint) (Status, error) {
	var reply wrapperspb.BytesValue
	var current Status
	if err := call(ctx, at, statusMethod, &reply); err != nil {
		return current, err
	}
	if err := json.Unmarshal(reply.GetValue(), &current); err != nil {
		return current, fmt.Errorf("read the daemon's status: %w", err)
	}
	return current, nil
}

// Ping checks that the daemon serves, whether or not containerd does.
func Ping(ctx context.Context, at endpoint.Endpoint) error {
	return call(ctx, at, pingMethod, &emptypb.Empty{})
}

func call(ctx context.Context, at endpoint.Endpoint, method string, reply proto.Message) error {
	// Dialling first gives the system's own words for what is wrong.
	probe, err := at.Dial(ctx)
	if err != nil {
		return fmt.Errorf("reach crishim at %s: %w", at, err)
	}
	_ = probe.Close()
	conn, err := proxy.Dial(at.Dial)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	err = conn.Invoke(ctx, method, &emptypb.Empty{}, reply, grpc.WaitForReady(true))
	if status.Code(err) == codes.Unimplemented {
		err = ErrNotShim
	}
	if err != nil {
		return fmt.Errorf("ask crishim at %s: %w", at, err)
	}
	return nil
}
