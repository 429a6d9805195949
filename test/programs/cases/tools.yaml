# Loaders, shells, init programs and system tools.
images:
  - name: tools
    debian: [/usr/bin/ping, /usr/bin/mount, /usr/bin/unshare, /usr/sbin/sysctl, /usr/sbin/xtables-nft-multi, /usr/bin/git, /usr/bin/ssh-keygen]
    files:
      - {path: /usr/sbin/iptables, link: xtables-nft-multi}
      - {path: /app/newer, debian: /usr/bin/true, replace: {GLIBC_2.34: GLIBC_2.99}}
      - {path: /app/foreign, binary: foreign}
      - {path: /app/plain.sh, mode: 0o644, text: "#!/bin/sh\n"}
      - {path: /app/dos.sh, text: "set -e\r\n\r\ntrue\r\n"}
      - {path: /app/unix.sh, text: "set -e\n\ntrue\n"}
      - {path: /app/template.sh, text: "#!/bin/bash -e\nBASH_COMPAT=50\ncat <<END\nhello\nEND\n"}
      - {path: /app/wait.sh, text: "#!/bin/sh -e\necho waiting\nnpm start\n"}
      - {path: /usr/bin/rpm, text: "#!/bin/sh\n"}
      - {path: /app/state, dir: true, mode: 0o750}
      - {path: /repo/.git/HEAD, mode: 0o644, uid: 1000, text: "ref: refs/heads/main\n"}
      - {path: /repo/.git/objects, dir: true, uid: 1000}
      - {path: /repo/.git/refs, dir: true, uid: 1000}
      - {path: /repo/.git, dir: true, uid: 1000}
      - {path: /repo, dir: true, uid: 1000}
  - name: cache
    debian: [/usr/bin/memcached]
  - name: cache-slim
    debian: [/usr/bin/memcached]
    without: [libevent-2.1.so.7]
  - name: cache-local
    debian: [/usr/bin/memcached]
    without: [libevent-2.1.so.7]
    files: [{path: /usr/local/lib/libevent-2.1.so.7, debian: /usr/lib/x86_64-linux-gnu/libevent-2.1.so.7}]
  - name: musl
    files:
      - {path: /lib/ld-musl-x86_64.so.1, debian: /usr/lib/ld-musl-x86_64.so.1}
      - {path: /lib64/ld-linux-x86-64.so.2, link: /lib/ld-musl-x86_64.so.1}
      - {path: /usr/bin/memcached, debian: /usr/bin/memcached}
cases:
  - name: missing-library
    want: failed
    reason: LibraryNotFound
    exitCode: 127
    mentions: [/usr/bin/memcached needs the library libevent-2.1.so.7]
    container: {image: "crishim.test/cache-slim:1", command: &version [memcached, --version]}
    fix: &whole
      advice: Install the library's package in the image
      container: {image: "crishim.test/cache:1"}

  - name: missing-library-behind-tini
    want: failed
    reason: Error
    mentions: [libevent-2.1.so.7]
    container: {image: "crishim.test/cache-slim:1", command: [tini, --, memcached, --version]}
    fix: *whole

  - name: library-off-the-path
    want: failed
    reason: LibraryNotFound
    mentions: [is in /usr/local/lib]
    container: {image: "crishim.test/cache-local:1", command: *version}
    fix:
      advice: Set LD_LIBRARY_PATH to /usr/local/lib
      container: {env: [{name: LD_LIBRARY_PATH, value: /usr/local/lib}]}

  - name: glibc-too-old
    want: failed
    reason: LibraryMismatch
    mentions: [needs GLIBC_2.99, up to GLIBC_2.36]
    container: {image: &tools "crishim.test/tools:1", command: [/app/newer]}
    fix:
      advice: build the program on this one
      container: {command: [/usr/bin/true]}

  - name: glibc-under-musl
    want: failed
    reason: LibraryMismatch
    mentions: [/usr/bin/memcached, against glibc, musl]
    container: {image: "crishim.test/musl:1", command: *version}
    fix:
      advice: Use a base image with glibc
      container: {image: "crishim.test/cache:1"}

  - name: script-misses-a-program
    want: failed
    reason: Error
    mentions: ['"npm" is in no directory']
    hides: [rpm]
    container: {image: *tools, command: [/app/wait.sh]}
    noFix: the advice is to rebuild the image

  - name: complaint-overtakes-output
    want: failed
    reason: Error
    mentions: ['"npm" is in no directory']
    container: {image: *tools, command: [sh, -c, "trap 'sleep 0.05; echo waiting' EXIT; npm start"]}
    noFix: the advice is to rebuild the image

  - name: tini-misses-a-program
    want: failed
    reason: Error
    mentions: ['"slep"', nearest match is /usr/bin/sleep]
    container: {image: *tools, command: [tini, --, slep, "1"]}
    fix:
      advice: correct its name
      container: {command: [tini, --, sleep, "1"]}

  - name: dumb-init-meets-a-plain-file
    want: failed
    reason: Error
    mentions: [/app/plain.sh, "0644"]
    container: {image: *tools, command: [dumb-init, /app/plain.sh]}
    fix:
      advice: start it through its interpreter
      container: {command: [dumb-init, sh, /app/plain.sh]}

  - name: gosu-misses-a-program
    want: failed
    reason: Error
    mentions: ['"ture"', /usr/bin/true]
    container: {image: *tools, command: [gosu, app, ture]}
    fix:
      advice: correct its name
      container: {command: [gosu, app, "true"]}

  - name: gosu-runs-a-foreign-program
    want: failed
    reason: Error
    mentions: [/app/foreign, is built for]
    container: {image: *tools, command: [gosu, app, /app/foreign]}
    noFix: the advice is to rebuild the image

  - name: dash-runs-a-foreign-program
    want: failed
    reason: Error
    mentions: [/app/foreign, is built for]
    container: {image: *tools, command: [sh, -c, "/app/foreign; exit $?"]}
    noFix: the advice is to rebuild the image

  - name: dash-reads-crlf
    want: failed
    reason: Error
    mentions: [/app/dos.sh, CRLF]
    container: {image: *tools, command: [sh, /app/dos.sh]}
    fix:
      advice: LF line ends
      container: {command: [sh, /app/unix.sh]}

  - name: here-document
    want: failed
    reason: Error
    mentions: [readOnlyRootFilesystem]
    container: {image: *tools, command: [/app/template.sh], securityContext: {readOnlyRootFilesystem: true}}
    fix:
      advice: Mount an emptyDir at /tmp,
      container: {volumeMounts: [{name: v, mountPath: /tmp}]}
      spec: {volumes: [{name: v, emptyDir: {}}]}

  - name: write-after-gosu
    want: failed
    reason: Error
    mentions: [went on as uid 1000, /var/log]
    container: {image: *tools, command: [gosu, app, touch, /var/log/app.log]}
    fix:
      advice: Mount an emptyDir at /var/log,
      container: {volumeMounts: [{name: v, mountPath: /var/log}]}
      spec: {volumes: [{name: v, emptyDir: {}}]}

  - name: gosu-without-root
    want: failed
    reason: Error
    mentions: [switch to another user, uid 2000]
    container: {image: *tools, command: [gosu, app, id], securityContext: {runAsUser: 2000}}
    fix:
      advice: Set command to the program itself
      container: {command: [id]}

  - name: iptables-without-net-admin
    want: failed
    reason: Error
    mentions: [configure the network]
    container: {image: *tools, command: [iptables, -N, TEST]}
    fix:
      advice: add NET_ADMIN
      container: {securityContext: {capabilities: {add: [NET_ADMIN]}}}

  - name: ping-without-net-raw
    want: failed
    reason: Error
    mentions: [raw socket]
    container: {image: *tools, command: [ping, -c1, 127.0.0.1], securityContext: {capabilities: {drop: [ALL]}}}
    spec: {securityContext: {sysctls: [{name: net.ipv4.ping_group_range, value: "1 0"}]}}
    fix:
      advice: add NET_RAW
      container: {securityContext: {capabilities: {add: [NET_RAW]}}}

  - name: unshare-without-sys-admin
    want: failed
    reason: Error
    mentions: [namespaces, configure it not to try]
    container: {image: *tools, command: [unshare, --uts, "true"]}
    fix:
      advice: add SYS_ADMIN
      container: {securityContext: {capabilities: {add: [SYS_ADMIN]}}}

  - name: sysctl-of-the-pod
    want: failed
    reason: Error
    mentions: [net.ipv4.tcp_fin_timeout]
    container: {image: *tools, command: [sh, -c, "echo 20 >/proc/sys/net/ipv4/tcp_fin_timeout"]}
    fix:
      advice: securityContext.sysctls and drop that step
      container: {command: ["true"]}
      spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_fin_timeout, value: "20"}]}}

  - name: git-distrusts-the-owner
    want: failed
    reason: Error
    mentions: [wants to own /repo, uid 2000]
    container: {image: *tools, command: [git, -C, /repo, symbolic-ref, HEAD], securityContext: {runAsUser: 2000}}
    fix:
      advice: "runAsUser: 1000"
      container: {securityContext: {runAsUser: 1000}}

  - name: ssh-distrusts-the-mode
    want: failed
    reason: Error
    mentions: [/keys/id, "0644"]
    container: {image: *tools, command: [ssh-keygen, -y, -f, /keys/id], volumeMounts: &keys [{name: keys, mountPath: /keys}]}
    spec:
      volumes: [{name: keys, emptyDir: {}}]
      initContainers: [&makeKey {name: make, image: *tools, command: [sh, -ec, "ssh-keygen -t ed25519 -N '' -f /keys/id; chmod 644 /keys/id"], volumeMounts: *keys}]
    fix:
      advice: Run chmod 0600 on it in an init container
      spec: {initContainers: [*makeKey, {name: chmod, command: [chmod, "0600", /keys/id], volumeMounts: *keys}]}

  - name: like-a-tool-that-is-optional
    want: untouched
    reason: Error
    container: {image: *tools, command: [bash, -c, "tput bold; echo 'usage: deploy ENVIRONMENT'; exit 64"]}

  - name: like-a-sysctl-that-is-optional
    want: untouched
    reason: Error
    container: {image: *tools, command: [sh, -c, "sysctl -w net.core.somaxconn=99; git -C /tmp status"]}

  - name: like-a-program-that-chooses-127
    want: untouched
    reason: Error
    container: {image: *tools, command: [sh, -c, "echo 'release v3: not found'; exit 127"]}

  - name: like-a-library-that-is-there
    want: untouched
    reason: Error
    container: {image: *tools, command: [sh, -c, "echo 'git: error while loading shared libraries: libz.so.1: cannot open shared object file: No such file or directory'; exit 127"]}

  - name: like-a-refusal-long-before
    want: untouched
    reason: Error
    container: {image: *tools, command: [sh, -c, "ls /app/state; sleep 8; exit 1"], securityContext: {runAsUser: 2000, runAsGroup: 2000}}
