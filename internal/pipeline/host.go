package pipeline

// Host is what an instance needs to know of the Fluent Bit that runs it. The zero Host knows nothing.
type Host struct {
	// StoragePath is the host's storage.path, or "" if it has none.
	StoragePath string
	// StorageKnown says that the host's settings could be read, so that "" means no storage.
	StorageKnown bool
	// SyncFull says that storage.sync is full.
	SyncFull bool
	// Match is the section's Match or Match_Regex, and Alias its Alias. They help to tell sections
	// without an Id apart from one start to the next.
	Match, Alias string
	// Reloading reports whether a reload has begun to stop this instance. It may be nil. Any
	// goroutine may call it until the instance has stopped.
	Reloading func() bool
}
