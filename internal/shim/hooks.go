package shim

import (
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/pkg/proxy"
)

// Hooks lists every unary CRI method, with a hook where the shim has a part in
// it, and the streams that stand-ins appear in.
func (s *Shim) Hooks() proxy.Hooks {
	unary := map[string]proxy.UnaryHook{}
	for _, service := range []*grpc.ServiceDesc{&cri.RuntimeService_ServiceDesc, &cri.ImageService_ServiceDesc} {
		for _, method := range service.Methods {
			unary["/"+service.ServiceName+"/"+method.MethodName] = nil
		}
	}
	for method, hook := range map[string]proxy.UnaryHook{
		cri.RuntimeService_RunPodSandbox_FullMethodName:   s.runPodSandbox,
		cri.RuntimeService_CreateContainer_FullMethodName: s.createContainer,
		cri.ImageService_PullImage_FullMethodName:         s.pullImage,
		cri.RuntimeService_ListPodSandbox_FullMethodName:  s.list(s.listedSandboxes),
		cri.RuntimeService_ListContainers_FullMethodName:  s.list(s.listedContainers),

		cri.RuntimeService_PodSandboxStatus_FullMethodName:          s.bySandbox(s.sandboxStatus, nil),
		cri.RuntimeService_StopPodSandbox_FullMethodName:            s.bySandbox(s.stopSandbox, nil),
		cri.RuntimeService_RemovePodSandbox_FullMethodName:          s.bySandbox(s.removeSandbox, s.removeRealSandbox),
		cri.RuntimeService_PodSandboxStats_FullMethodName:           s.bySandbox(sandboxStats, nil),
		cri.RuntimeService_UpdatePodSandboxResources_FullMethodName: s.bySandbox(nothingToDo, nil),
		cri.RuntimeService_PortForward_FullMethodName:               s.bySandbox(sandboxNeverRan, nil),
		cri.RuntimeService_CheckpointPod_FullMethodName:             s.bySandbox(sandboxNeverRan, nil),

		cri.RuntimeService_StartContainer_FullMethodName:           s.byContainer(failStart, s.startRealContainer),
		cri.RuntimeService_ContainerStatus_FullMethodName:          s.byContainer(containerStatus, s.realContainerStatus),
		cri.RuntimeService_RemoveContainer_FullMethodName:          s.byContainer(s.removeContainer, s.removeRealContainer),
		cri.RuntimeService_ContainerStats_FullMethodName:           s.byContainer(containerStats, nil),
		cri.RuntimeService_StopContainer_FullMethodName:            s.byContainer(nothingToDo, nil),
		cri.RuntimeService_UpdateContainerResources_FullMethodName: s.byContainer(nothingToDo, nil),
		cri.RuntimeService_ReopenContainerLog_FullMethodName:       s.byContainer(containerNeverRan, nil),
		cri.RuntimeService_ExecSync_FullMethodName:                 s.byContainer(containerNeverRan, nil),
		cri.RuntimeService_Exec_FullMethodName:                     s.byContainer(containerNeverRan, nil),
		cri.RuntimeService_Attach_FullMethodName:                   s.byContainer(containerNeverRan, nil),
		cri.RuntimeService_CheckpointContainer_FullMethodName:      s.byContainer(containerNeverRan, nil),
	} {
		unary[method] = s.guarded(hook)
	}
	return proxy.Hooks{Unary: unary, Stream: map[string]proxy.StreamHook{
		cri.RuntimeService_StreamPodSandboxes_FullMethodName: streamList(s.listedSandboxes),
		cri.RuntimeService_StreamContainers_FullMethodName:   streamList(s.listedContainers),
		cri.RuntimeService_GetContainerEvents_FullMethodName: s.containerEvents,
	}}
}

// decode reads a request. One that cannot be read is containerd's to refuse.
func (s *Shim) decode(encoded []byte, into proto.Message) bool {
	if err := proto.Unmarshal(encoded, into); err != nil {
		s.Journal.FailedOpen(stepDecode, err)
		return false
	}
	return true
}

// encodeOr encodes an edited request, with the fields that cri-api does not know.
func (s *Shim) encodeOr(edited proto.Message, original []byte) []byte {
	encoded, err := proto.Marshal(edited)
	if err != nil {
		s.Journal.FailedOpen(stepDecode, err)
		return original
	}
	return encoded
}

func answer(reply proto.Message) (proxy.Message, error) {
	encoded, err := proto.Marshal(reply)
	return proxy.NewMessage(encoded), err
}
