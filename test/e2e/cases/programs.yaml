# More faults of a command's file, and images that try to mislead the reader of their files.
images:
  - name: programs
    files:
      - {path: /app, dir: true}
      - {path: /app/server, binary: busybox}
      - {path: /app/dangling, link: /opt/gone/server}
      - {path: /app/loop, link: loop}
      - {path: /app/owner-only, binary: busybox, mode: 0o700, uid: 64, gid: 64}
      - {path: /bin/plain, text: "#!/bin/sh\n", mode: 0o644}
      - {path: /app/foreign, binary: foreign}
      - {path: /app/via-foreign.sh, text: "#!/app/foreign\n"}
      - {path: /app/via-plain.sh, text: "#!/bin/plain\n"}
      - {path: /app/macos, base64: "z/rt/gwAAAEAAAAAAgAAAA=="}
      - {path: /app/cut-header, binary: busybox, truncate: 100}
      - {path: /app/cut-body, binary: busybox, truncate: 8192}
      - {path: /app/empty}
      - {path: /usr, dir: true}
      - {path: /usr/bin, dir: true}
      - {path: /usr/bin/env, link: /bin/busybox}
      - {path: /app/env-python.py, text: "#!/usr/bin/env python3\n"}
      - {path: /app/env-crlf.sh, text: "#!/usr/bin/env sh\r\necho hi\r\n"}
      - {path: /app/dynamic, binary: dynamic}
      - {path: /lib, dir: true}
      - {path: /lib/ld-musl-x86_64.so.1, text: musl}
      - {path: /vault, dir: true, mode: 0o700}
      - {path: /vault/sleep, link: /bin/busybox}
      - {path: /vault/run.sh, text: "#!/bin/sh\necho hi\n"}
      # The node has these targets; the image does not.
      - {path: /app/escape-up, link: ../../../../../../../../../../../../../usr/bin/id}
      - {path: /app/escape-absolute, link: /usr/bin/id}
      - {path: /app/pipe, fifo: true}
      - {path: /app/via-pipe.sh, text: "#!/app/pipe\n"}
      - {path: /app/via-garbage.sh, text: "#!/\e[2Jhunter2\n"}
      - {path: /app/itself.sh, text: "#!/app/itself.sh\n"}
  - name: no-shell
    scratch: true
    files:
      - {path: /server, binary: busybox}
configMaps:
  - metadata: {name: scripts}
    data: {run.sh: "#!/bin/sh\necho hi\n"}
cases:
  - name: typo
    want: failed
    reason: CommandNotFound
    exitCode: 128
    mentions: [slepe, nearest match is /bin/sleep]
    container: {command: [slepe, hunter2]}
    hides: [hunter2]

  - name: off-path
    want: failed
    reason: CommandNotFound
    mentions: [PATH, /app/server]
    container: {image: "crishim.test/programs:1", command: [server]}

  - name: no-shell
    want: failed
    reason: CommandNotFound
    mentions: [/bin/sh, does not exist]
    container: {image: "crishim.test/no-shell:1", command: [/bin/sh, "-c", "true"]}

  - name: flag-as-command
    want: failed
    reason: CommandNotFound
    mentions: [--verbose, flag, args]
    container: {command: ["--verbose"]}

  - name: dangling-link
    want: failed
    reason: CommandNotFound
    mentions: [/app/dangling, link to /opt/gone/server]
    container: {image: "crishim.test/programs:1", command: [/app/dangling]}

  - name: link-loop
    want: failed
    reason: CommandNotFound
    mentions: [/app/loop, loop of symbolic links]
    container: {image: "crishim.test/programs:1", command: [/app/loop]}

  - name: on-path-not-executable
    want: failed
    reason: CommandNotExecutable
    mentions: [/bin/plain, "0644"]
    container: {image: "crishim.test/programs:1", command: [plain]}

  - name: another-owner
    want: failed
    reason: CommandNotExecutable
    mentions: ["uid 1000", "0700", "runAsUser: 64"]
    container:
      image: "crishim.test/programs:1"
      command: [/app/owner-only]
      securityContext: {runAsUser: 1000, capabilities: {drop: [ALL]}}

  - name: closed-parent
    want: failed
    reason: CommandNotExecutable
    mentions: ["directory /vault", "0700", "uid 1000"]
    container:
      image: "crishim.test/programs:1"
      command: [/vault/sleep, "1"]
      securityContext: {runAsUser: 1000, capabilities: {drop: [ALL]}}

  - name: script-in-closed-parent
    want: failed
    reason: CommandNotExecutable
    mentions: [/vault, "0700", "uid 1000"]
    container:
      image: "crishim.test/programs:1"
      command: [/vault/run.sh]
      securityContext: {runAsUser: 1000}

  - name: configmap-mode
    want: failed
    reason: CommandNotExecutable
    mentions: [/scripts/run.sh, '"tools"', "0644", defaultMode]
    container:
      command: [/scripts/run.sh]
      volumeMounts: [{name: tools, mountPath: /scripts}]
    spec:
      volumes: [{name: tools, configMap: {name: scripts}}]

  - name: interpreter-not-executable
    want: failed
    reason: CommandNotExecutable
    mentions: [/bin/plain, interpreter of /app/via-plain.sh]
    container: {image: "crishim.test/programs:1", command: [/app/via-plain.sh]}

  - name: foreign-interpreter
    want: failed
    reason: WrongArchitecture
    mentions: [/app/foreign, interpreter of /app/via-foreign.sh, arm64, amd64]
    container: {image: "crishim.test/programs:1", command: [/app/via-foreign.sh]}

  - name: macos-binary
    want: failed
    reason: WrongArchitecture
    mentions: [/app/macos, macOS program]
    container: {image: "crishim.test/programs:1", command: [/app/macos]}

  - name: cut-in-header
    want: failed
    reason: DamagedImage
    mentions: [/app/cut-header, 100 bytes, crictl rmi]
    container: {image: "crishim.test/programs:1", command: [/app/cut-header]}

  - name: cut-in-body
    want: failed
    reason: DamagedImage
    mentions: [/app/cut-body, 8192 bytes]
    container: {image: "crishim.test/programs:1", command: [/app/cut-body]}

  - name: empty-binary
    want: failed
    reason: DamagedImage
    mentions: [/app/empty, is empty]
    container: {image: "crishim.test/programs:1", command: [/app/empty]}

  - name: env-finds-no-interpreter
    want: failed
    reason: InterpreterNotFound
    exitCode: 127
    mentions: [/app/env-python.py, python3, PATH]
    container: {image: "crishim.test/programs:1", command: [/app/env-python.py]}

  - name: env-with-crlf
    want: failed
    reason: InvalidScript
    mentions: [/app/env-crlf.sh, CRLF]
    container: {image: "crishim.test/programs:1", command: [/app/env-crlf.sh]}

  - name: glibc-on-musl
    want: failed
    reason: InterpreterNotFound
    mentions: [against glibc, image has musl]
    container: {image: "crishim.test/programs:1", command: [/app/dynamic]}

  - name: started-by-a-shell
    want: failed
    reason: Error
    exitCode: 127
    mentions: [/app/dynamic, loader]
    hides: [hunter2]
    container: {image: "crishim.test/programs:1", command: [sh, "-c", "/app/dynamic hunter2"]}

  - name: link-up-out-of-root
    want: failed
    reason: CommandNotFound
    mentions: ["link to /usr/bin/id, which does not exist"]
    container: {image: "crishim.test/programs:1", command: [/app/escape-up]}

  - name: absolute-link-stays-in-root
    want: failed
    reason: CommandNotFound
    mentions: ["link to /usr/bin/id, which does not exist"]
    container: {image: "crishim.test/programs:1", command: [/app/escape-absolute]}

  - name: fifo-as-interpreter
    want: failed
    reason: CommandNotExecutable
    mentions: [/app/pipe, not a program]
    container: {image: "crishim.test/programs:1", command: [/app/via-pipe.sh]}

  - name: garbage-as-interpreter
    want: failed
    reason: InterpreterNotFound
    mentions: [/app/via-garbage.sh]
    hides: [hunter2]
    container: {image: "crishim.test/programs:1", command: [/app/via-garbage.sh]}

  - name: its-own-interpreter
    want: failed
    reason: InvalidScript
    mentions: [/app/itself.sh, never to a program]
    container: {image: "crishim.test/programs:1", command: [/app/itself.sh]}

  - name: huge-file
    want: failed
    reason: CommandNotExecutable
    mentions: [/data/huge, zeroed]
    spec:
      initContainers:
        - name: make
          command: [sh, "-c", "truncate -s 1024G /data/huge && chmod +x /data/huge"]
          volumeMounts: [{name: data, mountPath: /data}]
      containers:
        - command: [/data/huge]
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, emptyDir: {}}]

  - name: forged-runtime-line
    want: untouched
    reason: Error
    container: {command: [sh, "-c", "echo 'exec /bin/sh: exec format error' >&2; exit 255"]}
