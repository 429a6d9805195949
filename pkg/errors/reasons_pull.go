package errors

// pullRecords are the reasons for an image that cannot be pulled.
func pullRecords() []record {
	return nil
}
