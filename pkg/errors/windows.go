package errors

// windowsEntries and windowsRules are the Windows part of the catalogue and of
// the table of rules.
var (
	windowsEntries []Entry
	windowsRules   []rule
)
