package testenv

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience bounds a wait for something that should happen soon. It is long because test machines are busy.
const Patience = 90 * time.Second

// Process is a child program that cannot outlive its parent.
type Process struct {
	command *exec.Cmd
	log     lockedBuffer
	done    chan struct{}
}

// StartProcess starts command. Its standard error, and its standard output unless that is set, go to Log.
func StartProcess(command *exec.Cmd) (*Process, error) {
	p := &Process{command: command, done: make(chan struct{})}
	command.Stderr = &p.log
	if command.Stdout == nil {
		command.Stdout = &p.log
	}
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		// Pdeathsig follows the thread that forked, so that thread must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		started <- err
		if err == nil {
			_ = command.Wait() // ExitCode reports the result.
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Log returns all that the process has printed so far.
func (p *Process) Log() string { return p.log.String() }

// LogTail returns the last lines of Log, for a failure message.
func (p *Process) LogTail(count int) string {
	lines := strings.Split(strings.TrimRight(p.Log(), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Done is closed when the process has ended and its log is complete.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether the process has not ended yet.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// ExitCode waits for the end and returns the exit status, or -1 if a signal caused it.
func (p *Process) ExitCode() int {
	<-p.done
	return p.command.ProcessState.ExitCode()
}

// Kill ends the process as kill -9 does, and waits for it.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Terminate sends SIGTERM and waits. A process that does not end within Patience is killed, which is an error.
func (p *Process) Terminate() error {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
		return nil
	case <-time.After(Patience):
		p.Kill()
		return fmt.Errorf("%s still ran %v after SIGTERM:\n%s", p.command.Path, Patience, p.LogTail(20))
	}
}

// Await polls ready until it holds. It gives up when the process ends, or after Patience.
func (p *Process) Await(what string, ready func() bool) error {
	for deadline := time.Now().Add(Patience); ; time.Sleep(pollInterval) {
		ended := !p.Running()
		switch {
		case ready():
			return nil
		case ended:
			return fmt.Errorf("%s ended (%v) before %s:\n%s", p.command.Path, p.command.ProcessState, what, p.LogTail(40))
		case time.Now().After(deadline):
			return fmt.Errorf("%s: waited %v for %s:\n%s", p.command.Path, Patience, what, p.LogTail(40))
		}
	}
}

// AwaitLog waits until the process has printed text.
func (p *Process) AwaitLog(text string) error {
	return p.Await(fmt.Sprintf("logging %q", text), func() bool { return strings.Contains(p.Log(), text) })
}

// AwaitListening waits until addr accepts connections.
func (p *Process) AwaitListening(addr string) error {
	return p.Await("listening on "+addr, func() bool {
		connection, err := net.DialTimeout("tcp", addr, time.Second)
		if err == nil {
			connection.Close()
		}
		return err == nil
	})
}

const pollInterval = 25 * time.Millisecond

// Eventually polls holds, and fails the test if it is still false after Patience.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", Patience, what)
		}
	}
}

type lockedBuffer struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.String()
}
