//go:build linux

package cri

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/test/node"
)

// serveDNS is the server that the node's resolv.conf names. It knows no name.
func serveDNS(t *testing.T) {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:53")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			size, from, err := conn.ReadFrom(packet)
			var message dnsmessage.Message
			if err != nil || message.Unpack(packet[:size]) != nil {
				return
			}
			message.Response, message.RecursionAvailable, message.RCode = true, true, dnsmessage.RCodeNameError
			if strings.HasPrefix(message.Questions[0].Name.String(), "dns-fails.") {
				message.RCode = dnsmessage.RCodeServerFailure
			}
			reply, _ := message.Pack()
			_, _ = conn.WriteTo(reply, from)
		}
	}()
}

// brokenRegistry fails in the way that a repository's name asks for.
func brokenRegistry(w http.ResponseWriter, request *http.Request) {
	challenge := func(text string) {
		w.Header().Set("WWW-Authenticate", text)
		w.WriteHeader(http.StatusUnauthorized)
	}
	switch repository := strings.Split(request.URL.Path, "/")[2]; repository {
	case "basic":
		challenge(`Basic realm="test"`)
	case "token":
		challenge(`Bearer realm="http://` + request.Host + `/v2/no-token",service="test"`)
	case "hidden":
		challenge(`Bearer realm="http://` + request.Host + `/v2/any-token",service="test",error="insufficient_scope"`)
	case "any-token":
		_, _ = io.WriteString(w, `{"token": "t", "access_token": "t"}`)
	case "hang-up":
		panic(http.ErrAbortHandler)
	default:
		w.WriteHeader(map[string]int{"no-token": 401, "forbidden": 403, "absent": 404, "busy": 429, "down": 503}[repository])
	}
}

func TestAFailedPullNamesTheImageAndOneCause(t *testing.T) {
	n := node.Runtime(t)
	serveDNS(t)
	plain, secure, closed := httptest.NewServer(http.HandlerFunc(brokenRegistry)), httptest.NewUnstartedServer(nil), httptest.NewServer(nil)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer plain.Close()
	defer secure.Close()
	closed.Close()
	for host, server := range map[string]string{
		"plain.test": plain.URL, "closed.test": closed.URL, "untrusted.test": secure.URL,
		"misnamed.test": strings.Replace(secure.URL, "127.0.0.1", "localhost", 1), "no-tls.test": strings.Replace(plain.URL, "http:", "https:", 1),
		"unknown.test": "https://unknown.test", "dns-fails.test": "https://dns-fails.test",
	} {
		n.WriteFile("/etc/containerd/certs.d/"+host+"/hosts.toml", fmt.Sprintf("server = %q\n[host.%[1]q]\n", server))
	}

	wrong := &runtimeapi.AuthConfig{Username: "me", Password: "hunter2"}
	for _, c := range []struct {
		image        string
		auth         *runtimeapi.AuthConfig
		reason, says string
	}{
		{"plain.test/absent:1", nil, "ImageNotFound", "no such tag"},
		{"plain.test/basic:1", nil, "ImagePullDenied", "imagePullSecrets"},
		{"plain.test/basic:2", wrong, "ImagePullDenied", "imagePullSecrets"},
		{"plain.test/token:1", nil, "ImagePullDenied", "imagePullSecrets"},
		{"plain.test/token:2", wrong, "ImagePullDenied", "imagePullSecrets"},
		{"plain.test/hidden:1", nil, "ImagePullDenied", "no such repository"},
		{"plain.test/forbidden:1", nil, "ImagePullDenied", "imagePullSecrets"},
		{"plain.test/busy:1", nil, "RegistryRateLimited", "rate limit"},
		{"plain.test/down:1", nil, "RegistryUnreachable", "an error of its own"},
		{"plain.test/hang-up:1", nil, "RegistryUnreachable", "does not answer"},
		{"closed.test/app:1", nil, "RegistryUnreachable", "does not answer"},
		{"untrusted.test/app:1", nil, "RegistryCertificateRejected", "does not trust"},
		{"misnamed.test/app:1", nil, "RegistryCertificateRejected", "another name"},
		{"no-tls.test/absent:1", nil, "RegistryCertificateRejected", "plain HTTP"},
		{"unknown.test/app:1", nil, "RegistryNameNotResolved", "does not know"},
		{"dns-fails.test/app:1", nil, "RegistryNameNotResolved", "DNS server fails"},
	} {
		request := &runtimeapi.PullImageRequest{Image: &runtimeapi.ImageSpec{Image: c.image}, Auth: c.auth}
		_, direct := n.Direct().PullImage(t.Context(), request)
		_, shimmed := n.Shimmed().PullImage(t.Context(), request)
		if direct == nil || status.Code(shimmed) != status.Code(direct) {
			t.Fatalf("%s: containerd says %v, and the shim %v", c.image, direct, shimmed)
		}
		output, err := exec.Command(node.Binary(), "explain", "-o", "json", direct.Error()).Output()
		var answer struct{ Reason, Message string }
		if err != nil || json.Unmarshal(output, &answer) != nil {
			t.Fatalf("explain: %v\n%s", err, output)
		}
		for who, text := range map[string]string{"the shim": status.Convert(shimmed).Message(), "explain": answer.Reason + ": " + answer.Message} {
			ours, _, _ := strings.Cut(text, "Runtime said:")
			if !strings.HasPrefix(ours, c.reason+": ") || !strings.Contains(ours, c.image) || !strings.Contains(ours, c.says) || strings.Contains(text, wrong.GetPassword()) {
				t.Errorf("want %s and %q for\n%v\n%s says: %s", c.reason, c.says, direct, who, text)
			}
		}
	}
}
