package agent

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"testing"

	"sluice/internal/testenv"
)

// Main is the body of a TestMain. It gives the tests a builder, and lets the given number
// run at once unless -parallel says otherwise: they wait far more than they compute.
func Main(m *testing.M, builder **Builder, parallel int) {
	dir, err := os.MkdirTemp("", "sluice-build-")
	if err == nil {
		err = flag.Set("test.parallel", strconv.Itoa(parallel))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	*builder = NewBuilder(dir)
	m.Run()
}

// New returns a configured agent that is not launched yet, and is killed when the test ends.
// plugin is one of the builder's plugins.
func (b *Builder) New(t testing.TB, host Host, plugin func() (string, error), config Config) *Agent {
	t.Helper()
	a := &Agent{Host: host, Dir: t.TempDir(), Port: testenv.FreePort(t)}
	if host == FluentBit {
		testenv.Program(t, "fluent-bit")
	}
	var err error
	a.Program, err = b.Program(host)
	Must(t, err)
	a.Plugin, err = plugin()
	Must(t, err)
	Must(t, a.Configure(config))
	t.Cleanup(func() {
		if a.Process == nil {
			return
		}
		a.Kill()
		if t.Failed() {
			t.Logf("the end of the log of %s:\n%s", host, a.LogTail(30))
		}
	})
	return a
}

// Start launches the agent, waits for its start, and returns it.
func (a *Agent) Start(t testing.TB) *Agent {
	t.Helper()
	Must(t, a.Launch())
	Must(t, a.AwaitStart())
	return a
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
