//go:build kind

// Package kind tests crishim on kind nodes, under real systemd. "make e2e-kind" makes the clusters and runs it.
package kind

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/crishim/crishim/test/image"
	"github.com/crishim/crishim/test/kube"
)

// worker is the name of both the node and its container.
const worker = "crishim-worker"

var staged = flag.String("staged", "", "the directory in which hack/kind/cluster has put the binaries")

func try(input io.Reader, command ...string) (string, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = input
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func run(t *testing.T, command ...string) string {
	t.Helper()
	output, err := try(nil, command...)
	if err != nil {
		t.Fatalf("%q: %v\n%s", command, err, output)
	}
	return output
}

// onWorker is the command that runs a shell script on the worker.
func onWorker(script string) []string {
	return []string{"docker", "exec", "--interactive", worker, "sh", "-ec", script}
}

func shell(t *testing.T, script string) string {
	t.Helper()
	return run(t, onWorker(script)...)
}

func connect(t *testing.T) *kube.Cluster {
	t.Helper()
	if *staged == "" {
		t.Fatal(`these tests need the clusters of "make e2e-kind"`)
	}
	var config struct {
		Clusters []struct {
			Cluster struct {
				Server    string `json:"server"`
				Authority []byte `json:"certificate-authority-data"`
			}
		}
		Users []struct {
			User struct {
				Certificate []byte `json:"client-certificate-data"`
				Key         []byte `json:"client-key-data"`
			}
		}
	}
	text := run(t, "kubectl", "--kubeconfig", *staged+"/kubeconfig", "config", "view", "--raw", "--minify", "--output=json")
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		t.Fatal(err)
	}
	server, user := config.Clusters[0].Cluster, config.Users[0].User
	identity, err := tls.X509KeyPair(user.Certificate, user.Key)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(server.Authority)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{identity}}, ForceAttemptHTTP2: true}
	return &kube.Cluster{URL: server.Server, HTTP: &http.Client{Transport: transport}, NodeName: worker}
}

// loadImages gives the worker the standard images and more.
func loadImages(t *testing.T, more ...image.Image) {
	t.Helper()
	standard, err := image.Standard()
	if err != nil {
		t.Fatal(err)
	}
	var archive bytes.Buffer
	if err := image.WriteArchive(&archive, image.ByRef(append(standard, more...))); err != nil {
		t.Fatal(err)
	}
	if output, err := try(&archive, onWorker("ctr --namespace k8s.io images import --local -")...); err != nil {
		t.Fatalf("import the images: %v\n%s", err, output)
	}
}
