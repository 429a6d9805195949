//go:build linux

package cri

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	versionapi "github.com/containerd/containerd/api/services/version/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

func askVersion(ctx context.Context, client *node.CRI) error {
	_, err := client.Version(ctx, &runtimeapi.VersionRequest{})
	return err
}

func TestServicesBeyondCRIPass(t *testing.T) {
	n := node.Runtime(t)
	reply, err := versionapi.NewVersionClient(n.Shimmed().Conn).Version(t.Context(), &emptypb.Empty{})
	if !strings.Contains(reply.GetVersion(), n.Containerd.Version()) {
		t.Errorf("containerd's own version service says %v, %v", reply, err)
	}
}

func TestOneShimPerNode(t *testing.T) {
	n := node.Runtime(t)
	pid := strconv.Itoa(n.Shim.PID())
	if locks, _ := n.Run("lslocks", "--pid", pid, "--output", "TYPE,PATH", "--notruncate"); !strings.Contains(locks, "FLOCK "+node.StateDir+"/lock") {
		t.Errorf("lslocks shows %s", locks)
	}
	for _, flags := range [][]string{nil, {"--state-dir", t.TempDir()}, {"--listen", "/run/other.sock"}} {
		if text, code := n.Run(node.Binary(), append([]string{"serve"}, flags...)...); code != 1 || !strings.Contains(text, "pid "+pid+" ") {
			t.Errorf("a second shim with %v exits %d: %s", flags, code, text)
		}
		if err := askVersion(t.Context(), n.Shimmed()); err != nil {
			t.Fatalf("the first shim's socket was disturbed: %v", err)
		}
	}
	ours, err := os.Stat(node.ShimSocket)
	if err != nil || ours.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", ours, err)
	}
}

func TestDangerousEndpointsAreRefused(t *testing.T) {
	n := node.Containerd(t)
	dir := t.TempDir()
	if err := os.Symlink(dir, dir+"/link"); err != nil {
		t.Fatal(err)
	}
	for want, flags := range map[string][]string{
		"crishim's own socket":         {"--listen", dir + "/s", "--runtime-endpoint", "unix://" + dir + "/link/s"},
		"another program is listening": {"--listen", node.ContainerdSocket, "--runtime-endpoint", dir + "/s"},
	} {
		if text, code := n.Run(node.Binary(), append([]string{"serve", "--state-dir", dir}, flags...)...); code != 1 || !strings.Contains(text, want) {
			t.Errorf("%v exits %d: %s", flags, code, text)
		}
	}
	if err := askVersion(t.Context(), n.Direct()); err != nil {
		t.Errorf("containerd's socket was disturbed: %v", err)
	}
}

func TestStandInsSurviveAKillAndCorruptNeighbours(t *testing.T) {
	n := node.Runtime(t)
	client := n.Shimmed()
	var ids []string
	sandbox := node.SandboxConfig("broken")
	sandbox.Linux.Sysctls["kernel.shm_rmid_forced"] = "hello"
	sandboxID := client.Sandbox(sandbox)
	for _, name := range []string{"kept", "damaged"} {
		ids = append(ids, client.Create(sandboxID, sandbox, node.ContainerConfig(sandbox, name)))
	}
	n.Shim.Kill()
	n.Containerd.Stop()
	if err := os.Truncate(filepath.Join(node.StateDir, "containers", ids[1]+".json"), 40); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(node.StateDir + "/corrupt") })

	n.Shim.Start()
	client = n.Shimmed()
	if _, err := client.ListContainers(t.Context(), &runtimeapi.ListContainersRequest{}); status.Code(err) != codes.Unavailable {
		t.Errorf("a list without containerd: %v", err)
	}
	n.Containerd.Start(node.ContainerdConfig{})
	n.Shim.WaitReady()
	if left := client.Containers(sandbox.GetMetadata().GetUid()); len(left) != 1 || left[0].GetId() != ids[0] || len(n.Shim.LogLines("corrupt", ids[1])) != 1 {
		t.Errorf("containers %v, log:\n%s", left, n.Shim.Log())
	}
	if text, _ := n.Run("crictl", "--runtime-endpoint", "unix://"+node.ShimSocket, "logs", ids[0][:12]); !strings.Contains(text, "InvalidSysctl: ") {
		t.Errorf("crictl logs prints %s", text)
	}
}

// beginLongCall leaves an exec in flight through the shim, with an event stream open
// beside it. finish lets the exec end, and returns the call's error.
func beginLongCall(t *testing.T, n *node.Node) (finish func() error) {
	t.Helper()
	direct, client := n.Direct(), n.Shimmed()
	sandbox := node.SandboxConfig("busy")
	id := direct.Start(direct.Sandbox(sandbox), sandbox, node.ContainerConfig(sandbox, "app"))
	if _, err := client.GetContainerEvents(t.Context(), &runtimeapi.GetEventsRequest{}); err != nil {
		t.Fatal(err)
	}
	finished := make(chan error, 1)
	go func() {
		_, err := client.ExecSync(t.Context(), &runtimeapi.ExecSyncRequest{
			ContainerId: id, Cmd: []string{"sh", "-c", "touch /tmp/began; until [ -e /tmp/go ]; do sleep 0.05; done; touch /tmp/ended"},
		})
		finished <- err
	}()
	direct.Output(id, "sh", "-c", "until [ -e /tmp/began ]; do sleep 0.05; done")
	return func() error {
		direct.Output(id, "sh", "-c", "touch /tmp/go; until [ -e /tmp/ended ]; do sleep 0.05; done")
		return <-finished
	}
}

func TestTermLetsACallInFlightFinishAndLeavesNothing(t *testing.T) {
	n := node.Runtime(t)
	finish := beginLongCall(t, n)
	keepers := n.Shim.Children("keeper")
	n.Shim.Signal(syscall.SIGTERM)
	if err := finish(); err != nil {
		t.Errorf("the call in flight: %v", err)
	}
	kube.Eventually(t, "the shim to end", func() error {
		if _, err := os.Stat(node.ShimSocket); err == nil || n.Shim.Running() || len(keepers) != 1 || syscall.Kill(keepers[0], 0) == nil {
			return fmt.Errorf("its socket, its process or its keeper %v is still there", keepers)
		}
		return nil
	})
}

func TestDrainThatIsCutShortCancelsNothing(t *testing.T) {
	n := node.Runtime(t)
	n.WriteFile("/run/going-down/systemctl", "#!/bin/sh\necho stopping\nexit 1\n")
	n.Run("chmod", "+x", "/run/going-down/systemctl")
	atShutdown := exec.Command(node.Binary(), "serve", "--drain-timeout=1h")
	atShutdown.Env = append(os.Environ(), "PATH=/run/going-down:"+os.Getenv("PATH"), "NOTIFY_SOCKET=/run/going-down/notify")
	for _, shim := range []*exec.Cmd{exec.Command(node.Binary(), "serve", "--drain-timeout=1ms"), atShutdown} {
		n.Shim.StartCommand(shim)
		finish := beginLongCall(t, n)
		if code := n.Shim.Stop(); code != 0 {
			t.Errorf("%v exits %d", shim.Args, code)
		}
		// It returns only if the command was left to run to its end.
		if err := finish(); status.Code(err) != codes.Unavailable {
			t.Errorf("the call in flight: %v", err)
		}
	}
}

// The test plays systemd's part: it holds the socket and reads the notifications.
func TestCallsWaitOutARestartOnAnActivatedSocket(t *testing.T) {
	n := node.Containerd(t)
	dir := t.TempDir()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: dir + "/s"})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	socket, fileErr := listener.File()
	notices, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: dir + "/n"})
	if err = errors.Join(err, fileErr); err != nil {
		t.Fatal(err)
	}
	defer notices.Close()
	defer socket.Close()

	for range 2 {
		answered := make(chan error, 1)
		client := n.Dial(dir + "/s")
		go func() { answered <- askVersion(t.Context(), client) }()
		shim := exec.CommandContext(t.Context(), "sh", "-c", `LISTEN_PID=$$ exec "$0" serve --state-dir "$1"`, node.Binary(), dir)
		shim.ExtraFiles = []*os.File{socket}
		shim.Env = append(os.Environ(), "LISTEN_FDS=1", "NOTIFY_SOCKET="+dir+"/n", "WATCHDOG_USEC=30000000")
		if err := shim.Start(); err != nil {
			t.Fatal(err)
		}
		awaitNotices(t, notices, "READY=1", "WATCHDOG=1")
		if err := errors.Join(<-answered, shim.Process.Signal(syscall.SIGTERM), shim.Wait()); err != nil {
			t.Fatal(err)
		}
		awaitNotices(t, notices, "STOPPING=1")
	}
}

func awaitNotices(t *testing.T, socket *net.UnixConn, wanted ...string) {
	t.Helper()
	heard := ""
	kube.Eventually(t, fmt.Sprint(wanted), func() error {
		notice := make([]byte, 100)
		size, err := socket.Read(notice)
		heard += string(notice[:size])
		for _, want := range wanted {
			if !strings.Contains(heard, want) {
				return fmt.Errorf("heard %q, %w", heard, err)
			}
		}
		return nil
	})
}

func TestKeysThatDependOnTheirOrderStartEveryTime(t *testing.T) {
	n := node.Runtime(t)
	client := n.Shimmed()
	for range 5 {
		sandbox := node.SandboxConfig("ordered")
		sandbox.Linux.Sysctls = map[string]string{
			"net.ipv4.ip_local_port_range": "500 60000", "net.ipv4.ip_unprivileged_port_start": "100",
			"net.ipv4.ipfrag_high_thresh": "9000000", "net.ipv4.ipfrag_low_thresh": "8000000", "net.core.somaxconn": "77",
		}
		id := client.Start(client.Sandbox(sandbox), sandbox, node.ContainerConfig(sandbox, "app"))
		for key, want := range sandbox.GetLinux().GetSysctls() {
			if got := strings.Join(strings.Fields(client.Output(id, "sysctl", "-n", key)), " "); got != want {
				t.Errorf("%s is %q, want %q", key, got, want)
			}
		}
	}
}
