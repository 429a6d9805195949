package errors

// clusterRecords are the reasons for a pod that stops short of the runtime, or
// gets past it. Most are Kubernetes' own.
func clusterRecords() []record {
	return nil
}
