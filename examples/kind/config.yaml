# crishim's configuration for a test cluster, where failing soon is worth more than a late recovery.
pullDeadline: 30s
stuckDeadline: 1m
nodeFaultGrace: 30s
