# The same few faults, in the words of each language's runtime.
images:
  - name: python
    debian: [/usr/bin/python3, /usr/lib/python3.11]
    config: &app {User: "1000", WorkingDir: /app}
    files: [{path: /app/service.py, text: "print('hello')\n"}]
  - name: python-slim
    debian: [/usr/bin/python3, /usr/lib/python3.11]
    without: [libsqlite3.so.0]
    config: *app
  - name: node
    debian: [/usr/bin/node, /usr/share/nodejs]
    config: *app
    files: [{path: /app/index.js, text: "console.log('hello')\n"}]
  - name: java
    debian: [/usr/lib/jvm/java-17-openjdk-*/bin/java, /usr/lib/jvm/java-17-openjdk-*/lib/*.*, /usr/lib/jvm/java-17-openjdk-*/lib/modules,
      /usr/lib/jvm/java-17-openjdk-*/lib/server/libjvm.so, /usr/lib/jvm/java-17-openjdk-*/conf/security/java.security]
    config: {User: "1000", WorkingDir: /app, Entrypoint: [sh, -c, 'exec /usr/lib/jvm/*/bin/java -XX:TieredStopAtLevel=1 -Xmx64m Main.java "$0"']}
    files:
      - path: /app/Main.java
        text: |
          import java.io.File;
          import java.net.ServerSocket;
          import java.nio.file.*;
          class Main {
            public static void main(String[] args) throws Exception {
              switch (args[0]) {
                case "temp" -> File.createTempFile("upload", null);
                case "listen" -> new ServerSocket(80).close();
                case "wrap" -> {
                  try { Files.createDirectories(Path.of("/app/logs/today")); }
                  catch (Exception e) { throw new IllegalStateException("Logging system failed to initialize", e); }
                }
                default -> {
                  try { Files.createFile(Path.of("/app/cache.bin")); } catch (Exception e) { e.printStackTrace(); }
                  throw new IllegalArgumentException("datasource.url is empty");
                }
              }
            }
          }
  - name: scripting
    debian: [/usr/bin/ruby, /usr/lib/ruby/3.1.0, /usr/lib/*/ruby, /usr/bin/perl, /usr/bin/php8.2, /usr/share/zoneinfo/UTC, /usr/bin/sqlite3]
    config: *app
    files: [{path: /app/README, text: "x"}, {path: /app/storage, dir: true, uid: 33, gid: 33}]
configMaps:
  - metadata: {name: settings}
    data: {settings.json: "{}"}
cases:
  - name: python-needs-a-temporary-directory
    want: failed
    reason: Error
    mentions: [readOnlyRootFilesystem]
    container:
      image: &python "crishim.test/python:1"
      command: [python3, -c, "import tempfile; tempfile.mkdtemp()"]
      securityContext: &readOnly {readOnlyRootFilesystem: true}
    fix: &mountTmp
      advice: Mount an emptyDir at /tmp,
      container: {volumeMounts: [{name: v, mountPath: /tmp}]}
      spec: {volumes: &empty [{name: v, emptyDir: {}}]}

  - name: python-wraps-the-error
    want: failed
    reason: Error
    mentions: [/var/log, uid 1000]
    container:
      image: *python
      command: [python3, -c, "import logging.config as c; c.dictConfig({'version': 1, 'handlers': {'f': {'class': 'logging.FileHandler', 'filename': '/var/log/app.log'}}})"]
    fix:
      advice: Mount an emptyDir at /var/log,
      container: {volumeMounts: [{name: v, mountPath: /var/log}]}
      spec: {volumes: *empty}

  - name: python-has-no-name
    want: failed
    reason: Error
    mentions: [uid 4321, /etc/passwd]
    container: {image: *python, command: [python3, -c, "import getpass; getpass.getuser()"], securityContext: {runAsUser: 4321}}
    fix:
      advice: runAsUser
      container: {securityContext: {runAsUser: 1000}}

  - name: python-module-under-a-volume
    want: failed
    reason: Error
    mentions: [/app/service.py is in the image]
    container: {image: *python, command: [python3, -m, service], volumeMounts: [{name: v, mountPath: /app}]}
    spec: {volumes: *empty}
    fix: &elsewhere
      advice: Mount the volume elsewhere
      container: {volumeMounts: [{name: v, mountPath: /app/data}]}

  - name: python-loads-a-missing-library
    want: failed
    reason: Error
    mentions: [libsqlite3.so.0]
    container: {image: "crishim.test/python-slim:1", command: [python3, -c, "import sqlite3"]}
    fix:
      advice: Install the library's package in the image
      container: {image: *python}

  - name: python-faults
    want: failed
    reason: Error
    exitCode: 139
    mentions: [SIGSEGV]
    container: {image: *python, command: [python3, -c, "import ctypes; print('loading'); ctypes.string_at(1)"]}
    noFix: the advice is to debug the program

  - name: python-runs-an-illegal-instruction
    want: failed
    reason: Error
    exitCode: 132
    mentions: [SIGILL, CPU]
    container:
      image: *python
      command:
        - python3
        - -c
        - |
          import ctypes, mmap
          page = mmap.mmap(-1, 4096, prot=7)
          page.write(b"\x0f\x0b\0\0")
          ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
    noFix: the advice is to use another build or another node

  - name: node-copies-into-a-volume
    want: failed
    reason: Error
    mentions: [/data in the hostPath volume]
    container:
      image: &node "crishim.test/node:1"
      command: [node, -e, "fs.copyFileSync('/app/index.js', '/data/index.js')"]
      volumeMounts: &data [{name: v, mountPath: /data}]
    spec: {volumes: [{name: v, hostPath: {path: /run/crishim-test/node, type: DirectoryOrCreate}}]}
    fix: &chown
      advice: Chown it to 1000
      spec: {initContainers: [{name: chown, command: [chown, "1000", /data], volumeMounts: *data}]}

  - name: node-makes-a-cache-beside-itself
    want: failed
    reason: Error
    mentions: [may not write to /app]
    container: {image: *node, command: [node, -e, "require('./index.js'); fs.mkdirSync('.cache/pages', {recursive: true})"]}
    fix:
      advice: Mount an emptyDir at /app/.cache,
      container: {volumeMounts: [{name: v, mountPath: /app/.cache}]}
      spec: {volumes: *empty}

  - name: node-script-under-a-volume
    want: failed
    reason: Error
    mentions: [/app/index.js is in the image]
    container: {image: *node, command: [node, index.js], volumeMounts: [{name: v, mountPath: /app}]}
    spec: {volumes: *empty}
    fix: *elsewhere

  - name: node-reads-a-directory
    want: failed
    reason: Error
    mentions: [/app/settings.json is an empty directory]
    container:
      image: *node
      command: [node, -e, "fs.readFileSync('settings.json')"]
      volumeMounts: [{name: v, mountPath: /app/settings.json, subPath: setting.json}]
    spec: {volumes: [{name: v, configMap: {name: settings}}]}
    fix:
      advice: Set subPath to a file or key
      container: {volumeMounts: [{name: v, mountPath: /app/settings.json, subPath: settings.json}]}

  - name: java-needs-a-temporary-file
    want: failed
    reason: Error
    mentions: [readOnlyRootFilesystem]
    container: {image: &java "crishim.test/java:1", args: [temp], securityContext: *readOnly}
    fix: *mountTmp

  - name: java-wraps-the-error
    want: failed
    reason: Error
    mentions: [may not write to /app]
    container: {image: *java, args: [wrap]}
    fix:
      advice: Mount an emptyDir at /app/logs,
      container: {volumeMounts: [{name: v, mountPath: /app/logs}]}
      spec: {volumes: *empty}

  - name: java-names-no-port
    want: failed
    reason: Error
    mentions: [port 80]
    container: {image: *java, args: [listen], ports: [{containerPort: 80}]}
    spec: {securityContext: {sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "1024"}]}}
    fix:
      advice: set net.ipv4.ip_unprivileged_port_start to 0
      spec: {securityContext: {sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]}}

  - name: ruby-writes-to-anothers-directory
    want: failed
    reason: Error
    mentions: [/app/storage, "33:33"]
    container: {image: &scripting "crishim.test/scripting:1", command: [ruby, --disable-gems, -e, "File.write('storage/a', '')"]}
    fix: &asWWW
      advice: "runAsUser: 33"
      container: {securityContext: {runAsUser: 33}}

  - name: perl-writes-to-anothers-directory
    want: failed
    reason: Error
    mentions: [/app/storage]
    container: {image: *scripting, command: [perl, -e, 'open(F, ">", "/app/storage/a") or die "Cannot write /app/storage/a: $!"']}
    fix: *asWWW

  - name: php-writes-to-anothers-directory
    want: failed
    reason: Error
    mentions: [/app/storage]
    container: {image: *scripting, command: [php8.2, -r, 'new SplFileObject("/app/storage/a", "w");']}
    fix: *asWWW

  - name: sqlite-names-no-errno
    want: failed
    reason: Error
    mentions: [/data in the hostPath volume]
    container: {image: *scripting, command: [sqlite3, /data/app.db, "create table t (a)"], volumeMounts: *data}
    spec: {volumes: [{name: v, hostPath: {path: /run/crishim-test/sqlite, type: DirectoryOrCreate}}]}
    fix: *chown

  - name: like-python-handles-it-and-fails-otherwise
    want: untouched
    reason: Error
    container:
      image: *python
      command: [python3, -c, "import os\ntry: open('/app/cache', 'w')\nexcept OSError: os.environ['DATABASE_URL']"]

  # Python holds its standard output back until it exits, so the earlier complaint is logged last.
  - name: like-python-prints-it-and-fails-otherwise
    want: untouched
    reason: Error
    container:
      image: *python
      command: [python3, -c, "import os\ntry: open('/app/cache', 'w')\nexcept OSError as e: print(e)\nos.environ['DATABASE_URL']"]
      securityContext: {runAsUser: 1000}

  - name: like-python-logs-a-warning
    want: untouched
    reason: Error
    container:
      image: *python
      command: [python3, -c, "import logging\ntry: open('/app/cache', 'w')\nexcept OSError as e: logging.warning(e)\nexit(3)"]

  - name: like-python-misses-a-package
    want: untouched
    reason: Error
    container: {image: *python, command: [python3, -c, "import requests"], volumeMounts: [{name: v, mountPath: /app}]}
    spec: {volumes: *empty}

  - name: like-python-is-refused-by-a-service
    want: untouched
    reason: Error
    container: {image: *python, command: [python3, -c, "raise IOError('HTTP 403: Permission denied: /var/log')"]}

  - name: like-python-aborts-with-a-reason
    want: untouched
    reason: Error
    container: {image: *python, command: [sh, -c, "python3 -c \"import os; print('assertion failed: size > 0', flush=True); os.abort()\"; exit $?"]}

  - name: like-node-works-on-after-an-error
    want: untouched
    reason: Error
    container:
      image: *node
      command: [node, -e, "try { fs.mkdirSync('cache') } catch (e) { console.log(e.message) }; console.log('processed 4 jobs'); process.exit(2)"]

  - name: like-node-names-a-token
    want: untouched
    reason: Error
    container: {image: *node, command: [node, -e, "throw new Error('could not transfer nft 12: operation not permitted')"]}

  - name: like-java-prints-a-trace-and-fails-otherwise
    want: untouched
    reason: Error
    container: {image: *java, args: [other]}

  - name: like-ruby-pings-a-database
    want: untouched
    reason: Error
    container: {image: *scripting, command: [ruby, --disable-gems, -e, "abort 'database ping: permission denied'"]}
