// Package packaging runs what is shipped as a user would: the example configurations and the release files.
package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sluice/tests/agent"
)

var builder *agent.Builder

func TestMain(m *testing.M) {
	defer sharedCluster.Close()
	agent.Main(m, &builder, 4)
}

// run returns what a command prints, and ends the test if it fails.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	command := exec.Command(program, args...)
	// A make that runs the tests must not pass its own variables on.
	command.Dir, command.Env = dir, append(os.Environ(), "MAKEFLAGS=", "VERSION=")
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	agent.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	agent.Must(t, os.WriteFile(path, []byte(text), 0o600))
}

func built(t *testing.T, build func() (string, error)) string {
	t.Helper()
	path, err := build()
	agent.Must(t, err)
	return path
}
