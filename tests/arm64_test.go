package tests

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

// arm64Build returns the folder with the arm64 programs that `make test-arm64` has built.
func arm64Build(t *testing.T) string {
	t.Helper()
	dir := os.Getenv("SLUICE_ARM64")
	if dir == "" {
		t.Skip("needs a cross compiler and qemu-user; run make test-arm64")
	}
	return dir
}

// printed runs a program that must succeed, and returns its standard output.
func printed(t *testing.T, dir string, command ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	process := exec.CommandContext(t.Context(), command[0], command[1:]...)
	process.Dir, process.Stderr = dir, &stderr
	stdout, err := process.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, &stderr)
	}
	return stdout
}

func TestArm64CommandPrintsTheSame(t *testing.T) {
	emulated, dir := filepath.Join(arm64Build(t), "sluice"), t.TempDir()
	native, err := built.Command()
	must(t, err)
	var events strings.Builder
	for n := range 300 {
		fmt.Fprintf(&events, `{"time":"2024-05-17T12:00:00.%09dZ","tag":"kube.%d","record":{"user":"é%d","log":"{\"took\":%d.1e-3,\"big\":1e19}"}}`+"\n", n, n, n, n)
	}
	const steps = "processors: [{type: parse_json, field: log}]\n"
	for name, text := range map[string]string{
		"events.jsonl": events.String(),
		"file.yaml":    steps + "outputs: [{type: file, path: '-'}]",
		"hash.yaml":    steps + "outputs: [{type: forward, hash_key: user, servers: ['127.0.0.1:1', '127.0.0.1:2', '127.0.0.1:3']}]",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for verb, pipeline := range map[string]string{"run": "file.yaml", "explain": "hash.yaml"} {
		arguments := []string{verb, "-c", pipeline, "--format", "events", "events.jsonl"}
		want := printed(t, dir, append([]string{native}, arguments...)...)
		got := printed(t, dir, append([]string{"qemu-aarch64", emulated}, arguments...)...)
		if !bytes.Equal(got, want) || bytes.Count(want, []byte("\n")) < 300 {
			t.Errorf("%s printed on arm64:\n%.600s\nand here:\n%.600s", verb, got, want)
		}
	}
}

// arm64Host compiles the stand-in host for arm64, and returns a script that runs it under qemu.
func arm64Host(t *testing.T) string {
	t.Helper()
	sources, err := filepath.Glob(filepath.Join(testenv.Root(), "tests", "host", "*.c"))
	must(t, err)
	dir := t.TempDir()
	printed(t, dir, append([]string{"aarch64-linux-gnu-gcc", "-pthread", "-rdynamic", "-o", "host"}, sources...)...)
	script := filepath.Join(dir, "run")
	must(t, os.WriteFile(script, []byte("#!/bin/sh\nexec qemu-aarch64 '"+dir+"/host' \"$@\"\n"), 0o700)) //nolint:gosec // It must be executable.
	return script
}

func TestArm64PluginSharesItsQueuesWithThisMachines(t *testing.T) {
	const count = 500
	emulatedPlugin := filepath.Join(arm64Build(t), "out_sluice.so")
	emulatedHost := arm64Host(t)
	sendingTo := func(addr string) agent.Config {
		return agent.Config{Storage: true, Outputs: [][]string{forwardTo(addr, "Id shared")}}
	}
	for _, arm64Reads := range []bool{false, true} {
		running := built.New(t, agent.StandIn, built.Plugin, sendingTo(testenv.FreeAddr(t)))
		nativeHost, nativePlugin := running.Program, running.Plugin

		// Each adds to the backlog of a peer that is down, and then one of them drains it.
		send(t, running.Start(t), "app", podLogs("shop", 0, count)...)
		must(t, running.Stop())
		running.Program, running.Plugin = emulatedHost, emulatedPlugin
		send(t, running.Start(t), "app", podLogs("shop", count, count)...)
		must(t, running.Reload())
		must(t, running.Stop())
		if left, _ := filepath.Glob(running.Path("storage/*.flb")); len(left) > 0 {
			t.Fatalf("the backlog is in the host's chunks, not in the queue: %v", left)
		}

		if !arm64Reads {
			running.Program, running.Plugin = nativeHost, nativePlugin
		}
		receiver := forwardtest.Start(t)
		must(t, running.Configure(sendingTo(receiver.Addr)))
		finish(t, running.Start(t), 2*count, peer{Receiver: receiver})
		text := func(r record) string { return fmt.Sprint(r.Time.UnixNano(), r.Body) }
		expectSame(t, "records", each(receiver.Records(), text), each(podLogs("shop", 0, 2*count), text))
	}
}
