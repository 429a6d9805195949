# A kind cluster whose kubelets use crishim, with any node image.
#
# The paths are those of a Linux release archive, unpacked where kind runs. docs/kind.md has the steps.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
    extraMounts: &crishim
      - {hostPath: ./crishim/crishim, containerPath: /usr/local/bin/crishim, readOnly: true}
      - {hostPath: ./crishim/systemd/crishim.socket, containerPath: /etc/systemd/system/crishim.socket, readOnly: true}
      - {hostPath: ./crishim/systemd/crishim.service, containerPath: /etc/systemd/system/crishim.service, readOnly: true}
      - {hostPath: ./crishim/systemd/20-crishim.conf, containerPath: /etc/systemd/system/kubelet.service.d/20-crishim.conf, readOnly: true}
      - {hostPath: ./crishim/examples/kind/config.yaml, containerPath: /etc/crishim/config.yaml, readOnly: true}
    kubeadmConfigPatches: &endpoint
      - |
        kind: InitConfiguration
        nodeRegistration: {criSocket: "unix:///run/crishim/crishim.sock"}
      - |
        kind: JoinConfiguration
        nodeRegistration: {criSocket: "unix:///run/crishim/crishim.sock"}
  - role: worker
    extraMounts: *crishim
    kubeadmConfigPatches: *endpoint
