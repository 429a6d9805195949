// Command image writes the agent's image as an OCI layout, with no Docker.
//
//	image LAYOUT NAME:TAG ARCH=DIR...
//
// Each DIR holds crishim and crishim-agent for that architecture, and the image holds nothing else.
package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	if err := write(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func write(args []string) error {
	if len(args) < 3 {
		return errors.New("usage: image LAYOUT NAME:TAG ARCH=DIR [ARCH=DIR]")
	}
	var index v1.ImageIndex = empty.Index
	for _, source := range args[2:] {
		arch, dir, _ := strings.Cut(source, "=")
		image, err := build(arch, dir)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	path, err := layout.Write(args[0], empty.Index)
	if err != nil {
		return err
	}
	return path.AppendIndex(index, layout.WithAnnotations(map[string]string{"io.containerd.image.name": args[1], "org.opencontainers.image.ref.name": args[1]}))
}

func build(arch, dir string) (v1.Image, error) {
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	for _, name := range []string{"crishim", "crishim-agent"} {
		program, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		headerErr := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(program))})
		if _, err := archive.Write(program); cmp.Or(headerErr, err) != nil {
			return nil, cmp.Or(headerErr, err)
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
		Entrypoint: []string{"/crishim-agent"},
		Labels:     map[string]string{"org.opencontainers.image.source": "https://github.com/crishim/crishim"},
	}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
