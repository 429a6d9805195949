package errors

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
