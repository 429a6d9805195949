package podcase

import (
	"encoding/base64"
	"fmt"
	"slices"
	"testing"

	"github.com/crishim/crishim/test/kube"
)

// Need is something of the node that a case cannot do without.
type Need string

// The needs. Each takes a node whose files the test can reach.
const (
	// AppArmor is a kernel with AppArmor, and the topic's profiles loaded.
	AppArmor Need = "apparmor"
	// SeccompProfiles is the topic's profiles in the kubelet's directory.
	SeccompProfiles Need = "seccompProfiles"
)

// prepareNode puts the topic's profiles on the node, and returns the needs that it meets.
func (t Topic) prepareNode(test *testing.T, cluster *kube.Cluster) (met []Need) {
	test.Helper()
	if cluster.Shell == nil || !slices.ContainsFunc(t.Cases, func(c Case) bool { return len(c.Needs) > 0 }) {
		return nil
	}
	feed := func(text, script string) {
		if output, err := cluster.Shell(fmt.Sprintf("echo %s | base64 -d | { %s; }", base64.StdEncoding.EncodeToString([]byte(text)), script)); err != nil {
			test.Fatalf("%s: %v\n%s", script, err, output)
		}
	}
	for name, text := range t.SeccompProfiles {
		feed(text, "mkdir -p /var/lib/kubelet/seccomp && cat >/var/lib/kubelet/seccomp/"+name)
	}
	// A private node shares its machine's kernel, whose profiles are not the test's to change. Only a whole system has systemd.
	if _, err := cluster.Shell("test -w /sys/kernel/security/apparmor/.replace && test -d /run/systemd/system"); err != nil {
		return []Need{SeccompProfiles}
	}
	for _, text := range t.AppArmorProfiles {
		feed(text, "apparmor_parser --replace")
	}
	return []Need{SeccompProfiles, AppArmor}
}
