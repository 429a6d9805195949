package linux

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/internal/diagnose/finding"
	"github.com/crishim/crishim/pkg/errors"
)

// aboutTheProcess are the faults of a container's own program. In a sandbox
// that program is the node's pause image.
var aboutTheProcess = []errors.Reason{
	errors.CommandNotFound, errors.CommandNotExecutable, errors.WrongArchitecture, errors.InterpreterNotFound,
	errors.NoCommand, errors.UnknownUser, errors.InvalidWorkingDir,
}

func (d *Node) diagnoseSandbox(ctx context.Context, f evidence.Failure, suspect errors.Suspect) (errors.Diagnosis, error) {
	security := f.Sandbox.GetLinux().GetSecurityContext()
	switch {
	case suspect.Reason == errors.RuntimeHandlerNotFound:
		return d.listHandlers(ctx, suspect)
	case suspect.Reason == errors.UnknownUser && !suspect.Unconfirmed && security.GetRunAsGroup() != nil && security.GetRunAsUser() == nil:
		return groupWithoutUser(security.GetRunAsGroup().GetValue(), "pod", suspect), nil
	case slices.Contains(aboutTheProcess, suspect.Reason):
		return finding.General(errors.SandboxImageUnusable, suspect.RuntimeSaid), nil
	}
	return d.checkPodMemory(f, suspect)
}

func groupWithoutUser(group int64, owner string, suspect errors.Suspect) errors.Diagnosis {
	diagnosis := finding.Of(errors.UnknownUser,
		fmt.Sprintf("The %s's securityContext sets runAsGroup: %d without runAsUser, which this node's containerd refuses.", owner, group),
		fmt.Sprintf("Set runAsUser beside it in the %s's securityContext.", owner))
	diagnosis.RuntimeSaid = suspect.RuntimeSaid
	return diagnosis
}

func (d *Node) listHandlers(ctx context.Context, suspect errors.Suspect) (errors.Diagnosis, error) {
	settings, err := d.client.Settings(ctx)
	if err != nil {
		return errors.Diagnosis{}, err
	}
	configured := slices.Sorted(maps.Keys(settings.Containerd.Handlers))
	if len(configured) > 0 {
		suspect.Cause = fmt.Sprintf("The pod's RuntimeClass names the handler %s, but containerd on this node has only: %s.",
			quote(suspect.Subject), strings.Join(configured, ", "))
	}
	return suspect.Diagnosis, nil
}
