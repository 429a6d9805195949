// Command images writes the control plane's images, made of the programs on
// PATH, to standard output as an OCI archive. Its argument is the Kubernetes version.
package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"regexp"

	"github.com/crishim/crishim/test/image"
)

// etcdTag is also in local-image.yaml. kubeadm chooses etcd's flags by it.
const etcdTag = "3.4.23-0"

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: images KUBERNETES_VERSION")
		os.Exit(2)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "images:", err)
		os.Exit(1)
	}
}

func write(version string) error {
	standard, err := image.Standard()
	if err != nil {
		return err
	}
	images := image.ByRef(standard)
	// What examples/kind runs.
	images["registry.k8s.io/pause:3.10"] = images[image.Pause]
	for program, tag := range map[string]string{"kube-apiserver": version, "kube-controller-manager": version, "kube-scheduler": version, "etcd": etcdTag} {
		files, err := withLibraries(program)
		if err != nil {
			return err
		}
		images["registry.k8s.io/"+program+":"+tag] = image.Image{Name: program, Files: files}
	}
	out := bufio.NewWriter(os.Stdout)
	if err := image.WriteArchive(out, images); err != nil {
		return err
	}
	return out.Flush()
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

func withLibraries(program string) ([]image.File, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, err
	}
	sources := map[string]string{"/bin/" + program: path}
	// ldd fails for a static program, and leaves out the loader of one that needs nothing else: /bin/true has the same.
	linked, _ := exec.Command("ldd", path, "/bin/true").Output()
	for _, match := range libraryPath.FindAllStringSubmatch(string(linked), -1) {
		sources[match[1]] = match[1]
	}
	var files []image.File
	for target, source := range sources {
		data, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		files = append(files, image.File{Path: target, Mode: 0o755, Data: data})
	}
	return files, nil
}
