// Package image builds container images from lists of files, and offers them
// from a loopback registry or as an archive. Tests need no other registry.
package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	_ "crypto/sha256" // go-digest needs the hash linked in.
)

// Domain is the registry name of all test images. It is reserved, so it never resolves.
const Domain = "crishim.test"

// Ref is the full name of the test image with a short name.
func Ref(name string) string { return Domain + "/" + name + ":1" }

// File is an entry of an image's layer. It is a regular file unless Type says otherwise.
type File struct {
	Path     string
	Type     byte // a tar.Type constant
	Mode     int64
	UID, GID int
	Data     []byte
	Link     string
}

// Regular is a file that belongs to root.
func Regular(path string, mode int64, content string) File {
	return File{Path: path, Mode: mode, Data: []byte(content)}
}

// Dir is a directory that belongs to root.
func Dir(path string, mode int64) File { return File{Path: path, Type: tar.TypeDir, Mode: mode} }

// Symlink is a symbolic link.
func Symlink(path, target string) File {
	return File{Path: path, Type: tar.TypeSymlink, Mode: 0o777, Link: target}
}

// Image describes an image.
type Image struct {
	Name  string // short; see Ref
	Files []File
	// Scratch leaves out the base layer, which has busybox and the users root and condor (64).
	Scratch bool
	// Base replaces that layer.
	Base []File
	// Config gets a PATH if it has no environment.
	Config oci.ImageConfig
	// OS and Architecture default to linux and this machine's.
	OS, Architecture string
}

// Ref is the name that pods use.
func (i Image) Ref() string { return Ref(i.Name) }

// blobs is a content store.
type blobs map[digest.Digest][]byte

func (b blobs) add(mediaType string, data []byte) oci.Descriptor {
	sum := digest.FromBytes(data)
	b[sum] = data
	return oci.Descriptor{MediaType: mediaType, Digest: sum, Size: int64(len(data))}
}

func (b blobs) addJSON(mediaType string, value any) (oci.Descriptor, error) {
	data, err := json.Marshal(value)
	return b.add(mediaType, data), err
}

// build stores an image and returns its manifest's descriptor.
func (b blobs) build(image Image) (oci.Descriptor, error) {
	var layers [][]File
	if image.Base != nil {
		layers = append(layers, image.Base)
	} else if !image.Scratch {
		base, err := baseLayer()
		if err != nil {
			return oci.Descriptor{}, err
		}
		layers = append(layers, base)
	}
	if len(image.Files) > 0 || image.Scratch {
		layers = append(layers, image.Files)
	}
	config := oci.Image{
		Platform: oci.Platform{OS: cmp.Or(image.OS, "linux"), Architecture: cmp.Or(image.Architecture, runtime.GOARCH)},
		Config:   image.Config,
		RootFS:   oci.RootFS{Type: "layers"},
	}
	if config.Config.Env == nil {
		config.Config.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	}
	// Images with equal content would share an id, and so their names in messages.
	config.Author = image.Name
	manifest := oci.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest}
	for _, files := range layers {
		var packed bytes.Buffer
		if err := pack(&packed, files); err != nil {
			return oci.Descriptor{}, fmt.Errorf("image %s: %w", image.Name, err)
		}
		layer := b.add(oci.MediaTypeImageLayer, packed.Bytes())
		manifest.Layers = append(manifest.Layers, layer)
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, layer.Digest)
	}
	var err error
	if manifest.Config, err = b.addJSON(oci.MediaTypeImageConfig, config); err != nil {
		return oci.Descriptor{}, err
	}
	descriptor, err := b.addJSON(oci.MediaTypeImageManifest, manifest)
	descriptor.Platform = &config.Platform
	return descriptor, err
}

func pack(w io.Writer, files []File) error {
	archive := tar.NewWriter(w)
	for _, file := range files {
		err := archive.WriteHeader(&tar.Header{
			Name: strings.TrimPrefix(file.Path, "/"), Typeflag: cmp.Or(file.Type, tar.TypeReg), Linkname: file.Link,
			Mode: file.Mode, Uid: file.UID, Gid: file.GID, Size: int64(len(file.Data)),
		})
		if err == nil {
			_, err = archive.Write(file.Data)
		}
		if err != nil {
			return fmt.Errorf("pack %s: %w", file.Path, err)
		}
	}
	return archive.Close()
}

// WriteArchive writes images, keyed by their full names, as an OCI archive for "ctr images import".
func WriteArchive(w io.Writer, images map[string]Image) error {
	store := blobs{}
	index := oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}}
	for _, ref := range slices.Sorted(maps.Keys(images)) {
		manifest, err := store.build(images[ref])
		if err != nil {
			return err
		}
		manifest.Annotations = map[string]string{"io.containerd.image.name": ref}
		index.Manifests = append(index.Manifests, manifest)
	}
	indexJSON, err := json.Marshal(index)
	if err != nil {
		return err
	}
	files := []File{
		Regular(oci.ImageLayoutFile, 0o644, `{"imageLayoutVersion":"1.0.0"}`),
		Regular(oci.ImageIndexFile, 0o644, string(indexJSON)),
	}
	for sum, data := range store {
		files = append(files, File{Path: "blobs/sha256/" + sum.Encoded(), Mode: 0o644, Data: data})
	}
	return pack(w, files)
}

// ByRef keys images by their full names.
func ByRef(images []Image) map[string]Image {
	named := map[string]Image{}
	for _, image := range images {
		named[image.Ref()] = image
	}
	return named
}
