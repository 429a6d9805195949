package check

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/crishim/crishim/internal/sysctl"
	"github.com/crishim/crishim/internal/sysctl/kernel"
)

// Judge gives a finding for each of a pod's sysctls. Those that it could not try
// are marked as unchecked.
type Judge func(context.Context, sysctl.Pod) sysctl.Result

// OnThisKernel judges with the daemon's own trial. Where this process may not
// make namespaces, it runs itself with helperArgs in a user namespace, and those
// must lead to ServeTrial.
func OnThisKernel(helperArgs ...string) Judge {
	// The pods of one Deployment, as kubectl lists them, need one trial in all.
	known := map[string]sysctl.Result{}
	return func(ctx context.Context, pod sysctl.Pod) sysctl.Result {
		request, _ := json.Marshal(pod) // Strings and switches always encode.
		if verdict, ok := known[string(request)]; ok {
			return verdict
		}
		verdict, err := sysctl.Judge(ctx, pod)
		if err != nil {
			// If this fails too, the first verdict says what was not checked, and why.
			var second sysctl.Result
			if reply, err := kernel.RunInUserNamespace(ctx, helperArgs, request); err == nil && json.Unmarshal(reply, &second) == nil {
				verdict = second
			}
		}
		known[string(request)] = verdict
		return verdict
	}
}

// ServeTrial is the other end of OnThisKernel.
func ServeTrial(ctx context.Context, in io.Reader, out io.Writer) error {
	var pod sysctl.Pod
	if err := json.NewDecoder(in).Decode(&pod); err != nil {
		return fmt.Errorf("read the pod to try: %w", err)
	}
	verdict, err := sysctl.Judge(ctx, pod)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(verdict)
}
