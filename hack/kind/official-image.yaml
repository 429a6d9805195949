# Appended to a cluster's configuration when the nodes run kind's own image.
kubeadmConfigPatches:
  - |
    kind: KubeletConfiguration
    maxPods: 250
    allowedUnsafeSysctls: ["net.*", "kernel.shm*", "kernel.msg*", "kernel.sem", "fs.mqueue.*"]
