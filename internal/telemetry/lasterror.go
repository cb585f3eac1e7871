package telemetry

import (
	"sync"
	"time"
)

// LastError is the latest failure of an output or a step.
type LastError struct {
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
}

// LastErrors keeps one for each output and step, under the label and value that its series have.
// The zero LastErrors is ready, and it is safe for concurrent use.
type LastErrors struct {
	errors sync.Map // of *LastError, by labelPair
}

type labelPair struct{ label, value string }

// Set notes a failure. Like one that is logged, it must hold no secret.
func (l *LastErrors) Set(label, value string, err error) {
	message := err.Error()
	if len(message) > longestValue {
		message = message[:longestValue] + "..."
	}
	l.errors.Store(labelPair{label, value}, &LastError{time.Now(), message})
}

// Get returns nil if there has been no failure.
func (l *LastErrors) Get(label, value string) *LastError {
	stored, _ := l.errors.Load(labelPair{label, value})
	last, _ := stored.(*LastError)
	return last
}
