// Package disk has what everything that stores files needs: free space, locks and format versions.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// largestReserve caps the tenth of a file system that is left free for Fluent Bit's own chunks.
const largestReserve = 1 << 30

// Space returns the size of the file system of path, and how much can be written before the reserve
// is reached, which is negative inside it. A file system that does not tell has no end; a write will
// then say otherwise.
func Space(path string) (size, room int64) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil || stat.Blocks == 0 {
		return math.MaxInt64, math.MaxInt64
	}
	size = int64(stat.Blocks) * stat.Bsize
	return size, int64(stat.Bavail)*stat.Bsize - min(size/10, largestReserve)
}

// CheckRoom returns an error if writing size bytes below path would cut into the reserve.
func CheckRoom(path string, size int64) error {
	if _, room := Space(path); room < size {
		return fmt.Errorf("the disk is nearly full: what is free on the file system of %s is left to Fluent Bit", path)
	}
	return nil
}

// Lock takes the lock file at path, or fails at once. Closing the file frees the lock, and so does
// the end of the process.
func Lock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if err == nil {
		return file, nil
	}
	file.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("%s is %w", filepath.Dir(path), ErrLocked)
	}
	return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
}

// ErrLocked is wrapped by Lock's error when someone else has the lock.
var ErrLocked = errors.New("locked by another process")

// VersionFile names the file that holds a folder's format version.
const VersionFile = "version"

// CheckVersion returns an error if the folder's format is newer than version, or if it has none.
func CheckVersion(dir string, version int) error {
	path := filepath.Join(dir, VersionFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	found, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("%s does not hold a format version; it should read %d", path, version)
	}
	if found > version {
		return fmt.Errorf("%s was written by a newer sluice (format version %d; this one reads %d); run the newer one, or move the folder away", dir, found, version)
	}
	return nil
}

// CheckWritable asks without writing, so that an agent still starts on a full disk and drains its queues.
func CheckWritable(dir string) error {
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return &fs.PathError{Op: "write to", Path: dir, Err: err}
	}
	return nil
}

// Prepare makes a private folder of that format version, or checks the one that is there.
func Prepare(dir string, version int) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := CheckWritable(dir); err != nil {
		return err
	}
	err := CheckVersion(dir, version)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := WriteFile(filepath.Join(dir, VersionFile), fmt.Appendln(nil, version)); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(dir))
}

// WriteFile replaces a private file whole, so that a crash or a power cut leaves the old or the new.
func WriteFile(path string, content []byte) error {
	dir := filepath.Dir(path)
	if err := renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return SyncDir(dir)
}

// SyncDir makes the names in a folder survive a power cut.
func SyncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
