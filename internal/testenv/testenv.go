// Package testenv finds what tests need from outside the code: the checkout, public data and programs.
package testenv

import (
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

// Data returns a path in the public test data, which lies beside the checkout.
func Data(t testing.TB, elements ...string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", "data", filepath.Join(elements...))
	if _, err := os.Stat(path); err != nil {
		Missing(t, "public test data is not at "+path)
	}
	return path
}

// Missing skips a test for want of something that CI provides, and fails it there.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(what)
	}
	t.Skip(what)
}

// Program returns the path of a program that even CI may lack, or skips the test.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skip(name + " is not on PATH")
	}
	return path
}
