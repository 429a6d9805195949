//go:build linux && vm

package vm

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/crishim/crishim/test/jail"
	"github.com/crishim/crishim/test/kube"
	"github.com/crishim/crishim/test/node"
)

const (
	// address is the machine's on QEMU's network. The private node takes it too, and
	// forwards its ports, so that the API server reaches the kubelet where the Node says.
	address = "10.0.2.15"
	// outside is the private node's loopback, as the machine sees it.
	outside   = "10.0.2.2"
	shellPort = "2323"
	// probeLimit bounds a question to a machine that may be down, for which QEMU takes the connection all the same.
	probeLimit = 10 * time.Second
)

// makeDisk builds the disk that the machine mounts at /usr/local.
func makeDisk(t kube.T, n *node.Node) string {
	t.Helper()
	tree, disk := filepath.Join(jail.Dir(), "usr-local"), filepath.Join(jail.Dir(), "usr-local.img")
	kubeconfig, err := os.ReadFile(os.Getenv("KUBECONFIG"))
	if err != nil {
		t.Fatalf("%v", err)
	}
	script := exec.Command("bash", "-euo", "pipefail", "-c", `
		cp -R test/vm/testdata "$TREE"
		mkdir -p "$TREE"/{bin,lib/cni,lib/systemd/system/multi-user.target.wants,old,new,root/etc/kubernetes}
		ln -s ../test-shell.service "$TREE/lib/systemd/system/multi-user.target.wants/"
		cat >"$TREE/root/etc/kubernetes/kubelet.conf"
		chmod -R u=rwX,go=rX "$TREE"
		for program in containerd containerd-shim-runc-v2 ctr crictl runc kubelet busybox; do
			cp -L "$(command -v $program)" "$TREE/bin/"
		done
		cp -L "$CNI"/{bridge,host-local} "$TREE/lib/cni/"
		{ ldd "$(command -v runc)" || true; } | awk '/libseccomp/ { print $3 }' | xargs -r cp -L -t "$TREE/lib"
		cp "$CRISHIM" "$TREE/old/crishim"
		go build -ldflags "-X github.com/crishim/crishim/internal/sys/version.release=$NEWER" -o "$TREE/new/" ./cmd/crishim
		go test -c -o "$TREE/bin/" ./test/sysctl
		mkfs.ext4 -q -d "$TREE" "$DISK" 2G
		rm -r "$TREE"`)
	script.Dir = node.Checkout()
	script.Stdin = strings.NewReader(strings.ReplaceAll(string(kubeconfig), "127.0.0.1", outside))
	script.Env = append(os.Environ(), "CGO_ENABLED=0", "TREE="+tree, "DISK="+disk, "CRISHIM="+node.Binary(),
		"NEWER="+newerVersion, "CNI="+filepath.Dir(n.Tool("cni/bridge")))
	if output, err := script.CombinedOutput(); err != nil {
		t.Fatalf("make the machine's disk: %v\n%s", err, output)
	}
	return disk
}

// hasKVM asks for the CPU's support too: some virtual machines have a /dev/kvm that boots only kernels made for it.
func hasKVM() bool {
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer device.Close()
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	return regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpus)
}

// powerOn starts QEMU, which ends with the private node. The disks are never written.
func powerOn(t kube.T, n *node.Node, kernelArgs string) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Fatalf("the machine is amd64, and takes its programs from this computer, which is %s", runtime.GOARCH)
	}
	// Emulated, the machine's clock counts instructions. To itself it is then a slow computer and not
	// a stalled one, however busy this one is, and the limits of crishim and systemd keep their meaning.
	// With addresses that are not random, QEMU need not translate a program anew each time that it runs.
	cpu := []string{"-accel", "tcg", "-cpu", "Westmere", "-icount", "shift=0"}
	kernelArgs += " norandmaps mitigations=off init_on_alloc=0 transparent_hugepage=never"
	if hasKVM() {
		cpu = []string{"-accel", "kvm", "-cpu", "host", "-smp", strconv.Itoa(min(runtime.NumCPU(), 4))}
	}
	// Connections must come from loopback, which QEMU translates: the machine drops those from its own address.
	if output, code := n.Run("ip", "route", "add", "local", address, "dev", "lo", "src", "127.0.0.1"); code != 0 {
		t.Fatalf("%s", output)
	}
	const drive = "format=raw,if=virtio,snapshot=on,file="
	qemu := exec.Command("qemu-system-x86_64", append(cpu,
		"-nodefaults", "-display", "none", "-m", "3G", "-device", "virtio-rng-pci",
		"-serial", "file:"+filepath.Join(jail.LogDir(), "console.log"),
		"-kernel", n.Tool("vmlinuz"), "-initrd", n.Tool("initrd"), "-append", "console=ttyS0 quiet net.ifnames=0 systemd.hostname=vm "+kernelArgs,
		"-drive", drive+n.Tool("root.img"), "-drive", drive+makeDisk(t, n),
		"-netdev", fmt.Sprintf("user,id=net,ipv6=off,hostfwd=tcp:%[1]s:%[2]s-:%[2]s,hostfwd=tcp:%[1]s:10250-:10250", address, shellPort),
		"-device", "virtio-net-pci,netdev=net,romfile=")...)
	qemu.Env, qemu.Stderr = append(os.Environ(), "TMPDIR="+jail.Dir()), os.Stderr
	if err := qemu.Start(); err != nil {
		t.Fatalf("%v", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- qemu.Wait() }()
	kube.Eventually(t, "the machine to boot", func() error {
		select {
		case err := <-ended:
			return errors.Join(kube.ErrHopeless, errors.New("QEMU ended"), err)
		default:
			_, err := tryWithin(probeLimit, "true")
			return err
		}
	})
}

// try runs a script in the machine, and returns all its output.
func try(script string) (string, error) { return tryWithin(4*kube.Patience, script) }

func tryWithin(limit time.Duration, script string) (string, error) {
	conn, err := net.Dial("tcp", net.JoinHostPort(address, shellPort))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	const mark = "exit status "
	_, err = fmt.Fprintf(conn, "sh -ec '%s' </dev/null 2>&1; echo %s$?; exit\n", strings.ReplaceAll(script, "'", `'\''`), mark)
	if err := errors.Join(err, conn.SetDeadline(time.Now().Add(limit))); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	end := strings.LastIndex(string(reply), mark)
	if err != nil || end < 0 {
		return string(reply), errors.Join(errors.New("the machine did not answer"), err)
	}
	output, status := strings.TrimSpace(string(reply[:end])), strings.TrimSpace(string(reply[end:]))
	if status != mark+"0" {
		return output, errors.New(status)
	}
	return output, nil
}

// shell is try for a script that must succeed.
func shell(t kube.T, script string) string {
	t.Helper()
	output, err := try(script)
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}
