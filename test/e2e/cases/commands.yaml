# Commands that cannot be executed.
cases:
  - name: not-on-path
    want: failed
    reason: CommandNotFound
    mentions: [nginx, /usr/sbin]
    container:
      command: [nginx]

  - name: one-word
    want: failed
    reason: CommandNotFound
    mentions: ["sleep 3600", args]
    container:
      command: ["sleep 3600"]

  - name: hidden-by-volume
    want: failed
    reason: CommandNotFound
    mentions: [/app/bash.sh, data]
    container:
      command: [/app/bash.sh]
      volumeMounts: [{name: data, mountPath: /app}]
    spec:
      volumes: [{name: data, emptyDir: {}}]

  - name: not-executable
    want: failed
    reason: CommandNotExecutable
    mentions: [/app/noexec.sh, "644"]
    container:
      command: [/app/noexec.sh]

  - name: directory
    want: failed
    reason: CommandNotExecutable
    mentions: [/app, directory]
    container:
      command: [/app]

  - name: arm64
    want: failed
    reason: WrongArchitecture
    mentions: [/app/arm64, arm64, amd64]
    container:
      command: [/app/arm64]

  - name: no-bash
    want: failed
    reason: InterpreterNotFound
    mentions: [/app/bash.sh, /bin/bash]
    container:
      command: [/app/bash.sh]

  - name: no-glibc
    want: failed
    reason: InterpreterNotFound
    mentions: [/app/glibc, ld-linux-x86-64.so.2]
    container:
      command: [/app/glibc]

  - name: crlf
    want: failed
    reason: InvalidScript
    mentions: [/app/crlf.sh, CRLF]
    container:
      command: [/app/crlf.sh]

  - name: bom
    want: failed
    reason: InvalidScript
    mentions: [/app/bom.sh, BOM]
    container:
      command: [/app/bom.sh]

  - name: no-shebang
    want: failed
    reason: InvalidScript
    mentions: [/app/noshebang.sh, "#!"]
    container:
      command: [/app/noshebang.sh]

  - name: no-command
    want: failed
    reason: NoCommand
    mentions: [crishim.test/nocmd]
    container:
      image: "crishim.test/nocmd:1"
