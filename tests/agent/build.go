package agent

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"sluice/internal/testenv"
)

// Builder compiles each program from the checkout at most once, when it is first asked for.
type Builder struct {
	// Plugin is the .so as it is shipped. FaultPlugin adds the processor that panics,
	// and RacePlugin the race detector as well.
	Plugin, FaultPlugin, RacePlugin func() (string, error)
	// InputPlugin is in_mongo_tail.so.
	InputPlugin, Command func() (string, error)

	standIn func() (string, error)
	dir     string
}

// NewBuilder returns a builder that puts its programs in dir.
func NewBuilder(dir string) *Builder {
	b := &Builder{dir: dir}
	const shared, plugin = "-buildmode=c-shared", "./plugin/out_sluice"
	b.Plugin = b.goBuild("out_sluice.so", shared, plugin)
	b.FaultPlugin = b.goBuild("out_sluice_fault.so", shared, "-tags=faultinject", plugin)
	// The race detector can shadow only data at low addresses, where a library is not loaded unless it asks.
	const loadLow = "-ldflags=-extldflags=-Wl,-Ttext-segment=0x4000000"
	b.RacePlugin = b.goBuild("out_sluice_race.so", shared, "-tags=faultinject", "-race", loadLow, plugin)
	b.InputPlugin = b.goBuild("in_mongo_tail.so", shared, "./plugin/in_mongo_tail")
	b.Command = b.goBuild("sluice", "./cmd/sluice")
	b.standIn = sync.OnceValues(b.compileStandIn)
	return b
}

// Program returns the executable of a host.
func (b *Builder) Program(host Host) (string, error) {
	if host == FluentBit {
		return exec.LookPath("fluent-bit")
	}
	return b.standIn()
}

func (b *Builder) goBuild(name string, args ...string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		path := filepath.Join(b.dir, name)
		return path, compile("go", append([]string{"build", "-buildvcs=false", "-o", path}, args...)...)
	})
}

func (b *Builder) compileStandIn() (string, error) {
	sources, err := filepath.Glob(filepath.Join(testenv.Root(), "tests", "host", "*.c"))
	if err != nil {
		return "", err
	}
	path := filepath.Join(b.dir, "stand-in-host")
	return path, compile("cc", append(sources, "-O1", "-Wall", "-Wextra", "-pthread", "-rdynamic", "-ldl", "-o", path)...)
}

func compile(program string, args ...string) error {
	touchSources()
	command := exec.Command(program, args...)
	command.Dir = testenv.Root()
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", command, err, output)
	}
	return nil
}

// touchSources reads the source folders. go test caches a result until a file that the test
// itself looked at changes, and cannot see what a compiler run by the test has read.
func touchSources() {
	for _, folder := range []string{"cmd", "internal", "plugin", "tests/host"} {
		_ = filepath.WalkDir(filepath.Join(testenv.Root(), folder), func(string, fs.DirEntry, error) error { return nil })
	}
	_, _ = os.Stat(filepath.Join(testenv.Root(), "go.mod"))
}
