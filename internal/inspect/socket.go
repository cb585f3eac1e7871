package inspect

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// withAddress calls use with an address for the socket at path. The kernel takes 107 bytes at most,
// so a longer path is reached through a descriptor of its folder.
func withAddress(path string, use func(address string) error) error {
	if len(path) < len(syscall.RawSockaddrUnix{}.Path) {
		return use(path)
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), filepath.Base(path)))
}

// listen replaces any socket that a killed agent has left. The caller has locked the folder, which
// only its owner can enter, so nobody connects before the mode is set.
func listen(path string) (listener net.Listener, err error) {
	err = os.Remove(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	err = withAddress(path, func(address string) error {
		listener, err = net.Listen("unix", address)
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(false) // its address may name a descriptor that is closed
	if err := os.Chmod(path, 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}
