# The kubectl plugin's manifest for krew. hack/dist/build adds the version and the platforms.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: crishim
spec:
  homepage: https://github.com/crishim/crishim
  shortDescription: Say why pods do not start, and wait without hanging
  description: |
    "why" names the cause and the fix for each stuck pod or workload, from its
    events, owners, node, Secrets, ConfigMaps and claims. "wait" waits until
    workloads are ready or complete, and fails within seconds of a fault that
    will not pass. Both only read, and work on any cluster.
