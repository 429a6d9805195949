package errors

// manifestRecords are the reasons that only crishim check gives.
func manifestRecords() []record {
	return nil
}
