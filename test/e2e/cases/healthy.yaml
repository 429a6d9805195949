# Pods that crishim must leave alone.
cases:
  - name: healthy
    want: runs

  - name: unknown-capability
    want: runs
    container:
      securityContext: {capabilities: {add: [NET_ADMN]}}

  - name: own-failure
    want: untouched
    reason: Error
    exitCode: 3
    container:
      command: [sh, "-c", "echo database is down; exit 3"]
