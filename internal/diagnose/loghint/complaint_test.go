package loghint

import (
	"strings"
	"testing"
	"time"

	"github.com/crishim/crishim/internal/diagnose/evidence"
)

// logLines are in the styles of common programs and languages.
var logLines = []struct {
	Line string
	Kind Kind
	Path string
}{
	{"sh: can't create /var/log/x: Permission denied", AccessDenied, "/var/log/x"},
	{"/start.sh: line 3: /data/pid: Permission denied", AccessDenied, "/data/pid"},
	{"mkdir: cannot create directory ‘/data/a’: Permission denied", AccessDenied, "/data/a"},
	{"mkdir: can't create directory 'cache': Permission denied", AccessDenied, "cache"},
	{"PermissionError: [Errno 13] Permission denied: '/data/a.db'", AccessDenied, "/data/a.db"},
	{"PermissionError: [Errno 13] Permission denied: 'a.db'", AccessDenied, "a.db"},
	{"python: can't open file '/app/a.py': [Errno 13] Permission denied", AccessDenied, "/app/a.py"},
	{"Error: EACCES: permission denied, mkdir '/app/.cache'", AccessDenied, "/app/.cache"},
	{`nginx: [emerg] mkdir() "/var/cache/nginx/tmp" failed (13: Permission denied)`, AccessDenied, "/var/cache/nginx/tmp"},
	{"java.io.FileNotFoundException: /logs/a.log (Permission denied)", AccessDenied, "/logs/a.log"},
	{"java.nio.file.AccessDeniedException: /data/nodes", AccessDenied, "/data/nodes"},
	{"/app/a.rb:3:in 'initialize': Permission denied @ rb_sysopen - /data/a (Errno::EACCES)", AccessDenied, "/data/a"},
	{`{"level":"fatal","caller":"/src/main.go:9","error":"open /data/db: permission denied"}`, AccessDenied, "/data/db"},
	{`level=error err="mkdir data/wal: permission denied"`, AccessDenied, "data/wal"},
	{`{"msg":"cannot open \"/data/db\": Permission denied"}`, AccessDenied, "/data/db"},
	{"OSError: [Errno 30] Read-only file system: '/tmp/a'", ReadOnly, "/tmp/a"},
	{"Error: EROFS: read-only file system, open '/app/a'", ReadOnly, "/app/a"},
	{"chown: /data: Operation not permitted", NotPermitted, "/data"},
	{"01/02/26 Cannot open log file '/var/log/condor/MasterLog'", Unexplained, "/var/log/condor/MasterLog"},
	{`sudo: The "no new privileges" flag is set, which prevents sudo from running as root.`, NotSetuid, ""},
	{"/start.sh: exec: line 4: /app/a: not found", NotFound, "/app/a"},
	{"[FATAL tini (7)] exec /app/a failed: Exec format error", NotRunnable, "/app/a"},
	// These name a path, but are not about it.
	{"/start.sh: line 3: connect: Permission denied", AccessDenied, ""},
	{"/app/db.py: permission denied for table 'users'", AccessDenied, ""},
	{"git@host.test: Permission denied (publickey).", AccessDenied, ""},
	{`GET "https://host.test/a": permission denied`, AccessDenied, ""},
}

func TestParseComplaint(t *testing.T) {
	for _, want := range logLines {
		if got, ok := parseComplaint(want.Line); !ok || got.Kind != want.Kind || got.Path != want.Path {
			t.Errorf("%s: got %t, Kind %d, path %q; want %d, %q", want.Line, ok, got.Kind, got.Path, want.Kind, want.Path)
		}
	}
	for _, line := range []string{
		"database is down", "user not found", "cannot open /data/db: no space left on device", "unable to open a connection",
		"restoring filePermissions", "started zerofs",
	} {
		if got, ok := parseComplaint(line); ok {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestOnlyLastWordsCount(t *testing.T) {
	exit := time.Unix(1000, 0)
	lines := []evidence.Line{
		{Time: exit.Add(-time.Hour), Text: "/old: Permission denied"},
		{Time: exit, Text: "/first: Permission denied"},
		{Time: exit, Text: "/optional.conf: No such file or directory"},
		{Time: exit, Text: "/last: Permission denied"},
		{Time: exit, Text: "again /last: Permission denied"},
	}
	got := Find(lines, exit.Add(-30*time.Second), false)
	if len(got) != 2 || got[0].Path != "/last" || got[1].Path != "/first" {
		t.Errorf("got %+v", got)
	}
}

func FuzzParseComplaint(f *testing.F) {
	for _, sample := range logLines {
		f.Add(sample.Line)
	}
	f.Add("İİİİ\xff /a: permission denied")
	f.Fuzz(func(t *testing.T, line string) {
		if got, ok := parseComplaint(line); ok && (!strings.Contains(got.Line, got.Path) || strings.ContainsAny(got.Path, " \n\"")) {
			t.Errorf("made up the path %q", got.Path)
		}
	})
}
