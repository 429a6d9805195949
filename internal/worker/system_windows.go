package worker

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/windows"
)

// limitMemory puts the process in a job, whose handle stays open for its life.
func limitMemory() error {
	limited, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return fmt.Errorf("make a job object: %w", err)
	}
	limits := windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION{ProcessMemoryLimit: memoryLimit}
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_PROCESS_MEMORY
	_, err = windows.SetInformationJobObject(limited, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return fmt.Errorf("limit the job object: %w", err)
	}
	return windows.AssignProcessToJobObject(limited, windows.CurrentProcess())
}

// readMounts gives none: a path's drive or share stands for its mount.
func readMounts() []mount { return nil }
