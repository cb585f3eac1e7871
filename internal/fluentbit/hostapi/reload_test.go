package hostapi_test

import (
	"testing"
	"unsafe"

	"sluice/internal/fluentbit/hostapi"
)

func TestAReloadLastsFromItsRegistrationUntilItIsAbandoned(t *testing.T) {
	var reloads hostapi.Reloads
	var definitions [3]int64
	first, abandoned, second := unsafe.Pointer(&definitions[0]), unsafe.Pointer(&definitions[1]), unsafe.Pointer(&definitions[2])
	expect := func(when string, reloading func() bool, want bool) {
		t.Helper()
		if reloading() != want {
			t.Errorf("%s: reloading is %v", when, !want)
		}
	}
	reloads.Registered(first)
	old := reloads.Watch()
	expect("after the start", old, false)
	reloads.Registered(abandoned)
	expect("while the new file is read", old, true)
	reloads.Unregistered(abandoned)
	expect("after it was found invalid", old, false)
	reloads.Registered(second)
	expect("at the old instance's exit", old, true)
	reloads.Unregistered(first)
	expect("in the new instance", reloads.Watch(), false)
}
