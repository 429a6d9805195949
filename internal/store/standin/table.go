package standin

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/crishim/crishim/internal/store"
)

// Bounds on each of the two kinds of stand-in. A list reply must stay under
// the kubelet's 16 MiB with the real entries in it too.
const (
	MaxRecords     = 4096
	MaxListedBytes = 8 << 20
)

// ErrFull means that a bound on stand-ins has been reached.
var ErrFull = errors.New("too many stand-ins")

var marshal = proto.MarshalOptions{Deterministic: true}.Marshal

type record interface {
	store.Record
	common() Common
	// encodeListed is a list reply with this record alone in it.
	encodeListed() ([]byte, error)
}

type row[R record] struct {
	record R
	listed []byte
}

// table is one kind of stand-in, in memory and on disk. Readers never wait for the disk.
type table[R record] struct {
	files *store.RecordDir[R]

	mu          sync.RWMutex
	rows        map[string]row[R]
	listedBytes int
	// allListed is every row's encoding, joined on demand for the kubelet's relist.
	allListed []byte
}

func newTable[R record](state *store.Dir, folder string) *table[R] {
	return &table[R]{files: store.NewRecordDir[R](state, folder), rows: map[string]row[R]{}}
}

func (t *table[R]) load(log *slog.Logger) {
	for _, record := range t.files.Load() {
		listed, err := record.encodeListed()
		if err != nil {
			log.Warn("leaving a record unread", "id", record.Key(), "error", err)
			continue
		}
		t.set(record, listed)
	}
}

// add shows a record only if the disk does not refuse it.
func (t *table[R]) add(record R) error {
	listed, err := record.encodeListed()
	if err != nil {
		return fmt.Errorf("encode stand-in: %w", err)
	}
	if !t.hasRoom(len(listed)) {
		return ErrFull
	}
	if err := t.files.Save(record); err != nil {
		return err
	}
	t.set(record, listed)
	return nil
}

// replace takes effect even if the disk refuses, so that a full disk cannot
// keep the kubelet from stopping a pod.
func (t *table[R]) replace(record R) error {
	listed, err := record.encodeListed()
	if err != nil {
		return fmt.Errorf("encode stand-in: %w", err)
	}
	t.set(record, listed)
	t.files.SaveLater(record)
	return nil
}

func (t *table[R]) hasRoom(listedBytes int) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.rows) < MaxRecords && t.listedBytes+listedBytes <= MaxListedBytes
}

func (t *table[R]) set(record R, listed []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.listedBytes += len(listed) - len(t.rows[record.Key()].listed)
	t.rows[record.Key()] = row[R]{record, listed}
	t.allListed = nil
}

func (t *table[R]) remove(id string) {
	t.files.Delete(id)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.listedBytes -= len(t.rows[id].listed)
	delete(t.rows, id)
	t.allListed = nil
}

func (t *table[R]) len() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.rows)
}

// find takes a full id, or a prefix that only one record has.
func (t *table[R]) find(id string) (found R, ok bool) {
	if id != "" && len(id) < IDLength {
		if matching := t.where(func(r R) bool { return strings.HasPrefix(r.Key(), id) }); len(matching) == 1 {
			return matching[0], true
		}
		return found, false
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	row, ok := t.rows[id]
	return row.record, ok
}

func (t *table[R]) where(wanted func(R) bool) []R {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var records []R
	for _, row := range t.rows {
		if wanted(row.record) {
			records = append(records, row.record)
		}
	}
	return records
}

func (t *table[R]) listWhere(wanted func(R) bool) []byte {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var listed []byte
	for _, row := range t.rows {
		if wanted(row.record) {
			listed = append(listed, row.listed...)
		}
	}
	return listed
}

func (t *table[R]) listAll() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.allListed == nil {
		t.allListed = make([]byte, 0, t.listedBytes)
		for _, row := range t.rows {
			t.allListed = append(t.allListed, row.listed...)
		}
	}
	return t.allListed
}
