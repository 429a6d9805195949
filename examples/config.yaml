# crishim's configuration, for /etc/crishim/config.yaml. Every key is optional.

# Start with observe, and change to enforce once the verdicts look right.
mode: observe
metricsAddress: 127.0.0.1:9464
nodeFaultGrace: 10m
stuckDeadline: 30m
disabledReasons:
  - MemoryLimitTooLow
exemptNamespaces:
  - kube-system
