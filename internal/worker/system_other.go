//go:build !linux && !windows

package worker

import "errors"

func limitMemory() error { return errors.ErrUnsupported }

func readMounts() []mount { return nil }
