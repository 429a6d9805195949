// Package exits keeps the diagnosis of each real container that has failed,
// so that it is made once and outlives both the evidence and the shim.
package exits

import (
	"context"
	"errors"
	"log/slog"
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
var ErrFull = errors.New("too many failed containers to keep verdicts for")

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
func (v ExitDiagnosis) Key() string { return v.ContainerID }

// Validate accepts any record, since an empty diagnosis changes nothing.
func (ExitDiagnosis) Validate() error { return nil }

// Store is safe for concurrent use.
type Store struct {
	files *store.RecordDir[ExitDiagnosis]

	mu       sync.Mutex
	verdicts map[string]ExitDiagnosis
	deciding map[string]chan struct{}
}

// Open loads the verdicts under a state directory.
func Open(dir string, log *slog.Logger) *Store {
	s := &Store{
		files:    store.NewRecordDir[ExitDiagnosis](dir, "verdicts", log),
		verdicts: map[string]ExitDiagnosis{}, deciding: map[string]chan struct{}{},
	}
	for _, verdict := range s.files.Load() {
		s.verdicts[verdict.ContainerID] = verdict
	}
	return s
}

// Once returns a container's verdict, and calls decide only if there is none.
// Callers for the same container wait for that; others do not. A verdict that
// is not final is returned but not kept. One that cannot be saved is kept in
// memory, and comes with the error.
func (s *Store) Once(ctx context.Context, id string, decide func() (verdict ExitDiagnosis, final bool)) (ExitDiagnosis, error) {
	for {
		s.mu.Lock()
		verdict, known := s.verdicts[id]
		decided, busy := s.deciding[id]
		full := len(s.verdicts) >= MaxRecords
		if !known && !busy && !full {
			s.deciding[id] = make(chan struct{})
		}
		s.mu.Unlock()
		switch {
		case known:
			return verdict, nil
		case busy:
			select {
			case <-decided:
			case <-ctx.Done():
				return ExitDiagnosis{}, ctx.Err()
			}
		case full:
			return ExitDiagnosis{}, ErrFull
		default:
			return s.decide(id, decide)
		}
	}
}

func (s *Store) decide(id string, decide func() (ExitDiagnosis, bool)) (verdict ExitDiagnosis, err error) {
	final := false
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if final {
			s.verdicts[id] = verdict
		}
		close(s.deciding[id])
		delete(s.deciding, id)
	}()
	verdict, final = decide()
	verdict.ContainerID = id
	if final {
		err = s.files.Save(verdict)
	}
	return verdict, err
}

// Has reports whether a container has been given a verdict.
func (s *Store) Has(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, known := s.verdicts[id]
	return known
}

// All is every verdict, in no order.
func (s *Store) All() []ExitDiagnosis {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.verdicts))
}

// Forget drops the verdict of a container that has gone.
func (s *Store) Forget(id string) {
	s.mu.Lock()
	_, known := s.verdicts[id]
	delete(s.verdicts, id)
	s.mu.Unlock()
	if known {
		s.files.Delete(id)
	}
}

// RetryDeletes removes the files that the disk would not give up earlier.
func (s *Store) RetryDeletes() { s.files.RetryDeletes() }
