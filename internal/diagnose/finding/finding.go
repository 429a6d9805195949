// Package finding makes the diagnoses that the checks of every OS give.
package finding

import "github.com/crishim/crishim/pkg/errors"

// WithoutEvidence is what may be said on the text alone. That never blames the pod.
func WithoutEvidence(suspect errors.Suspect) errors.Diagnosis {
	switch {
	case !suspect.Known() || suspect.Class == errors.ClassSpec:
		return errors.Diagnosis{}
	case suspect.Reason == errors.MemoryLimitTooLow:
		return General(errors.ContainerInitDied, suspect.RuntimeSaid)
	}
	return suspect.Diagnosis
}

// General is a reason in the catalogue's words.
func General(reason errors.Reason, said string) errors.Diagnosis {
	entry, _ := errors.Lookup(reason)
	return errors.Diagnosis{Reason: reason, Class: entry.Class, Cause: entry.Meaning, Fix: entry.Fix, RuntimeSaid: said, Advisory: entry.Advisory}
}

// Of is a reason with a cause that evidence has shown. An empty fix stands
// for the catalogue's.
func Of(reason errors.Reason, cause, fix string) errors.Diagnosis {
	diagnosis := General(reason, "")
	diagnosis.Cause = cause
	if fix != "" {
		diagnosis.Fix = fix
	}
	return diagnosis
}
