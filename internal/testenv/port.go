package testenv

import (
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// Test ports lie below the kernel's ephemeral range, so no outgoing connection
// takes one while its server is stopped.
const (
	firstPort = 10000
	portCount = 10000
)

// FreePort returns a loopback port that no other test, in any process, is given until this one ends.
// A server can therefore stop and start again on it, and nothing answers on it meanwhile.
func FreePort(t testing.TB) int {
	t.Helper()
	port, release, err := ReservePort()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return port
}

// FreeAddr is FreePort as "127.0.0.1:port".
func FreeAddr(t testing.TB) string {
	t.Helper()
	return Loopback(FreePort(t))
}

// Loopback returns "127.0.0.1:port".
func Loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}

// ReservePort is FreePort for programs that are not tests.
func ReservePort() (port int, release func(), err error) {
	locks := filepath.Join(os.TempDir(), "sluice-test-ports-"+strconv.Itoa(os.Getuid()))
	if err := os.MkdirAll(locks, 0o700); err != nil {
		return 0, nil, err
	}
	for range 1000 {
		port := firstPort + rand.IntN(portCount)
		lock, err := os.Create(filepath.Join(locks, strconv.Itoa(port)))
		if err != nil {
			return 0, nil, err
		}
		if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil && canBind(port) {
			return port, func() { lock.Close() }, nil
		}
		lock.Close()
	}
	return 0, nil, errors.New("no free loopback port")
}

// canBind does not listen: a child forked at that moment would keep a listener alive until its exec.
func canBind(port int) bool {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(socket)
	return syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) == nil &&
		syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}
