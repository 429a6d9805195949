package lifecycle

import "sync"

// memo remembers at least the latest memoSize keys, and at most twice as many.
// It is for short cuts: whatever uses one must be right when it has forgotten.
type memo[V any] struct {
	mu            sync.Mutex
	recent, older map[string]V
}

const memoSize = 1024

func (m *memo[V]) set(key string, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.recent == nil || len(m.recent) >= memoSize {
		m.recent, m.older = map[string]V{}, m.recent
	}
	m.recent[key] = value
}

func (m *memo[V]) get(key string) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, known := m.recent[key]
	if !known {
		value, known = m.older[key]
	}
	return value, known
}

func (m *memo[V]) add(key string) {
	var zero V
	m.set(key, zero)
}

func (m *memo[V]) has(key string) bool {
	_, known := m.get(key)
	return known
}

func (m *memo[V]) forget(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.recent, key)
	delete(m.older, key)
}
