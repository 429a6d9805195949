//go:build kind

package kind

import (
	"errors"
	"net"
	"net/http/httptest"

	"github.com/crishim/crishim/test/image"
	"github.com/crishim/crishim/test/kube"
)

// startSlowPull begins a pull through the worker's shim that lasts until the returned
// function is called. That function checks that the one call ended well.
func (f *fleet) startSlowPull() (finish func()) {
	registry, err := image.NewRegistry()
	if err != nil {
		f.Fatal(err)
	}
	// The nodes reach this process at their gateway.
	listener, err := net.Listen("tcp", shell(f.T, "ip -4 route show default | cut -d ' ' -f 3")+":0")
	if err != nil {
		f.Fatal(err)
	}
	hold := registry.HoldBlobs()
	server := httptest.NewUnstartedServer(registry)
	_ = server.Listener.Close()
	server.Listener = listener
	server.Start()
	f.Cleanup(func() { hold.Release(); server.Close() })
	address := listener.Addr().String()
	shell(f.T, "mkdir -p /etc/containerd/certs.d/"+address+`; echo 'server = "`+server.URL+`"' >/etc/containerd/certs.d/`+address+"/hosts.toml")
	ended := make(chan error, 1)
	var output string
	// crictl does not try again, as the kubelet would, so a cancelled call shows.
	go func() {
		var err error
		output, err = try(nil, onWorker("crictl --runtime-endpoint unix:///run/crishim/crishim.sock --image-endpoint unix:///run/crishim/crishim.sock pull "+address+"/slow:1")...)
		ended <- err
	}()
	stillPulls := func() {
		if len(ended) > 0 {
			f.Fatalf("the pull ended early: %v\n%s", <-ended, output)
		}
	}
	kube.Eventually(f.T, "the pull to start", func() error {
		if stillPulls(); !hold.Reached() {
			return errors.New("no blob has been asked for")
		}
		return nil
	})
	return func() {
		stillPulls()
		hold.Release()
		if err := <-ended; err != nil {
			f.Errorf("the pull failed: %v\n%s", err, output)
		}
	}
}
