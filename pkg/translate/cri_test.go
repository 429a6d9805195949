package translate

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/pkg/errors"
)

var onWindows = Node{OS: Windows}

// portable lists the top-level fields that mean the same on every OS.
var portable = strings.Fields(`metadata hostname log_directory dns_config port_mappings labels annotations windows
	image command args working_dir envs log_path stdin stdin_once tty stop_signal`)

func TestEveryFieldHasADecision(t *testing.T) {
	seen := map[string]bool{}
	var walk func(message protoreflect.MessageDescriptor, prefix string)
	walk = func(message protoreflect.MessageDescriptor, prefix string) {
		for i := range message.Fields().Len() {
			field := message.Fields().Get(i)
			path := prefix + string(field.Name())
			decided, ok := criDecisions[path]
			seen[path] = true
			switch {
			case !ok && !slices.Contains(portable, path):
				t.Errorf("%s has no decision: add %q to criDecisions and to docs/windows.md", field.FullName(), path)
			case decided.action == drop && decided.option.Why == "":
				t.Errorf("%s is dropped without a reason", path)
			case decided.action == enter:
				walk(field.Message(), path+".")
			}
		}
	}
	walk((&cri.PodSandboxConfig{}).ProtoReflect().Descriptor(), "")
	walk((&cri.ContainerConfig{}).ProtoReflect().Descriptor(), "")
	for path, decided := range criDecisions {
		if !seen[path] {
			t.Errorf("CRI has no field %s", path)
		}
		if decided.option.name() != "" && !slices.Contains(LinuxOnlyOptions(), decided.option) {
			t.Errorf("LinuxOnlyOptions lacks the option behind %s", path)
		}
	}
}

// kubeletSandbox is what a Windows kubelet sends for a pod that asks for nothing.
func kubeletSandbox() *cri.PodSandboxConfig {
	return &cri.PodSandboxConfig{
		Linux: &cri.LinuxPodSandboxConfig{Sysctls: map[string]string{}, SecurityContext: &cri.LinuxSandboxSecurityContext{
			Seccomp:          &cri.SecurityProfile{ProfileType: cri.SecurityProfile_RuntimeDefault},
			NamespaceOptions: &cri.NamespaceOption{Pid: cri.NamespaceMode_CONTAINER},
		}},
		Windows: &cri.WindowsPodSandboxConfig{SecurityContext: &cri.WindowsSandboxSecurityContext{}},
	}
}

func TestKubeletDefaultsAreNeitherReportedNorRejected(t *testing.T) {
	hostProcess := kubeletSandbox()
	hostProcess.Linux.SecurityContext.NamespaceOptions.Network = cri.NamespaceMode_NODE
	hostProcess.Linux.SecurityContext.Privileged = true
	hostProcess.Windows.SecurityContext = &cri.WindowsSandboxSecurityContext{HostProcess: true, RunAsUsername: `NT AUTHORITY\SYSTEM`, CredentialSpec: "{}"}
	hostUsers := kubeletSandbox()
	hostUsers.Linux.SecurityContext.NamespaceOptions.UsernsOptions = &cri.UserNamespace{Mode: cri.NamespaceMode_NODE}
	older := kubeletSandbox()
	older.Linux.SecurityContext.SeccompProfilePath = "runtime/default" //nolint:staticcheck // Older kubelets set it.
	older.Linux.Resources, older.Linux.CgroupParent = &cri.LinuxContainerResources{}, "/kubepods"

	for name, config := range map[string]*cri.PodSandboxConfig{"plain": kubeletSandbox(), "HostProcess": hostProcess, "host users": hostUsers, "older": older} {
		want := &cri.PodSandboxConfig{Windows: proto.CloneOf(config.GetWindows()), Linux: &cri.LinuxPodSandboxConfig{
			SecurityContext: &cri.LinuxSandboxSecurityContext{NamespaceOptions: proto.CloneOf(config.GetLinux().GetSecurityContext().GetNamespaceOptions())},
		}}
		result := Sandbox(config, onWindows)
		if result.Refusal != nil || result.Rejection() != nil || result.Annotation() != "" || !proto.Equal(config, want) {
			t.Errorf("%s: %+v leaves %v", name, result, config)
		}
	}
}

func TestRestrictedContainer(t *testing.T) {
	hosts := &cri.Mount{HostPath: `C:\pod\etc-hosts`, ContainerPath: `C:\Windows\System32\drivers\etc\hosts`}
	config := &cri.ContainerConfig{
		Mounts: []*cri.Mount{proto.CloneOf(hosts), {ContainerPath: `C:\data`, Readonly: true, RecursiveReadOnly: true, MountOptions: []string{"password=hunter2"}}},
		Linux: &cri.LinuxContainerConfig{SecurityContext: &cri.LinuxContainerSecurityContext{
			Capabilities:   &cri.Capability{DropCapabilities: []string{"KILL", "MKNOD"}},
			SelinuxOptions: &cri.SELinuxOption{Level: "s0:c24,c4"},
			RunAsUser:      &cri.Int64Value{},
			MaskedPaths:    []string{"/proc/kcore", "/sys/firmware"},
			Seccomp:        &cri.SecurityProfile{},
		}},
	}
	result := Container(config, onWindows)
	if want := (&cri.ContainerConfig{Mounts: []*cri.Mount{hosts, {ContainerPath: `C:\data`, Readonly: true}}}); !proto.Equal(config, want) {
		t.Errorf("left %v", config)
	}
	var annotated []Edit
	if err := json.Unmarshal([]byte(result.Annotation()), &annotated); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, edit := range annotated {
		got = append(got, strings.TrimPrefix(edit.Field, security)+": "+edit.Old)
	}
	want := []string{"mounts[1].recursive_read_only: true", "mounts[1].mount_options: password",
		"capabilities: drop_capabilities=KILL,MKNOD", "selinux_options: level=s0:c24,c4", "run_as_user: 0", "seccomp: RuntimeDefault"}
	if !slices.Equal(got, want) {
		t.Errorf("annotated %q", got)
	}
	rejection := result.Rejection()
	if rejection.Reason != errors.UnsupportedOnWindows || !strings.Contains(rejection.Cause, "securityContext.seLinuxOptions, securityContext.runAsUser") {
		t.Errorf("rejection %v", rejection)
	}
}

func TestWhatADevicePluginAddsIsReportedAndNotRejected(t *testing.T) {
	config := &cri.ContainerConfig{Devices: []*cri.Device{{HostPath: "class/5B45201D", ContainerPath: "/dev/gpu", Permissions: "rw"}}}
	result := Container(config, onWindows)
	if !proto.Equal(config.GetDevices()[0], &cri.Device{HostPath: "class/5B45201D"}) || result.Annotation() == "" || result.Rejection() != nil {
		t.Errorf("%+v leaves %v", result, config)
	}
}

func TestUserNamespaceIsRefusedAndNothingIsDropped(t *testing.T) {
	config := kubeletSandbox()
	config.Linux.SecurityContext.NamespaceOptions.UsernsOptions = &cri.UserNamespace{Mode: cri.NamespaceMode_POD}
	before := proto.CloneOf(config)
	if result := Sandbox(config, onWindows); result.Refusal == nil || result.Refusal.Class != errors.ClassSpec || !proto.Equal(config, before) {
		t.Errorf("%+v leaves %v", result, config)
	}
}

func TestNilConfigs(t *testing.T) {
	if len(Sandbox(nil, onWindows).Edits)+len(Container(nil, onWindows).Edits) > 0 {
		t.Error("edits without a config")
	}
}

func TestUnknownFieldsSurvive(t *testing.T) {
	future := protowire.AppendVarint(protowire.AppendTag(nil, 900, protowire.VarintType), 7)
	security := &cri.LinuxContainerSecurityContext{Privileged: true}
	security.ProtoReflect().SetUnknown(future)
	config := &cri.ContainerConfig{Linux: &cri.LinuxContainerConfig{SecurityContext: security}}
	Container(config, onWindows)
	if left := config.GetLinux().GetSecurityContext(); left.GetPrivileged() || !slices.Equal(left.ProtoReflect().GetUnknown(), future) {
		t.Errorf("left %v", config)
	}
}

func TestAnnotationIsBounded(t *testing.T) {
	config := &cri.ContainerConfig{}
	for range 500 {
		config.Mounts = append(config.Mounts, &cri.Mount{MountOptions: []string{strings.Repeat("é<\x1b", 500)}})
	}
	annotation := Container(config, onWindows).Annotation()
	var edits []Edit
	if err := json.Unmarshal([]byte(annotation), &edits); err != nil || len(annotation) > maxAnnotationBytes {
		t.Fatalf("%d bytes: %v", len(annotation), err)
	}
	if last := edits[len(edits)-1]; last.Field != "..." || len(edits[0].Old) > maxOldBytes || strings.Contains(edits[0].Old, "\x1b") {
		t.Errorf("first %+v, last %+v", edits[0], last)
	}
}

// fill sets about two thirds of a message's fields, at every depth.
func fill(random *rand.Rand, message protoreflect.Message) {
	value := func(field protoreflect.FieldDescriptor, fresh func() protoreflect.Value) protoreflect.Value {
		switch number := random.IntN(3); field.Kind() {
		case protoreflect.MessageKind:
			nested := fresh()
			fill(random, nested.Message())
			return nested
		case protoreflect.EnumKind:
			return protoreflect.ValueOfEnum(protoreflect.EnumNumber(number))
		default:
			return protoreflect.ValueOf(map[protoreflect.Kind]any{
				protoreflect.BoolKind: true, protoreflect.StringKind: "text", protoreflect.BytesKind: []byte("secret"),
				protoreflect.Int32Kind: int32(number), protoreflect.Int64Kind: int64(number),
				protoreflect.Uint32Kind: uint32(number), protoreflect.Uint64Kind: uint64(number),
			}[field.Kind()])
		}
	}
	for i := range message.Descriptor().Fields().Len() {
		switch field := message.Descriptor().Fields().Get(i); {
		case random.IntN(3) == 0:
		case field.IsMap():
			message.Mutable(field).Map().Set(protoreflect.ValueOfString("key").MapKey(), protoreflect.ValueOfString("value"))
		case field.IsList():
			list := message.Mutable(field).List()
			list.Append(value(field, list.NewElement))
		default:
			message.Set(field, value(field, func() protoreflect.Value { return message.NewField(field) }))
		}
	}
}

func checkProperties[Config proto.Message](t *testing.T, original Config, fit func(Config, Node) Result) {
	t.Helper()
	config := proto.CloneOf(original)
	for _, node := range []Node{{OS: Linux}, {OS: Windows, LinuxGuest: true}} {
		if result := fit(config, node); len(result.Edits) > 0 || result.Refusal != nil || !proto.Equal(config, original) {
			t.Fatalf("%+v changed %v", node, original)
		}
	}
	first := fit(config, onWindows)
	if proto.Equal(config, original) != (len(first.Edits) == 0) {
		t.Fatalf("edits %v do not tell how %v became %v", first.Edits, original, config)
	}
	once := proto.CloneOf(config)
	if second := fit(config, onWindows); len(second.Edits) > 0 || !proto.Equal(config, once) {
		t.Fatalf("a second run edits %v", second.Edits)
	}
	for _, field := range setFields(original.ProtoReflect()) {
		if slices.Contains(portable, string(field.Name())) && !original.ProtoReflect().Get(field).Equal(config.ProtoReflect().Get(field)) {
			t.Fatalf("%s changed", field.Name())
		}
	}
}

func TestRandomConfigs(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 500 {
		sandbox, container := &cri.PodSandboxConfig{}, &cri.ContainerConfig{}
		fill(random, sandbox.ProtoReflect())
		fill(random, container.ProtoReflect())
		checkProperties(t, sandbox, Sandbox)
		checkProperties(t, container, Container)

		namespaces := proto.CloneOf(sandbox.GetLinux().GetSecurityContext().GetNamespaceOptions())
		if result := Sandbox(sandbox, onWindows); result.Refusal == nil && namespaces != nil {
			want := &cri.LinuxPodSandboxConfig{SecurityContext: &cri.LinuxSandboxSecurityContext{NamespaceOptions: namespaces}}
			if !proto.Equal(sandbox.GetLinux(), want) {
				t.Fatalf("left %v, want %v", sandbox.GetLinux(), want)
			}
		}
	}
}

func FuzzConfigs(f *testing.F) {
	seed, _ := proto.Marshal(kubeletSandbox())
	f.Add(seed)
	container := &cri.ContainerConfig{}
	fill(rand.New(rand.NewPCG(1, 1)), container.ProtoReflect())
	seed, _ = proto.Marshal(container)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if sandbox := (&cri.PodSandboxConfig{}); proto.Unmarshal(encoded, sandbox) == nil {
			checkProperties(t, sandbox, Sandbox)
		}
		if container := (&cri.ContainerConfig{}); proto.Unmarshal(encoded, container) == nil {
			checkProperties(t, container, Container)
		}
	})
}
