package geoip

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/oschwald/maxminddb-golang/v2"
	"golang.org/x/sys/unix"
)

// version tells one state of a file from another. The change time catches a rewrite that kept size and date.
type version struct {
	device, inode     uint64
	size              int64
	modified, changed unix.Timespec
}

// versionOf follows symbolic links, so it sees Kubernetes swap a mounted volume's folder.
func versionOf(path string) (version, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return version{}, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size == 0 {
		return version{}, fmt.Errorf("%s is %w: it is empty or no plain file", path, errNoDatabase)
	}
	return version{uint64(stat.Dev), stat.Ino, stat.Size, stat.Mtim, stat.Ctim}, nil //nolint:unconvert // Dev varies by system
}

// errNoDatabase marks a fault of the content, which reading the same file again will not mend.
var errNoDatabase = errors.New("not a complete MaxMind database")

// snapshot is a private copy of a database file.
//
// Mapping the file itself would crash the process when someone rewrites it in place. The copy lies outside
// Go's heap, since the collector lets as much garbage pile up as the heap holds live data.
type snapshot struct {
	*maxminddb.Reader
	memory  []byte
	version version
}

func readSnapshot(path string, expected version) (*snapshot, error) {
	memory, err := unix.Mmap(-1, 0, int(expected.size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("no memory for the %d bytes of %s: %w", expected.size, path, err)
	}
	s := &snapshot{memory: memory, version: expected}
	if err := s.fill(path); err != nil {
		s.free()
		return nil, err
	}
	return s, nil
}

func (s *snapshot) fill(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.ReadFull(file, s.memory); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	if after, err := versionOf(path); err != nil || after != s.version {
		return fmt.Errorf("%s changed while it was read", path)
	}
	s.Reader, err = maxminddb.OpenBytes(s.memory)
	if err != nil {
		return fmt.Errorf("%s is %w: %w", path, errNoDatabase, err)
	}
	return nil
}

// free must not run while anything reads the snapshot.
func (s *snapshot) free() { _ = unix.Munmap(s.memory) }
