package translate

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Sandbox removes from config, in place, what the node cannot honour. Pass it
// the copy inside CreateContainerRequest too. On Linux it removes nothing.
func Sandbox(config *cri.PodSandboxConfig, node Node) Result {
	return fit(config, node, config.GetLinux().GetSecurityContext().GetNamespaceOptions(), fitter{
		sandbox:     true,
		hostProcess: config.GetWindows().GetSecurityContext().GetHostProcess(),
	})
}

// Container does for a container what [Sandbox] does for its pod.
func Container(config *cri.ContainerConfig, node Node) Result {
	return fit(config, node, config.GetLinux().GetSecurityContext().GetNamespaceOptions(), fitter{
		hostProcess: config.GetWindows().GetSecurityContext().GetHostProcess(),
	})
}

func fit(config proto.Message, node Node, namespaces *cri.NamespaceOption, f fitter) Result {
	if !node.runsWindowsContainers() {
		return Result{}
	}
	if userns := namespaces.GetUsernsOptions(); userns != nil && userns.GetMode() == cri.NamespaceMode_POD {
		return refuseUserNamespace()
	}
	f.walk(config.ProtoReflect(), "")
	return Result{Edits: f.edits}
}

type fitter struct {
	sandbox, hostProcess bool
	edits                []Edit
}

func (f *fitter) walk(message protoreflect.Message, prefix string) {
	for _, field := range setFields(message) {
		path := prefix + string(field.Name())
		decided, value := criDecisions[withoutIndexes(path)], message.Get(field)
		switch {
		case decided.action == drop:
			f.edits = append(f.edits, Edit{
				Field:          path,
				Old:            brief(describe(field, value)),
				Why:            decided.option.Why,
				KubeletDefault: f.unasked(field, value),
			})
			message.Clear(field)
		case decided.action == enter && field.IsList():
			for i := range value.List().Len() {
				f.walk(value.List().Get(i).Message(), fmt.Sprintf("%s[%d].", path, i))
			}
		case decided.action == enter:
			before := len(f.edits)
			f.walk(value.Message(), path+".")
			// Some runtimes take even an empty linux section for a Linux container.
			if len(f.edits) > before && isEmpty(value.Message()) {
				message.Clear(field)
			}
		}
	}
}

// unasked reports whether a dropped value would be there with nobody asking, or
// asks for what the pod gets anyway.
func (f *fitter) unasked(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
	switch field.Name() {
	case "seccomp", "apparmor":
		profile := value.Message().Interface().(*cri.SecurityProfile).GetProfileType()
		// Every sandbox gets RuntimeDefault seccomp, whatever its pod says.
		return profile == cri.SecurityProfile_Unconfined ||
			profile == cri.SecurityProfile_RuntimeDefault && f.sandbox && field.Name() == "seccomp"
	case "seccomp_profile_path", "apparmor_profile":
		return value.String() == "unconfined" || value.String() == "runtime/default" && f.sandbox
	case "privileged":
		return f.hostProcess
	case "cgroup_parent", "selinux_relabel":
		return true
	case "masked_paths", "readonly_paths":
		// A pod can only empty the kubelet's lists, which name nothing else.
		return !slices.ContainsFunc(items(field, value.List()), func(path string) bool {
			return !strings.HasPrefix(path, "/proc/") && !strings.HasPrefix(path, "/sys/")
		})
	case "selinux_options", "capabilities", "resources", "overhead":
		return isEmpty(value.Message())
	default:
		return false
	}
}

// setFields keeps the order of declaration, which Message.Range does not.
func setFields(message protoreflect.Message) []protoreflect.FieldDescriptor {
	var set []protoreflect.FieldDescriptor
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		if message.Has(fields.Get(i)) {
			set = append(set, fields.Get(i))
		}
	}
	return set
}

func isEmpty(message protoreflect.Message) bool { return proto.Size(message.Interface()) == 0 }

// describe gives the same text for the same value, which prototext does not.
func describe(field protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch {
	case field.IsMap():
		var pairs []string
		value.Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
			pairs = append(pairs, key.String()+"="+value.String())
			return true
		})
		slices.Sort(pairs)
		return strings.Join(pairs, ",")
	case field.Name() == "mount_options":
		return optionNames(items(field, value.List()))
	case field.IsList():
		return strings.Join(items(field, value.List()), ",")
	default:
		return describeOne(field, value)
	}
}

func items(field protoreflect.FieldDescriptor, list protoreflect.List) []string {
	texts := make([]string, list.Len())
	for i := range texts {
		texts[i] = describeOne(field, list.Get(i))
	}
	return texts
}

func describeOne(field protoreflect.FieldDescriptor, value protoreflect.Value) string {
	if enum := field.Enum(); enum != nil {
		if known := enum.Values().ByNumber(value.Enum()); known != nil {
			return string(known.Name())
		}
	}
	if field.Message() == nil {
		return value.String()
	}
	switch message := value.Message().Interface().(type) {
	case *cri.Int64Value:
		return fmt.Sprint(message.GetValue())
	case *cri.SecurityProfile:
		return strings.TrimSpace(message.GetProfileType().String() + " " + message.GetLocalhostRef())
	}
	var parts []string
	for _, part := range setFields(value.Message()) {
		parts = append(parts, string(part.Name())+"="+describe(part, value.Message().Get(part)))
	}
	return strings.Join(parts, " ")
}
