# Programs that their security context breaks.
images:
  - name: setuid
    files:
      - {path: /sbin, dir: true}
      - {path: /sbin/su, binary: busybox, mode: 0o4755}
cases:
  - name: log-dir-not-writable
    want: failed
    reason: Error
    mentions: [/var/log/condor, "1000560000", "runAsUser: 64"]
    container:
      command: [sh, "-c", "echo hi > /var/log/condor/MasterLog"]
      securityContext: {runAsUser: 1000560000, allowPrivilegeEscalation: false}
    fix:
      advice: "runAsUser: 64"
      container: {securityContext: {runAsUser: 64}}

  - name: cannot-switch-user
    want: failed
    reason: Error
    mentions: [SETGID]
    container:
      command: [su, condor, "-c", id]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    fix:
      advice: "add SETUID and SETGID"
      container: {securityContext: {capabilities: {add: [SETUID, SETGID]}}}

  - name: read-only-root
    want: failed
    reason: Error
    mentions: [/var/log, readOnlyRootFilesystem]
    container:
      command: [sh, "-c", "echo hi > /var/log/x"]
      securityContext: {readOnlyRootFilesystem: true}
    fix:
      advice: "turn readOnlyRootFilesystem off"
      container: {securityContext: {readOnlyRootFilesystem: false}}

  - name: complaint-without-errno
    want: failed
    reason: Error
    exitCode: 44
    mentions: [/var/log/condor, "64:64", "0755", "runAsUser: 64"]
    hides: [MasterLog]
    container:
      command: [sh, "-c", "touch /var/log/condor/MasterLog 2>/dev/null && exit; echo \"Cannot open log file '/var/log/condor/MasterLog'\"; exit 44"]
      securityContext: {runAsUser: 1000560000}
    fix:
      advice: "runAsUser: 64"
      container: {securityContext: {runAsUser: 64}}

  - name: root-without-dac-override
    want: failed
    reason: Error
    mentions: [/var/log/condor, DAC_OVERRIDE]
    container:
      command: [touch, /var/log/condor/x]
      securityContext: {capabilities: {drop: [ALL]}}
    fix:
      advice: "runAsUser: 64"
      container: {securityContext: {runAsUser: 64}}

  - name: closed-working-directory
    want: failed
    reason: Error
    mentions: [may not enter /private, "0700"]
    container:
      workingDir: /private
      command: [cat, ./run.sh]
      securityContext: {runAsUser: 1000}
    noFix: the advice is to rebuild the image

  - name: cannot-chown
    want: failed
    reason: Error
    mentions: [CHOWN, capabilities.add]
    container:
      command: [chown, condor, /tmp]
      securityContext: {capabilities: {drop: [CHOWN]}}
    fix:
      advice: "add CHOWN"
      container: {securityContext: {capabilities: {drop: [ALL], add: [CHOWN]}}}

  - name: low-port
    want: failed
    reason: Error
    mentions: [NET_BIND_SERVICE, port 80, below 1024]
    container:
      command: [sh, "-c", "httpd -f -p 80 2>/dev/null || { echo 'listen tcp :80: bind: permission denied'; exit 1; }"]
      securityContext: {runAsUser: 1000}
    spec:
      securityContext: {sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "1024"}]}
    fix:
      advice: "ip_unprivileged_port_start to 0"
      spec: {securityContext: {sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]}}

  - name: setuid-helper-disabled
    want: failed
    reason: Error
    mentions: [/sbin/su, "allowPrivilegeEscalation: false"]
    container:
      image: "crishim.test/setuid:1"
      command: [su, root, "-c", id]
      securityContext: {runAsUser: 64, allowPrivilegeEscalation: false}
    fix:
      advice: "without the helper"
      container: {command: [id]}

  - name: read-only-volume
    want: failed
    reason: Error
    mentions: ['"data" at /data', readOnly]
    container:
      command: [touch, /data/x]
      volumeMounts: [{name: data, mountPath: /data, readOnly: true}]
    spec:
      volumes: [{name: data, emptyDir: {}}]
    fix:
      advice: "Remove readOnly"
      container: {volumeMounts: [{name: data, mountPath: /data}]}

  - name: complaint-not-borne-out
    want: untouched
    reason: Error
    container:
      command: [sh, "-c", "echo \"can't create /tmp/x: Permission denied\"; echo '/var/log/x: Read-only file system'; exit 1"]
      securityContext: {runAsUser: 1000}

  - name: own-termination-message
    want: untouched
    reason: Error
    mentions: [no log directory]
    container:
      command: [sh, "-c", "touch /var/log/condor/x; echo no log directory > /dev/termination-log; exit 1"]
      securityContext: {runAsUser: 1000}
