# Programs that their security context breaks.
cases:
  - name: log-dir-not-writable
    want: failed
    reason: Error
    mentions: [/var/log/condor, "1000560000", "runAsUser: 64"]
    container:
      command: [sh, "-c", "echo hi > /var/log/condor/MasterLog"]
      securityContext: {runAsUser: 1000560000, allowPrivilegeEscalation: false}

  - name: cannot-switch-user
    want: failed
    reason: Error
    mentions: [SETGID]
    container:
      command: [su, condor, "-c", id]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}

  - name: read-only-root
    want: failed
    reason: Error
    mentions: [/var/log, readOnlyRootFilesystem]
    container:
      command: [sh, "-c", "echo hi > /var/log/x"]
      securityContext: {readOnlyRootFilesystem: true}
