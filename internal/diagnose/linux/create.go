package linux

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/crishim/crishim/internal/diagnose/evidence"
	"github.com/crishim/crishim/internal/diagnose/finding"
	"github.com/crishim/crishim/pkg/errors"
)

func (d *Node) diagnoseCreate(ctx context.Context, f evidence.Failure, suspect errors.Suspect) (diagnosis errors.Diagnosis, err error) {
	var environment []string
	for _, variable := range f.Container.GetEnvs() {
		environment = append(environment, variable.GetKey()+"="+string(variable.GetValue()))
	}
	// containerd passes on whatever error it met on its way to /etc/passwd, so a
	// text that no rule knows may be about the user too.
	namedUser := f.Container.GetLinux().GetSecurityContext().GetRunAsUsername() != ""
	switch reason := suspect.Reason; {
	case reason == errors.NoCommand:
		diagnosis, err = d.checkImageCommand(ctx, f)
	case reason == errors.UnknownUser, !suspect.Known() && namedUser:
		diagnosis, err = d.checkUser(ctx, f, suspect)
	case reason == errors.InvalidEnvironment:
		diagnosis = checkVariables(environment)
	}
	if !diagnosis.Known() {
		diagnosis = finding.WithoutEvidence(suspect)
	}
	return quoting(diagnosis, errors.Innermost(f.Text), environment), err
}

func (d *Node) checkImageCommand(ctx context.Context, f evidence.Failure) (errors.Diagnosis, error) {
	image, err := readImage(ctx, d.client, f.Container.GetImage())
	if err != nil {
		return errors.Diagnosis{}, err
	}
	for _, words := range [][]string{f.Container.GetCommand(), f.Container.GetArgs(), image.Config.Entrypoint, image.Config.Cmd} {
		if strings.Join(words, "") != "" {
			return errors.Diagnosis{}, nil
		}
	}
	return finding.Of(errors.NoCommand, fmt.Sprintf("The image %s has no ENTRYPOINT or CMD, and the container sets no command or args.", image.Name), ""), nil
}

func (d *Node) checkUser(ctx context.Context, f evidence.Failure, suspect errors.Suspect) (diagnosis errors.Diagnosis, err error) {
	security := f.Container.GetLinux().GetSecurityContext()
	if security.GetRunAsUser() != nil {
		return diagnosis, nil
	}
	user, group := security.GetRunAsUsername(), ""
	if user == "" && security.GetRunAsGroup() != nil && !suspect.Unconfirmed {
		return groupWithoutUser(security.GetRunAsGroup().GetValue(), "container", suspect), nil
	}
	image, err := readImage(ctx, d.client, f.Container.GetImage())
	if err != nil {
		return diagnosis, err
	}
	if user == "" {
		user, group, _ = strings.Cut(image.Config.User, ":")
	}
	err = image.withRoot(ctx, d.client, f.SandboxID, func(root *evidence.Root) (err error) {
		diagnosis, err = checkAccount(root, image.Name, "user", user, "/etc/passwd")
		if err == nil && !diagnosis.Known() {
			diagnosis, err = checkAccount(root, image.Name, "group", group, "/etc/group")
		}
		return err
	})
	return diagnosis, err
}

const maxAccountFileBytes = 1 << 20

// checkAccount looks a name up in /etc/passwd or /etc/group. A number needs no entry.
func checkAccount(root *evidence.Root, image, kind, name, database string) (errors.Diagnosis, error) {
	if _, err := strconv.Atoi(name); name == "" || err == nil {
		return errors.Diagnosis{}, nil
	}
	trail, err := root.Find(database)
	if err != nil {
		return errors.Diagnosis{}, err
	}
	wanted := fmt.Sprintf("The image %s is to run as the %s %s", image, kind, quote(name))
	if trail.Outcome != evidence.Found || !trail.Last.Mode.IsRegular() {
		return finding.Of(errors.UnknownUser, fmt.Sprintf("%s, but it has no file %s.", wanted, database), ""), nil
	}
	content, err := trail.Last.Read(maxAccountFileBytes)
	switch {
	case err != nil:
		return errors.Diagnosis{}, err
	case hasAccount(content, name):
		return errors.Diagnosis{}, nil
	case len(content) == 0 || bytes.IndexByte(content, 0) >= 0:
		return finding.Of(errors.DamagedImage, fmt.Sprintf("%s, but its %s is empty or zeroed on this node, as in a damaged layer.", wanted, database), ""), nil
	}
	return finding.Of(errors.UnknownUser, fmt.Sprintf("%s, which is not in its %s.", wanted, database), ""), nil
}

func hasAccount(database []byte, name string) bool {
	for line := range bytes.Lines(database) {
		if first, _, _ := bytes.Cut(bytes.TrimSpace(line), []byte(":")); string(first) == name {
			return true
		}
	}
	return false
}
