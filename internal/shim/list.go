package shim

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/pkg/proxy"
)

// kubeletReplyLimit is the largest reply that the kubelet accepts.
const kubeletReplyLimit = 16 << 20

var errListTooLarge = errors.New("the list would pass the kubelet's 16 MiB with the stand-ins in it, so they are left out")

// lister encodes the stand-ins that a list request asks for. A list and its
// streaming twin have the same requests and replies on the wire.
type lister func(request []byte) []byte

func (s *Shim) listedSandboxes(encoded []byte) []byte {
	var request cri.ListPodSandboxRequest
	if proto.Unmarshal(encoded, &request) != nil {
		return nil
	}
	return s.standIns.ListSandboxes(request.GetFilter())
}

func (s *Shim) listedContainers(encoded []byte) []byte {
	var request cri.ListContainersRequest
	if proto.Unmarshal(encoded, &request) != nil {
		return nil
	}
	return s.standIns.ListContainers(request.GetFilter())
}

// list appends the stand-ins to containerd's reply without decoding it. When
// containerd fails, so does the call: stand-ins alone would tell the kubelet
// that all real pods are gone.
func (s *Shim) list(listed lister) proxy.UnaryHook {
	return func(ctx context.Context, request []byte, forward proxy.Forward) (proxy.Message, error) {
		reply, err := forward(ctx, request)
		if err != nil {
			return reply, err
		}
		standIns := listed(request)
		if len(standIns) > 0 && reply.Len()+len(standIns) > kubeletReplyLimit {
			s.Journal.FailedOpen(stepList, errListTooLarge)
			return reply, nil
		}
		return reply.Append(standIns), nil
	}
}

func streamList(listed lister) proxy.StreamHook {
	return func(ctx context.Context, request []byte, send proxy.Send, forward proxy.ForwardStream) error {
		if err := forward(ctx, request, send); err != nil {
			return err
		}
		// CRI forbids an empty batch.
		if standIns := listed(request); len(standIns) > 0 {
			return send(proxy.NewMessage(standIns))
		}
		return nil
	}
}
