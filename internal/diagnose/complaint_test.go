package diagnose

import (
	"strings"
	"testing"
	"time"

	"github.com/crishim/crishim/internal/diagnose/evidence"
)

// logLines are in the styles of common programs and languages.
var logLines = []struct {
	line      string
	grievance grievance
	path      string
}{
	{"sh: can't create /var/log/x: Permission denied", accessDenied, "/var/log/x"},
	{"/start.sh: line 3: /data/pid: Permission denied", accessDenied, "/data/pid"},
	{"mkdir: cannot create directory ‘/data/a’: Permission denied", accessDenied, "/data/a"},
	{"mkdir: can't create directory 'cache': Permission denied", accessDenied, "cache"},
	{"PermissionError: [Errno 13] Permission denied: '/data/a.db'", accessDenied, "/data/a.db"},
	{"PermissionError: [Errno 13] Permission denied: 'a.db'", accessDenied, "a.db"},
	{"python: can't open file '/app/a.py': [Errno 13] Permission denied", accessDenied, "/app/a.py"},
	{"Error: EACCES: permission denied, mkdir '/app/.cache'", accessDenied, "/app/.cache"},
	{`nginx: [emerg] mkdir() "/var/cache/nginx/tmp" failed (13: Permission denied)`, accessDenied, "/var/cache/nginx/tmp"},
	{"java.io.FileNotFoundException: /logs/a.log (Permission denied)", accessDenied, "/logs/a.log"},
	{"java.nio.file.AccessDeniedException: /data/nodes", accessDenied, "/data/nodes"},
	{"/app/a.rb:3:in 'initialize': Permission denied @ rb_sysopen - /data/a (Errno::EACCES)", accessDenied, "/data/a"},
	{`{"level":"fatal","caller":"/src/main.go:9","error":"open /data/db: permission denied"}`, accessDenied, "/data/db"},
	{`level=error err="mkdir data/wal: permission denied"`, accessDenied, "data/wal"},
	{`{"msg":"cannot open \"/data/db\": Permission denied"}`, accessDenied, "/data/db"},
	{"OSError: [Errno 30] Read-only file system: '/tmp/a'", readOnly, "/tmp/a"},
	{"Error: EROFS: read-only file system, open '/app/a'", readOnly, "/app/a"},
	{"chown: /data: Operation not permitted", notPermitted, "/data"},
	{"01/02/26 Cannot open log file '/var/log/condor/MasterLog'", unexplained, "/var/log/condor/MasterLog"},
	{`sudo: The "no new privileges" flag is set, which prevents sudo from running as root.`, notSetuid, ""},
	{"/start.sh: exec: line 4: /app/a: not found", notFound, "/app/a"},
	{"[FATAL tini (7)] exec /app/a failed: Exec format error", notRunnable, "/app/a"},
	// These name a path, but are not about it.
	{"/start.sh: line 3: connect: Permission denied", accessDenied, ""},
	{"/app/db.py: permission denied for table 'users'", accessDenied, ""},
	{"git@host.test: Permission denied (publickey).", accessDenied, ""},
	{`GET "https://host.test/a": permission denied`, accessDenied, ""},
}

func TestParseComplaint(t *testing.T) {
	for _, want := range logLines {
		if got, ok := parseComplaint(want.line); !ok || got.grievance != want.grievance || got.path != want.path {
			t.Errorf("%s: got %t, grievance %d, path %q; want %d, %q", want.line, ok, got.grievance, got.path, want.grievance, want.path)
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
	got := findComplaints(lines, exit.Add(-lastWords), false)
	if len(got) != 2 || got[0].path != "/last" || got[1].path != "/first" {
		t.Errorf("got %+v", got)
	}
}

func FuzzParseComplaint(f *testing.F) {
	for _, sample := range logLines {
		f.Add(sample.line)
	}
	f.Add("İİİİ\xff /a: permission denied")
	f.Fuzz(func(t *testing.T, line string) {
		if got, ok := parseComplaint(line); ok && (!strings.Contains(got.line, got.path) || strings.ContainsAny(got.path, " \n\"")) {
			t.Errorf("made up the path %q", got.path)
		}
	})
}
