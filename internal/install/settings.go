package install

import (
	"fmt"

	"github.com/crishim/crishim/internal/daemon/config"
)

const modeKey = "mode"

// planSettings checks the shim's configuration file, and states the mode there if one is given.
func (n Node) planSettings(p *plan, mode config.Mode) error {
	file := n.onNode(config.DefaultFile(n.OS))
	now, err := p.read(file, kindSettings)
	if err != nil {
		return err
	}
	current, err := config.Parse(n.OS, now.data)
	if err != nil {
		return fmt.Errorf("%s: %w\nNothing was changed", file, err)
	}
	if mode == "" || now.exists && current.Mode == mode {
		return nil
	}
	if !now.exists {
		now = fileOf(nil, 0o644)
	}
	after, err := edited(now, func(text string) (string, error) { return withMode(text, mode) })
	if changed, checkErr := config.Parse(n.OS, after.data); err != nil || checkErr != nil || changed.Mode != mode {
		return fmt.Errorf("crishim cannot set the mode in %s as it is written; write `%s: %s` there yourself", file, modeKey, mode)
	}
	return p.set(file, kindSettings, after)
}

func withMode(text string, mode config.Mode) (string, error) {
	places, err := keyPlaces(text, modeKey)
	if len(places) > 0 {
		return replacePlaces(text, places, func(_ int, old string) string { return spell(string(mode), old, kindConfig) }), err
	}
	line := modeKey + ": " + string(mode)
	if text == "" {
		return line + "\n", err
	}
	return text + appendLine(text, line), err
}
