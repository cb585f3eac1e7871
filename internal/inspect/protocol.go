// Package inspect lets sluice top and sluice tap see into a running instance, through a Unix socket.
//
// Each side sends JSON, one value a line. The server begins with a Greeting, the client sends one
// Request, and Messages follow. No request changes anything in the instance.
package inspect

// protocolVersion rises when one side could misread the other.
const protocolVersion = 1

// Greeting says which instance has answered.
type Greeting struct {
	Protocol int `json:"protocol"`
	Identity
}

// Identity is what a client can know an instance by.
type Identity struct {
	ID string `json:"id"`
	// ConfigFile is the absolute path of the pipeline file, if there is one.
	ConfigFile string `json:"config_file,omitempty"`
}

// Request asks for one Status, or with Tap for records until the client hangs up.
type Request struct {
	Tap *Filter `json:"tap,omitempty"`
}

// Message is one answer. The first for a tap is empty, and says that the tap is in place.
type Message struct {
	Error  string  `json:"error,omitempty"`
	Status *Status `json:"status,omitempty"`
	Batch  *Batch  `json:"batch,omitempty"`
	// Skipped counts the records since the last message that the tap chose, but had no room for.
	Skipped int64 `json:"skipped,omitempty"`
	// Reloading ends a tap whose instance is about to come back.
	Reloading bool `json:"reloading,omitempty"`
}
