# crishim's configuration, for /etc/crishim/config.yaml. As it stands it changes no pod.

# Start with observe, and change to enforce once `crishim status` looks right.
mode: observe
metricsAddress: 127.0.0.1:9464

# Enforce for some teams first.
# enforceNamespaces: [ci, team-a-*]

# Leave these pods alone in every mode.
# exemptNamespaces: [kube-system]

# These end pods that might still have run, so set them only where a quick end matters more.
# nodeFaultGrace: 10m
# stuckDeadline: 30m
# pullDeadline: 10m
