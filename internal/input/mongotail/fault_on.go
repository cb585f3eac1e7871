//go:build faultinject

package mongotail

import (
	"runtime"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/telemetry"
)

// injectFault lets a test's documents do what works only while this Go runtime gets its signals.
func injectFault(scope telemetry.Scope, document bson.Raw) {
	switch fault, _ := document.Lookup("input_fault").StringValueOK(); fault {
	case "nil":
		_ = scope.Guard(func() error { return *nowhere() })
	case "spin":
		// A loop without calls can be stopped for the collector only by a signal.
		var stop atomic.Bool
		spinning := make(chan struct{})
		scope.Go(func() {
			for close(spinning); !stop.Load(); {
			}
		})
		<-spinning
		runtime.GC()
		stop.Store(true)
	}
}

//go:noinline
func nowhere() *error { return nil }
