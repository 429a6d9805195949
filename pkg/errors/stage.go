package errors

import "slices"

// Stage is the step of a pod's start at which a failure showed.
type Stage string

// The stages, named after their CRI calls.
const (
	StagePull    Stage = "PullImage"
	StageSandbox Stage = "RunPodSandbox"
	StageCreate  Stage = "CreateContainer"
	StageStart   Stage = "StartContainer"
	// StageExit is a container that started and then exited non-zero.
	StageExit Stage = "exit"
)

type stageSet uint8

const (
	atPull stageSet = 1 << iota
	atSandbox
	atCreate
	atStart
	atExit
)

// stages is in the order of the bits of a stageSet.
var stages = []Stage{StagePull, StageSandbox, StageCreate, StageStart, StageExit}

func (s stageSet) has(stage Stage) bool {
	bit := slices.Index(stages, stage)
	return bit >= 0 && s&(1<<bit) != 0
}

type systemSet uint8

const (
	onLinux systemSet = 1 << iota
	onWindows
)

func (s systemSet) has(nodeOS string) bool {
	return nodeOS == "linux" && s&onLinux != 0 || nodeOS == "windows" && s&onWindows != 0
}
