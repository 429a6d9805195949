containerRuntimeEndpoint: /run/containerd/containerd.sock

