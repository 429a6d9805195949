package evidence

import "path/filepath"

// Guard is told of each access to a file of the node before it is made, and may
// refuse it. The worker sets it once, at its start, to notice a mount that hangs
// and to stay away from those that have hung before.
var Guard = func(string) (done func(), err error) { return func() {}, nil }

func (p place) guard() (done func(), err error) {
	return Guard(filepath.Join(p.base, filepath.Join(p.below...)))
}
