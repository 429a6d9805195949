package daemon

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	// A log file is rotated at this size, and this many old ones are kept.
	logFileMiB  = 10
	oldLogFiles = 5
	// logBacklog is how many lines may wait for a stalled disk or journal.
	logBacklog = 2048
	flushLimit = time.Second
)

func (d *daemon) openLog() (flush func()) {
	out := d.Stderr
	if d.startup.LogFile != "" {
		// The file comes first, since a writer that fails stops the others.
		out = io.MultiWriter(&lumberjack.Logger{Filename: d.startup.LogFile, MaxSize: logFileMiB, MaxBackups: oldLogFiles}, out)
	}
	queue := &logQueue{lines: make(chan []byte, logBacklog), flushed: make(chan struct{})}
	go queue.carry(out)
	d.log = slog.New(slog.NewJSONHandler(queue, &slog.HandlerOptions{Level: &d.level}))
	return queue.flush
}

// logQueue drops a line rather than keep a call waiting, and says so later.
type logQueue struct {
	// A nil line asks for a close of flushed.
	lines   chan []byte
	flushed chan struct{}
	dropped atomic.Int64
}

func (q *logQueue) Write(line []byte) (int, error) {
	select {
	case q.lines <- bytes.Clone(line):
	default:
		q.dropped.Add(1)
	}
	return len(line), nil
}

func (q *logQueue) carry(out io.Writer) {
	direct := slog.New(slog.NewJSONHandler(out, nil))
	for line := range q.lines {
		if line == nil {
			close(q.flushed)
			return
		}
		_, _ = out.Write(line) // There is nowhere to report this.
		if dropped := q.dropped.Swap(0); dropped > 0 {
			direct.Warn(fmt.Sprintf("%d lines were dropped because the log was not being taken", dropped))
		}
	}
}

func (q *logQueue) flush() {
	limit := time.After(flushLimit)
	select {
	case q.lines <- nil:
	case <-limit:
		return
	}
	select {
	case <-q.flushed:
	case <-limit:
	}
}
