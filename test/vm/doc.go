// Package vm tests crishim on a node as users have them: systemd, cgroup v2, a
// security module and a distribution's kernel, under QEMU. The control plane and the
// registry stay outside, on the private node. "make test-vm" runs it.
package vm
