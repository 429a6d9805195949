package errors

import (
	"strings"
	"testing"
)

func TestMessageTellsAnUnusualClass(t *testing.T) {
	for d, noted := range map[Diagnosis]bool{
		{Reason: InvalidSysctl, Class: ClassNode}: true,
		{Reason: InvalidSysctl, Class: ClassSpec}: false,
		{Reason: DamagedImage, Class: ClassNode}:  false,
	} {
		d.Cause, d.Fix = strings.Repeat("long ", 500), "Mend it."
		if got := d.String(); strings.HasSuffix(got, NodeFaultNote+" Mend it.") != noted || len(got) > MaxMessageBytes {
			t.Errorf("%s as %s: %d bytes ending in %q", d.Reason, d.Class, len(got), got[len(got)-50:])
		}
	}
}
