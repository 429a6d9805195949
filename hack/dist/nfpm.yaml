# Paths are relative to the directory that ./build stages. The package changes
# nothing on a node until the admin runs "crishim install".
name: crishim
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The crishim project
homepage: https://github.com/crishim/crishim
description: |-
  CRI shim between the kubelet and containerd
  It turns opaque runtime errors into container states that name the cause and the fix.
contents:
  - {src: crishim/crishim, dst: /usr/bin/crishim}
  - {src: crishim/systemd/crishim.service, dst: /usr/lib/systemd/system/crishim.service}
  - {src: crishim/systemd/crishim.socket, dst: /usr/lib/systemd/system/crishim.socket}
  - {src: crishim/docs, dst: /usr/share/doc/crishim, type: tree}
scripts:
  postinstall: postinstall
  preremove: preremove
