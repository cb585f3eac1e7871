package hostapi_test

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"sluice/internal/fluentbit/hostapi"
)

func TestABrokenPipeOnStandardOutputIsOnlyAnError(t *testing.T) {
	const child, survived = "SLUICE_TEST_BROKEN_PIPE", 7
	if os.Getenv(child) != "" {
		hostapi.PrepareProcess()
		if _, err := os.Stdout.WriteString("line\n"); errors.Is(err, syscall.EPIPE) {
			os.Exit(survived)
		}
		return
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	reader.Close()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stdout = append(os.Environ(), child+"=1"), writer
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != survived {
		t.Errorf("the process ended with: %v", err)
	}
}
