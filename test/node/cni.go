//go:build linux

package node

import (
	"errors"
	"os"
	"strings"

	"github.com/crishim/crishim/test/kube"
)

// BreakCNI names a plugin that the node lacks, until the repair or the end of the test.
func (n *Node) BreakCNI() (repair func()) {
	n.t.Helper()
	write := func(config string) {
		n.t.Helper()
		n.must(errors.Join(os.WriteFile(CNIConfig+"~", []byte(config), 0o644), os.Rename(CNIConfig+"~", CNIConfig)))
	}
	write(strings.Replace(cniNetwork, `"type": "bridge"`, `"type": "absent"`, 1))
	repair = func() { write(cniNetwork) }
	n.t.Cleanup(repair)
	kube.Eventually(n.t, "containerd to read the network", func() error {
		if text, _ := n.Run("crictl", "info"); !strings.Contains(text, "absent") {
			return errors.New("it has the old one")
		}
		return nil
	})
	return repair
}
