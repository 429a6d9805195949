// Package kubelet reads which sysctls the running kubelet allows, and which it gives to every pod.
package kubelet

import "errors"

var errNoKubelet = errors.New("no process named kubelet runs here")
