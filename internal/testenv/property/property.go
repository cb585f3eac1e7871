// Package property runs property tests with a fixed seed, so that a run can be repeated.
package property

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// Check is rapid.Check, with the seed 1 unless -rapid.seed gives another.
func Check(t *testing.T, holds func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, holds)
}
