apiVersion: v2
name: crishim
description: Installs crishim, a CRI shim that says why pods fail to start, on a fleet's nodes
home: https://github.com/crishim/crishim
# make dist sets both versions.
version: 0.0.0
appVersion: v0.0.0
# The admission policy, and a node's name in a pod's token, need 1.30.
kubeVersion: ">=1.30.0-0"
