package image

import (
	"bytes"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// Registry is a read-only mirror of every registry. Under Domain it has the
// images that were added. Any other name, such as those that critest pulls, gets
// a busybox image: a web server where the name suggests one.
type Registry struct {
	mutex     sync.Mutex
	store     blobs
	types     map[digest.Digest]string
	byName    map[string]digest.Digest
	anyImage  digest.Digest
	anyServer digest.Digest
	hold      atomic.Pointer[Hold]
}

// NewRegistry returns a registry that holds the standard images.
func NewRegistry() (*Registry, error) {
	r := &Registry{store: blobs{}, types: map[digest.Digest]string{}, byName: map[string]digest.Digest{}}
	images, err := Standard()
	if err != nil {
		return nil, err
	}
	images = append(images,
		Image{Name: "any", Config: oci.ImageConfig{Cmd: []string{"sleep", "3600"}}},
		Image{Name: "any-server", Config: oci.ImageConfig{Cmd: serveHTTP}})
	for _, image := range images {
		if err := r.Add(image); err != nil {
			return nil, err
		}
	}
	r.anyImage, r.anyServer = r.byName["any"], r.byName["any-server"]
	return r, nil
}

// Add offers an image. One that names its platform is offered behind an index,
// as a multi-platform build is, so that a pull for another platform fails.
func (r *Registry) Add(image Image) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	top, err := r.store.build(image)
	if err != nil {
		return err
	}
	r.types[top.Digest] = top.MediaType
	if image.OS != "" || image.Architecture != "" {
		index := oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex, Manifests: []oci.Descriptor{top}}
		if top, err = r.store.addJSON(oci.MediaTypeImageIndex, index); err != nil {
			return err
		}
		r.types[top.Digest] = top.MediaType
	}
	r.byName[image.Name] = top.Digest
	return nil
}

// ServeHTTP answers /v2/NAME/manifests/REFERENCE and /v2/NAME/blobs/DIGEST.
func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mutex.Lock()
	sum := r.resolve(request)
	data, found := r.store[sum]
	mediaType := r.types[sum]
	r.mutex.Unlock()
	if !found {
		http.NotFound(w, request)
		return
	}
	if mediaType != "" {
		w.Header().Set("Content-Type", mediaType)
	}
	w.Header().Set("Docker-Content-Digest", sum.String())
	if hold := r.hold.Load(); hold != nil && path.Base(path.Dir(request.URL.Path)) == "blobs" {
		w = heldWriter{w, hold}
	}
	http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(data))
}

func (r *Registry) resolve(request *http.Request) digest.Digest {
	if sum, err := digest.Parse(path.Base(request.URL.Path)); err == nil {
		return sum
	}
	name := strings.TrimPrefix(path.Dir(path.Dir(request.URL.Path)), "/v2/")
	switch {
	case request.URL.Query().Get("ns") == Domain:
		return r.byName[name]
	case strings.Contains(name, "nginx"), strings.Contains(name, "httpd"):
		return r.anyServer
	}
	return r.anyImage
}
