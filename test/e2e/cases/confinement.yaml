# Refusals by seccomp and AppArmor.
seccompProfiles:
  no-mkdir.json: '{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}]}'
  kill-mkdir.json: '{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_KILL_PROCESS"}]}'
  allow.json: '{"defaultAction": "SCMP_ACT_ALLOW"}'
appArmorProfiles:
  - "profile crishim-test-open flags=(attach_disconnected) {\n  file,\n  capability,\n  network,\n  signal,\n  mount,\n}\n"
  # The kernel records what no rule allows, and keeps silent on a deny rule.
  - "profile crishim-test-read-only flags=(attach_disconnected) {\n  /** rmix,\n  /dev/** w,\n  capability,\n  signal,\n}\n"
  - "profile crishim-test-deny flags=(attach_disconnected) {\n  file,\n  capability,\n  signal,\n  deny /tmp/** w,\n}\n"
cases:
  - name: seccomp-refuses
    needs: [seccompProfiles]
    want: failed
    reason: Error
    mentions: [seccomp profile, system call mkdir]
    container:
      command: [mkdir, /tmp/x]
      securityContext: {seccompProfile: {type: Localhost, localhostProfile: no-mkdir.json}}
    fix: &allowTheCall
      advice: allow the call
      container: {securityContext: {seccompProfile: {type: Localhost, localhostProfile: allow.json}}}

  - name: seccomp-kills
    needs: [seccompProfiles]
    want: failed
    reason: Error
    exitCode: 159
    mentions: [SIGSYS, mkdir]
    container:
      command: [mkdir, /tmp/x]
      securityContext: {seccompProfile: {type: Localhost, localhostProfile: kill-mkdir.json}}
    fix: *allowTheCall

  - name: default-seccomp-refuses-unshare
    needs: [seccompProfiles]
    want: failed
    reason: Error
    mentions: [seccomp profile, system call unshare]
    container:
      command: [unshare, -U, "true"]
      securityContext: {seccompProfile: {type: RuntimeDefault}}
    fix: *allowTheCall

  - name: apparmor-with-a-record
    needs: [apparmor]
    want: failed
    reason: Error
    mentions: ['"crishim-test-read-only" refuses', /tmp]
    container:
      command: [touch, /tmp/x]
      securityContext: {appArmorProfile: {type: Localhost, localhostProfile: crishim-test-read-only}}
    fix: &allowInTheProfile
      advice: allow it in that profile
      container: {securityContext: {appArmorProfile: {type: Localhost, localhostProfile: crishim-test-open}}}

  - name: apparmor-deny-rule
    needs: [apparmor]
    want: failed
    reason: Error
    mentions: [crishim-test-deny, /tmp, owner and mode allow it]
    container:
      command: [touch, /tmp/x]
      securityContext: {appArmorProfile: {type: Localhost, localhostProfile: crishim-test-deny}}
    fix: *allowInTheProfile

  - name: default-apparmor-refuses-mount
    needs: [apparmor]
    want: failed
    reason: Error
    mentions: [default AppArmor profile, mount]
    container:
      command: [mount, -t, tmpfs, none, /tmp]
      securityContext: {capabilities: {add: [SYS_ADMIN]}}
    fix:
      <<: *allowInTheProfile
      advice: appArmorProfile of type Localhost

  - name: mode-is-not-blamed-on-a-profile
    needs: [apparmor]
    want: failed
    reason: Error
    mentions: [/var/log/condor]
    hides: [AppArmor]
    container:
      command: [touch, /var/log/condor/x]
      securityContext: {runAsUser: 1000, appArmorProfile: {type: Localhost, localhostProfile: crishim-test-deny}}
    fix:
      advice: "runAsUser: 64"
      container: {securityContext: {runAsUser: 64}}
