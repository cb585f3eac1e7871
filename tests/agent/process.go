package agent

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

// Memory returns a size in bytes from the kernel's status of the process, such as RssAnon or VmHWM.
func (a *Agent) Memory(t testing.TB, name string) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", a.PID()))
	Must(t, err)
	_, rest, _ := strings.Cut(string(status), name+":")
	var kibibytes int
	_, err = fmt.Sscan(rest, &kibibytes)
	Must(t, err)
	return kibibytes << 10
}

// ListeningPorts returns the TCP ports on which the process listens.
func (a *Agent) ListeningPorts(t testing.TB) []int {
	t.Helper()
	process, err := procfs.NewProc(a.PID())
	Must(t, err)
	open, err := process.FileDescriptorTargets()
	Must(t, err)
	system, err := procfs.NewDefaultFS()
	Must(t, err)
	sockets, err := system.NetTCP() //nolint:staticcheck // its successor is a netlink library, too much for one look-up
	Must(t, err)
	sockets6, _ := system.NetTCP6() //nolint:staticcheck // as above; the table is absent where IPv6 is off

	const listening = 10
	var ports []int
	for _, socket := range append(sockets, sockets6...) {
		if socket.St == listening && slices.Contains(open, fmt.Sprintf("socket:[%d]", socket.Inode)) {
			ports = append(ports, int(socket.LocalPort))
		}
	}
	return ports
}
