// Package exits keeps the diagnosis of each real container that has failed, so
// that it is made once and outlives both the evidence and the shim.
package exits

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/crishim/crishim/internal/store"
	"github.com/crishim/crishim/internal/store/standin"
	crierrors "github.com/crishim/crishim/pkg/errors"
)

// MaxRecords bounds the store. Beyond it containers are left as they are.
const MaxRecords = 8192

// ErrFull means that MaxRecords has been reached.
var ErrFull = errors.New("too many failed containers to keep diagnoses for")

// ExitDiagnosis is what was found out about a container, which may be nothing.
type ExitDiagnosis struct {
	ContainerID string      `json:"containerId"`
	Pod         standin.Pod `json:"pod"`
	Container   string      `json:"container"`
	// DecidedAt is in nanoseconds since 1970.
	DecidedAt int64               `json:"decidedAt"`
	Diagnosis crierrors.Diagnosis `json:"diagnosis,omitzero"`
}

// Key is the record's name on disk.
func (e ExitDiagnosis) Key() string { return e.ContainerID }

// Validate accepts any record, since an empty diagnosis changes nothing.
func (ExitDiagnosis) Validate() error { return nil }

// Store is safe for concurrent use, and never waits for the disk.
type Store struct {
	files *store.RecordDir[ExitDiagnosis]

	mu      sync.Mutex
	records map[string]ExitDiagnosis
	// claimed holds a channel for each container that is being diagnosed.
	claimed map[string]chan struct{}
}

// New makes an empty store.
func New(state *store.Dir) *Store {
	return &Store{
		files:   store.NewRecordDir[ExitDiagnosis](state, "verdicts"),
		records: map[string]ExitDiagnosis{}, claimed: map[string]chan struct{}{},
	}
}

// Load adds the records on disk.
func (s *Store) Load() {
	stored := s.files.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, record := range stored {
		s.records[record.ContainerID] = record
	}
}

// Get returns a container's record, if it has one.
func (s *Store) Get(id string) (ExitDiagnosis, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record, known := s.records[id]
	return record, known
}

// Once runs diagnose in the background, unless the container has a record or is
// being diagnosed. The channel is closed when there is no more to wait for, which
// diagnose can say early with release. A result that is not final is dropped, so
// that the next asker tries again.
func (s *Store) Once(id string, diagnose func(release func()) (record ExitDiagnosis, final bool)) (<-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if done, busy := s.claimed[id]; busy {
		return done, nil
	}
	done := make(chan struct{})
	if _, known := s.records[id]; known {
		close(done)
		return done, nil
	}
	if len(s.records)+len(s.claimed) >= MaxRecords {
		return nil, ErrFull
	}
	s.claimed[id] = done
	release := sync.OnceFunc(func() { close(done) })
	go func() {
		record, final := diagnose(release)
		record.ContainerID = id
		s.mu.Lock()
		defer s.mu.Unlock()
		if final {
			s.records[id] = record
			s.files.SaveLater(record)
		}
		delete(s.claimed, id)
		release()
	}()
	return done, nil
}

// All is every record, in no order.
func (s *Store) All() []ExitDiagnosis {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.records))
}

// Forget drops the record of a container that has gone.
func (s *Store) Forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.records[id]; known {
		delete(s.records, id)
		s.files.Delete(id)
	}
}
