// Package testenv finds what tests need from outside the code: the checkout, public data and programs.
package testenv

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the top folder of the checkout.
func Root() string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..")
}

// Slow skips a test under -short, which is for the edit loop. Whatever needs another program or
// the public data counts as slow without saying so.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow, or needs another program: run make test")
	}
}

// Data returns a path in the public test data, which lies beside the checkout. Only conformance runs and
// benchmarks may use it; other tests write or generate their inputs.
func Data(t testing.TB, elements ...string) string {
	t.Helper()
	Slow(t)
	path := filepath.Join(Root(), "..", "shared", "data", filepath.Join(elements...))
	if _, err := os.Stat(path); err != nil {
		Missing(t, "no public test data in ../shared/data: tests/README.md lists its sources")
	}
	return path
}

// Missing skips a test for want of something that CI provides, and fails it there.
// The reason, which `make test` sums up, says how to get it.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// sources says how to get each program that tests run.
var sources = map[string]string{
	"fluent-bit": "install it from https://fluentbit.io",
	"fluentd":    "gem install fluentd",
	"ruby":       "apt-get install ruby",
	"kubectl":    "install conda-forge's kubernetes-client, as .ci/run does",
}

// Program returns the path of a program that even CI may lack, or skips the test.
func Program(t testing.TB, name string) string {
	t.Helper()
	Slow(t)
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is not on PATH: %s", name, cmp.Or(sources[name], "install it"))
	}
	return path
}
