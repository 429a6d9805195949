# Appended to a cluster's configuration when the nodes run the image of node-image/build,
# which has a static CNI configuration and neither kube-proxy nor CoreDNS.
networking: {disableDefaultCNI: true, kubeProxyMode: none}
kubeadmConfigPatches:
  - |
    kind: KubeletConfiguration
    maxPods: 250
    allowedUnsafeSysctls: ["net.*", "kernel.shm*", "kernel.msg*", "kernel.sem", "fs.mqueue.*"]
    featureGates: {KubeletInUserNamespace: true}
  - |
    kind: InitConfiguration
    skipPhases: [preflight, addon/kube-proxy, addon/coredns]
    patches: {directory: /kind/patches}
  - |
    kind: ClusterConfiguration
    etcd: {local: {imageTag: 3.4.23-0}}
