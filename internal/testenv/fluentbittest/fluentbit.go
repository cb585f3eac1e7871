// Package fluentbittest runs the real Fluent Bit from PATH. Without it, tests skip.
package fluentbittest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"sluice/internal/testenv"
)

// Started is what Fluent Bit 5 logs, at level info, once its plugins are initialised; again after each reload.
const Started = "[engine] Shutdown Grace Period"

// Options says what to run.
type Options struct {
	Config  string   // the text of the configuration file
	YAML    bool     // Config is Fluent Bit's YAML, not its classic format
	Plugins []string // shared objects to load with -e
	Dir     string   // the working directory, which also holds the configuration; default: a new one
	Env     []string // additions to the environment
	Args    []string // further arguments
}

// FluentBit is one running agent. It is killed when the test ends.
type FluentBit struct {
	*testenv.Process
	Dir        string
	ConfigFile string

	t testing.TB
}

// Start starts Fluent Bit and does not wait for it: use AwaitLog, AwaitListening or ExitCode.
func Start(t testing.TB, options Options) *FluentBit {
	t.Helper()
	program := testenv.Program(t, "fluent-bit")
	f := &FluentBit{Dir: options.Dir, t: t}
	if f.Dir == "" {
		f.Dir = t.TempDir()
	}
	f.ConfigFile = filepath.Join(f.Dir, "fluent-bit.conf")
	if options.YAML {
		f.ConfigFile = filepath.Join(f.Dir, "fluent-bit.yaml")
	}
	check(t, os.WriteFile(f.ConfigFile, []byte(options.Config), 0o600))

	command := exec.Command(program)
	for _, plugin := range options.Plugins {
		command.Args = append(command.Args, "-e", plugin)
	}
	command.Args = append(append(command.Args, "-c", f.ConfigFile), options.Args...)
	command.Dir = f.Dir
	command.Env = append(os.Environ(), options.Env...)
	var err error
	f.Process, err = testenv.StartProcess(command)
	check(t, err)
	t.Cleanup(func() {
		f.Kill()
		if t.Failed() {
			t.Logf("the end of Fluent Bit's log:\n%s", f.LogTail(40))
		}
	})
	return f
}

// Reload asks for a hot reload, which the configuration must allow, and does not wait for it.
func (f *FluentBit) Reload() { f.Signal(syscall.SIGHUP) }

// Stop sends SIGTERM and waits for the end.
func (f *FluentBit) Stop() {
	f.t.Helper()
	check(f.t, f.Terminate())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// IsAtLeast reports whether the Fluent Bit on PATH has that version or a later one.
func IsAtLeast(t testing.TB, major, minor int) bool {
	t.Helper()
	text, err := exec.Command(testenv.Program(t, "fluent-bit"), "--version").Output()
	check(t, err)
	version := make([]int, 2)
	_, err = fmt.Sscanf(string(text), "Fluent Bit v%d.%d", &version[0], &version[1])
	check(t, err)
	return slices.Compare(version, []int{major, minor}) >= 0
}
