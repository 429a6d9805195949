# Users, directories, environments, limits and mounts that cannot work.
images:
  - name: no-passwd
    scratch: true
    config: {User: nonroot, Cmd: [/sleep, "3600"]}
    files: [{path: /sleep, binary: busybox}]
  - name: emptied-passwd
    config: {User: condor, Cmd: [sleep, "3600"]}
    files: [{path: /etc/passwd, mode: 0o644}]
cases:
  - name: unknown-user
    want: failed
    reason: UnknownUser
    mentions: [ghost, /etc/passwd]
    container:
      image: "crishim.test/ghostuser:1"

  - name: workdir-is-file
    want: failed
    reason: InvalidWorkingDir
    mentions: [/app/config.yaml]
    container:
      workingDir: /app/config.yaml

  - name: env-nul
    want: failed
    reason: InvalidEnvironment
    except: {crun: "crun cuts the value at the NUL and runs the pod"}
    mentions: [TOKEN]
    hides: [s3cr3t]
    container:
      env: [{name: TOKEN, value: "s3cr3t\u0000x"}]

  - name: memory-millibytes
    want: failed
    reason: MemoryLimitTooLow
    mentions: [Mi]
    container:
      resources: {limits: {memory: "128m"}}
    # With a token to mount, the kubelet fails first and the runtime is never asked.
    spec: {automountServiceAccountToken: false}

  - name: memory-100ki
    want: failed
    reason: MemoryLimitTooLow
    mentions: ["100Ki"]
    container:
      resources: {limits: {memory: "100Ki"}}

  - name: dir-on-file
    want: failed
    reason: InvalidMount
    mentions: [settings, /app/config.yaml, subPath]
    container:
      volumeMounts: [{name: settings, mountPath: /app/config.yaml}]
    spec:
      volumes: [{name: settings, emptyDir: {}}]

  - name: file-on-dir
    want: failed
    reason: InvalidMount
    mentions: [/etc/group, /app]
    container:
      volumeMounts: [{name: v, mountPath: /app}]
    spec:
      volumes: [{name: v, hostPath: {path: /etc/group}}]

  - name: inside-read-only
    want: failed
    reason: InvalidMount
    except: {crun: "crun makes mount points before it makes a volume read-only"}
    mentions: [/data/sub, read-only]
    container:
      volumeMounts: [{name: outer, mountPath: /data, readOnly: true}, {name: inner, mountPath: /data/sub}]
    spec:
      volumes: [{name: outer, emptyDir: {}}, {name: inner, emptyDir: {}}]

  - name: no-passwd
    want: failed
    reason: UnknownUser
    exitCode: 78
    mentions: [nonroot, no file /etc/passwd]
    container: {image: "crishim.test/no-passwd:1"}

  - name: emptied-passwd
    want: waits
    reason: DamagedImage
    mentions: [/etc/passwd, empty]
    container: {image: "crishim.test/emptied-passwd:1"}

  - name: group-without-user
    want: failed
    reason: UnknownUser
    exitCode: 78
    mentions: ["runAsGroup: 107", runAsUser]
    spec:
      securityContext: {runAsGroup: 107}

  - name: workdir-in-read-only-volume
    want: failed
    reason: InvalidWorkingDir
    except: {crun: "crun makes the directory before it makes a volume read-only"}
    mentions: [/data/work, '"data"', read-only]
    container:
      workingDir: /data/work
      volumeMounts: [{name: data, mountPath: /data, readOnly: true}]
    spec:
      volumes: [{name: data, emptyDir: {}}]

  - name: env-too-large
    want: failed
    reason: InvalidEnvironment
    mentions: [HUGE, 128 KiB]
    hides: [hunter2]
    container:
      env:
        - {name: A, value: hunter2-hunter2-hunter2-hunter2-hunter2-hunter2-hunter2-hunter2-}
        - {name: B, value: "$(A)$(A)$(A)$(A)$(A)$(A)$(A)$(A)$(A)$(A)$(A)$(A)$(A)$(A)$(A)$(A)"}
        - {name: C, value: "$(B)$(B)$(B)$(B)$(B)$(B)$(B)$(B)$(B)$(B)$(B)$(B)$(B)$(B)$(B)$(B)"}
        - {name: HUGE, value: "$(C)$(C)$(C)$(C)$(C)$(C)$(C)$(C)"}

  - name: memory-millibytes-beside-no-limit
    want: failed
    reason: MemoryLimitTooLow
    exitCode: 128
    mentions: [Mi]
    spec:
      containers:
        - resources: {limits: {memory: 128m}}
        - {name: other, command: ["true"]}

  - name: memory-borderline
    want: waits
    reason: MemoryLimitTooLow
    except: {crun: "crun starts some sandboxes in this little, so the outcome varies"}
    mentions: [256Ki]
    container:
      resources: {limits: {memory: 256Ki}}

  - name: missing-subpath-key
    want: failed
    reason: InvalidMount
    mentions: ['"settings"', its subPath is a directory]
    container:
      volumeMounts: [{name: settings, mountPath: /app/config.yaml, subPath: confg.yaml}]
    spec:
      volumes: [{name: settings, emptyDir: {}}]

  - name: below-a-file
    want: failed
    reason: InvalidMount
    mentions: ['"data"', /app/config.yaml in the image is a file]
    container:
      volumeMounts: [{name: data, mountPath: /app/config.yaml/sub}]
    spec:
      volumes: [{name: data, emptyDir: {}}]

  - name: under-proc
    want: failed
    reason: InvalidMount
    mentions: ['"data"', /proc/data, under /proc]
    container:
      volumeMounts: [{name: data, mountPath: /proc/data}]
    spec:
      volumes: [{name: data, emptyDir: {}}]

  - name: uid-outside-user-namespace
    want: failed
    reason: UnknownUser
    mentions: [uid 100000, "hostUsers: false"]
    except: {crun: no sandbox with a user namespace starts on the test node, debian: containerd 1.6 has no user namespaces}
    container:
      securityContext: {runAsUser: 100000}
    spec:
      hostUsers: false
