package daemon

import (
	"io"
	"log/slog"

	"gopkg.in/natefinch/lumberjack.v2"
)

// A log file is rotated at this size, and this many old ones are kept.
const (
	logFileMiB  = 10
	oldLogFiles = 5
)

func (d *daemon) openLog(stderr io.Writer) (closeLog func()) {
	out, closeLog := stderr, func() {}
	if d.startup.LogFile != "" {
		file := &lumberjack.Logger{Filename: d.startup.LogFile, MaxSize: logFileMiB, MaxBackups: oldLogFiles}
		// The file comes first, since a writer that fails stops the others.
		out, closeLog = io.MultiWriter(file, stderr), func() { _ = file.Close() }
	}
	d.log = slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: &d.level}))
	return closeLog
}
