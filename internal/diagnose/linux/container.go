package linux

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/internal/diagnose/finding"
	"github.com/crishim/crishim/pkg/errors"
)

// container is the evidence about one container, for the length of one diagnosis.
type container struct {
	spec *specs.Spec
	// openRoot is put off until a check needs files.
	openRoot   func() (*evidence.Root, error)
	status     *cri.ContainerStatus
	nodeArch   string
	cgroupRoot string
	root       *evidence.Root
	// err is the first trouble in reading evidence. What could not be read is
	// Unknowable to the checks, and so confirms nothing.
	err error
}

// load fetches the real OCI spec of a container or sandbox.
func (d *Node) load(ctx context.Context, status *cri.ContainerStatus) (*container, error) {
	record, err := d.client.Container(ctx, status.GetId())
	if err != nil {
		return nil, err
	}
	spec := &specs.Spec{Process: &specs.Process{}}
	if err := json.Unmarshal(record.GetSpec().GetValue(), spec); err != nil {
		return nil, fmt.Errorf("read OCI spec: %w", err)
	}
	openRoot := func() (*evidence.Root, error) {
		mounts, err := d.client.RootMounts(ctx, record)
		if err != nil {
			return nil, err
		}
		return evidence.NewRoot(mounts, spec)
	}
	return &container{spec: spec, openRoot: openRoot, status: status, nodeArch: d.nodeArch, cgroupRoot: d.cgroupRoot}, nil
}

// failed keeps err, and reports whether there is one.
func (c *container) failed(err error) bool {
	if c.err == nil {
		c.err = err
	}
	return err != nil
}

// files is nil when they cannot be read.
func (c *container) files() *evidence.Root {
	if c.root == nil && c.err == nil {
		c.root, c.err = c.openRoot()
	}
	return c.root
}

// absolute leaves ".." in place: what it means depends on the links before it.
func (c *container) absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(c.spec.Process.Cwd, "/") + "/" + name
}

func (c *container) find(name string) evidence.Trail {
	return c.findIn(c.files(), name)
}

func (c *container) findIn(root *evidence.Root, name string) evidence.Trail {
	if root != nil {
		if trail, err := root.Find(c.absolute(name)); !c.failed(err) {
			return trail
		}
	}
	return evidence.Trail{Outcome: evidence.Unknowable}
}

func (d *Node) diagnoseStart(ctx context.Context, id string, suspect errors.Suspect, said string) (errors.Diagnosis, error) {
	status, err := d.Status(ctx, id)
	if err != nil {
		return errors.Diagnosis{}, err
	}
	c, err := d.load(ctx, status)
	if err != nil {
		return errors.Diagnosis{}, err
	}
	diagnosis := c.checkStart(suspect)
	args := c.spec.Process.Args
	quotesArguments := len(args) > 0 && holdsArguments(args[0]) && (!suspect.Known() || slices.Contains(aboutTheProcess, suspect.Reason))
	switch {
	case diagnosis.Known():
	case c.err != nil && suspect.Class == errors.ClassSpec && !quotesArguments:
		// The container has ended either way, so a list of suspects does no harm.
		diagnosis = suspect.Diagnosis
	default:
		diagnosis = finding.WithoutEvidence(suspect)
	}
	if quotesArguments {
		said = ""
	}
	return quoting(diagnosis, said, c.spec.Process.Env), c.err
}

// checkStart makes the checks that fit the suspect, in the runtime's own order.
// Runtimes differ most in how they word these faults, so a text that no rule
// knows gets them all: each proves that the start could not have worked.
func (c *container) checkStart(suspect errors.Suspect) errors.Diagnosis {
	suspects := func(reasons ...errors.Reason) bool {
		return !suspect.Known() || slices.Contains(reasons, suspect.Reason)
	}
	checks := []struct {
		fits bool
		run  func() errors.Diagnosis
	}{
		{mayBeStarved(suspect) || suspect.Reason == errors.SandboxGone, func() errors.Diagnosis { return c.checkMemory(suspect) }},
		{suspect.Reason == errors.InvalidEnvironment, c.checkEnvironment},
		{suspects(errors.InvalidMount, errors.MountSourceMissing, errors.InvalidWorkingDir), c.checkMounts},
		{suspects(errors.InvalidMount, errors.MountSourceMissing, errors.InvalidWorkingDir), c.checkWorkingDir},
		{suspects(errors.UnknownUser), c.checkIDs},
		{suspect.Reason == errors.InvalidWorkingDir, c.checkWorkingDirAccess},
		{suspects(errors.CommandNotFound, errors.CommandNotExecutable, errors.NoCommand), func() errors.Diagnosis { return c.checkCommand(missing, denied) }},
		{suspect.Reason == errors.InterpreterNotFound, func() errors.Diagnosis { return c.checkCommand(missing) }},
		{suspect.Reason == errors.WrongArchitecture, func() errors.Diagnosis { return c.checkCommand(badFormat) }},
	}
	for _, check := range checks {
		if !check.fits {
			continue
		}
		if diagnosis := check.run(); diagnosis.Known() {
			return diagnosis
		}
	}
	return errors.Diagnosis{}
}
