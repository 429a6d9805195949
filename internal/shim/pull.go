package shim

import (
	"context"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/diagnose"
	crierrors "github.com/crishim/crishim/pkg/errors"
	"github.com/crishim/crishim/pkg/proxy"
)

// pullImage describes a failed pull. The kubelet asks for no container without
// its image, so there is nothing that could stand in.
func (s *Shim) pullImage(ctx context.Context, encoded []byte, forward proxy.Forward) (proxy.Message, error) {
	reply, err := forward(ctx, encoded)
	request := &cri.PullImageRequest{}
	if err == nil || !s.decode(encoded, request) {
		return reply, err
	}
	return reply, s.describeOnly(ctx, s.sandboxSubject(request.GetSandboxConfig()), err, diagnose.Failure{
		Stage: crierrors.StagePull, Image: request.GetImage().GetImage(), Sandbox: request.GetSandboxConfig(),
	})
}
