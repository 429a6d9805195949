# Faults that a change on the node would cure.
runtimeClasses: {gvisor: runsc}
cases:
  - name: seccomp-not-yet-there
    want: waits
    reason: SeccompProfileNotFound
    mentions: [later.json]
    container:
      securityContext: {seccompProfile: {type: Localhost, localhostProfile: later.json}}

  - name: handler-not-yet-there
    want: waits
    reason: RuntimeHandlerNotFound
    mentions: [runsc, runc]
    spec:
      runtimeClassName: gvisor
