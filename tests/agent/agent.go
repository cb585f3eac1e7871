// Package agent runs the built plugin in a host, real Fluent Bit or the stand-in, and feeds it chunks.
// It sees only what a user could: configuration, log, signals, metrics and the process itself.
package agent

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
)

// Host is a program that can load the plugin.
type Host string

// The hosts.
const (
	FluentBit Host = "fluent-bit"
	StandIn   Host = "stand-in"
)

// BestHost returns Fluent Bit if it is on PATH, else the stand-in. SLUICE_HOST=stand-in asks for the latter.
func BestHost() Host {
	if _, err := exec.LookPath("fluent-bit"); err != nil || Host(os.Getenv("SLUICE_HOST")) == StandIn {
		return StandIn
	}
	return FluentBit
}

// What both hosts log about a chunk.
const (
	ChunkRetried   = "failed to flush chunk"
	ChunkRecovered = "succeeded at retry"
	ChunkDiscarded = "cannot be retried"
)

// Agent is a host with the plugin loaded. Send may be called from any goroutine at any time.
type Agent struct {
	// Process is the current run; Launch replaces it.
	*testenv.Process
	Host    Host
	Program string // the host's executable
	Plugin  string
	Dir     string // working directory, with the configuration and the chunk files
	Port    int    // of Fluent Bit's forward input
	Env     []string

	sending sync.Mutex
	send    func(tag string, chunk []byte) error
	forward forwardtest.Sender
}

// Configure writes the configuration, for the next Launch or Reload.
func (a *Agent) Configure(config Config) error {
	storage := a.Path("storage")
	if err := os.MkdirAll(storage, 0o700); err != nil {
		return err
	}
	for name, content := range config.Files {
		if err := os.WriteFile(a.Path(name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(a.Path("fluent-bit.conf"), []byte(config.text(a.Host, a.Port, storage)), 0o600)
}

// Path returns the path of a file in the working directory.
func (a *Agent) Path(name string) string { return filepath.Join(a.Dir, name) }

// Launch starts the host and does not wait for it. After the host has ended, it may be launched again.
func (a *Agent) Launch() (err error) {
	a.sending.Lock()
	defer a.sending.Unlock()
	command := exec.Command(a.Program, "-e", a.Plugin, "-c", a.Path("fluent-bit.conf"))
	command.Dir = a.Dir
	command.Env = append(os.Environ(), a.Env...)
	if a.Host == FluentBit {
		a.forward.Close()
		a.forward.Addr, a.send = testenv.Loopback(a.Port), a.forward.Send
	} else if a.send, err = pipeTo(command); err != nil {
		return err
	}
	a.Process, err = testenv.StartProcess(command)
	return err
}

func pipeTo(command *exec.Cmd) (send func(string, []byte) error, err error) {
	chunks, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	answers := bufio.NewReader(stdout)
	return func(tag string, chunk []byte) error {
		if _, err := io.WriteString(chunks, fmt.Sprintf("%d %s\n%s", len(chunk), tag, chunk)); err != nil {
			return err
		}
		_, err := answers.ReadString('\n')
		return err
	}, nil
}

// Send gives the host a run of entries and returns once the host has stored them. The stand-in
// makes one chunk of them; Fluent Bit may join them with others of the same tag.
func (a *Agent) Send(tag string, entries []byte) error {
	a.sending.Lock()
	defer a.sending.Unlock()
	return a.send(tag, entries)
}

// AwaitStart waits until every instance is initialised. The service's Log_Level must be info or more.
func (a *Agent) AwaitStart() error { return a.awaitStarts(1) }

// Reload sends SIGHUP and waits until the new instances are initialised.
func (a *Agent) Reload() error {
	starts := a.starts()
	// Fluent Bit logs its start a moment before it takes a further SIGHUP.
	time.Sleep(300 * time.Millisecond)
	a.Signal(syscall.SIGHUP)
	if err := a.awaitStarts(starts + 1); err != nil {
		return err
	}
	a.sending.Lock()
	defer a.sending.Unlock()
	a.forward.Close() // The old input has closed its end.
	return nil
}

func (a *Agent) awaitStarts(count int) error {
	return a.Await(fmt.Sprint("start number ", count), func() bool { return a.starts() >= count })
}

func (a *Agent) starts() int {
	if a.Host == FluentBit {
		return a.Logged(lastOutputStarted)
	}
	return a.Logged("[engine] started")
}

// Logged counts the times that text stands in the current run's log.
func (a *Agent) Logged(text string) int { return strings.Count(a.Log(), text) }

// Stop sends SIGTERM and waits. Any end but a clean one is an error.
func (a *Agent) Stop() error {
	if err := a.Terminate(); err != nil {
		return err
	}
	if code := a.ExitCode(); code != 0 {
		return fmt.Errorf("%s ended with status %d:\n%s", a.Host, code, a.LogTail(40))
	}
	return nil
}
