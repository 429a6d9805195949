# Faults that a change on the node would cure.
runtimeClasses: {gvisor: runsc}
images:
  - {name: mainframe, architecture: s390x}
cases:
  - name: seccomp-not-yet-there
    want: waits
    reason: SeccompProfileNotFound
    mentions: [later.json]
    container:
      securityContext: {seccompProfile: {type: Localhost, localhostProfile: later.json}}
    noFix: the advice is to change the node

  - name: handler-not-yet-there
    want: waits
    reason: RuntimeHandlerNotFound
    mentions: [runsc, runc]
    spec:
      runtimeClassName: gvisor
    noFix: the advice is to change the node

  - name: image-for-another-platform
    except: {kind: "its images are imported, not pulled"}
    want: waits
    reason: WrongArchitecture
    mentions: [crishim.test/mainframe, linux/]
    container: {image: "crishim.test/mainframe:1"}
    fix:
      advice: "built for the node's platform"
      container: {image: "crishim.test/box:1"}
