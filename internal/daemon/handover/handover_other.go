//go:build !linux

package handover

import "errors"

// Start fails: Windows' service manager cannot be given another process.
func Start(Offer) (*Successor, error) { return nil, errors.ErrUnsupported }

// Inherit returns nil, since no process here is a successor.
func Inherit() (*Inheritance, error) { return nil, nil }
