# Users, directories, environments, limits and mounts that cannot work.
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
    mentions: [/data/sub, read-only]
    container:
      volumeMounts: [{name: outer, mountPath: /data, readOnly: true}, {name: inner, mountPath: /data/sub}]
    spec:
      volumes: [{name: outer, emptyDir: {}}, {name: inner, emptyDir: {}}]
