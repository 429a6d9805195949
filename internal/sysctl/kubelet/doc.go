// Package kubelet reads the sysctls that the running kubelet gives to every pod.
package kubelet
