package standin

import (
	"cmp"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/store"
)

const (
	sandboxFolder   = "sandboxes"
	containerFolder = "containers"
	// logFolder holds the logs of stand-ins whose request named no usable one.
	logFolder = "logs"
)

// Store holds the node's stand-ins. Changes to one pod's must not overlap.
type Store struct {
	state      *store.Dir
	sandboxes  *table[Sandbox]
	containers *table[Container]
}

// New makes an empty store.
func New(state *store.Dir) *Store {
	return &Store{state: state, sandboxes: newTable[Sandbox](state, sandboxFolder), containers: newTable[Container](state, containerFolder)}
}

// Load adds the stand-ins on disk. Whatever is wrong there is logged, and does
// not keep the shim from starting.
func (s *Store) Load() {
	s.sandboxes.load(s.state.Log)
	s.containers.load(s.state.Log)
}

// Peek reads the stand-ins of a daemon that may be running, and changes nothing.
func Peek(dir string) ([]Sandbox, []Container) {
	s := New(store.NewDir(dir, nil, slog.New(slog.DiscardHandler), nil))
	return s.sandboxes.files.Peek(), s.containers.files.Peek()
}

// Counts is the number of stand-ins of each kind.
func (s *Store) Counts() (sandboxes, containers int) {
	return s.sandboxes.len(), s.containers.len()
}

// Sandbox finds a stand-in by its id or a prefix of it that no other has.
func (s *Store) Sandbox(id string) (Sandbox, bool) { return s.sandboxes.find(id) }

// Container finds a stand-in by its id or a prefix of it that no other has.
func (s *Store) Container(id string) (Container, bool) { return s.containers.find(id) }

// Sandboxes returns the stand-in sandboxes that are wanted.
func (s *Store) Sandboxes(wanted func(Sandbox) bool) []Sandbox { return s.sandboxes.where(wanted) }

// Containers returns the stand-in containers that are wanted.
func (s *Store) Containers(wanted func(Container) bool) []Container {
	return s.containers.where(wanted)
}

// ContainersIn returns the stand-in containers of a real or stand-in sandbox.
func (s *Store) ContainersIn(sandboxID string) []Container {
	return s.containers.where(func(c Container) bool { return c.SandboxID == sandboxID })
}

// Latest is the newest stand-in for a pod's container, or nil.
func (s *Store) Latest(pod Pod, name string) *Container {
	all := s.containers.where(func(c Container) bool { return c.Pod == pod && c.Name == name })
	if len(all) == 0 {
		return nil
	}
	return new(slices.MaxFunc(all, func(a, b Container) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) }))
}

// ListSandboxes is an encoded list reply, to be appended to containerd's.
func (s *Store) ListSandboxes(filter *cri.PodSandboxFilter) []byte {
	if proto.Size(filter) == 0 {
		return s.sandboxes.listAll()
	}
	return s.sandboxes.listWhere(func(sandbox Sandbox) bool { return sandbox.matches(filter) })
}

// ListContainers is an encoded list reply, to be appended to containerd's.
func (s *Store) ListContainers(filter *cri.ContainerFilter) []byte {
	if proto.Size(filter) == 0 {
		return s.containers.listAll()
	}
	return s.containers.listWhere(func(container Container) bool { return container.matches(filter) })
}

// AddSandbox stores a stand-in. A request that is repeated because its reply
// was lost gets the stand-in that it got before.
func (s *Store) AddSandbox(sandbox Sandbox) (Sandbox, error) {
	if same := s.sandboxes.where(func(other Sandbox) bool {
		return other.Pod == sandbox.Pod && other.Attempt == sandbox.Attempt && !other.Stopped
	}); len(same) > 0 {
		return same[0], nil
	}
	return sandbox, s.sandboxes.add(sandbox)
}

// AddContainer stores a stand-in, as AddSandbox does.
func (s *Store) AddContainer(container Container) (Container, error) {
	if same := s.containers.where(func(other Container) bool {
		return other.SandboxID == container.SandboxID && other.Name == container.Name && other.Attempt == container.Attempt
	}); len(same) > 0 {
		return same[0], nil
	}
	_, container.InStandIn = s.sandboxes.find(container.SandboxID)
	if container.LogPath == "" {
		container.LogPath = s.ownLogPath(container.ID)
	}
	return container, s.containers.add(container)
}

// UpdateSandbox changes a stand-in, if it is still there. The change holds in
// memory even when saving it fails.
func (s *Store) UpdateSandbox(id string, change func(*Sandbox)) error {
	sandbox, ok := s.sandboxes.find(id)
	if !ok {
		return nil
	}
	change(&sandbox)
	return s.sandboxes.replace(sandbox)
}

// RemoveSandbox forgets all stand-ins that go with a real or stand-in sandbox.
func (s *Store) RemoveSandbox(id string) {
	for _, container := range s.ContainersIn(id) {
		s.RemoveContainer(container.ID)
	}
	if sandbox, ok := s.sandboxes.find(id); ok && sandbox.ID == id {
		s.sandboxes.remove(id)
	}
}

// RemoveContainer forgets a stand-in, if it is still there.
func (s *Store) RemoveContainer(id string) {
	if container, ok := s.containers.find(id); ok {
		// The kubelet removes the logs that are in its own folders.
		if container.LogPath == s.ownLogPath(container.ID) {
			s.state.Remove(container.LogPath)
		}
		s.containers.remove(container.ID)
	}
}

// Holds reports whether a pod has any stand-in.
func (s *Store) Holds(pod Pod) bool {
	return len(s.sandboxes.where(func(r Sandbox) bool { return r.Pod == pod })) > 0 ||
		len(s.containers.where(func(r Container) bool { return r.Pod == pod })) > 0
}

// Backdate makes a pod's stand-ins older than something real that has taken
// their place. They can only be newer if the clock was set back, and then the
// kubelet would go on taking them for the current ones.
func (s *Store) Backdate(pod Pod, before int64) error {
	return errors.Join(
		backdate(s.sandboxes, pod, before, func(r *Sandbox) *int64 { return &r.CreatedAt }),
		backdate(s.containers, pod, before, func(r *Container) *int64 { return &r.CreatedAt }))
}

func backdate[R record](t *table[R], pod Pod, before int64, createdAt func(*R) *int64) error {
	var failures []error
	for _, late := range t.where(func(r R) bool { return r.common().Pod == pod && r.common().CreatedAt >= before }) {
		// Later attempts stay later.
		const maxAttempt = 1 << 20
		*createdAt(&late) = before - 1 - maxAttempt + min(int64(late.common().Attempt), maxAttempt)
		failures = append(failures, t.replace(late))
	}
	return errors.Join(failures...)
}

func (s *Store) ownLogPath(id string) string {
	return filepath.Join(s.state.Root, logFolder, id+".log")
}
