package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// openLocked opens the file at path for appending, and has it to itself until it is closed.
// Other instances and agents may share the file, and a roll-back must not take their lines.
func openLocked(ctx context.Context, path string) (*os.File, fs.FileInfo, error) {
	for {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, nil, err
		}
		file, err := os.OpenFile(path, openFlags(path), 0o600)
		if err != nil {
			return nil, nil, err
		}
		info, err := lock(ctx, file, syscall.LOCK_EX)
		if err != nil {
			file.Close()
			return nil, nil, err
		}
		// One that was moved away meanwhile may have been replayed already.
		named, err := os.Stat(path)
		if err == nil && os.SameFile(info, named) {
			return file, info, nil
		}
		file.Close()
		if err != nil && !os.IsNotExist(err) {
			return nil, nil, err
		}
	}
}

func openFlags(path string) int {
	if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		// This fails while nobody reads the pipe. Opened for reading too, it would swallow the lines.
		return os.O_WRONLY | syscall.O_NONBLOCK
	}
	return os.O_RDWR | os.O_APPEND | os.O_CREATE
}

// lock waits for the file's lock by asking again and again, since a blocking call cannot be cancelled.
func lock(ctx context.Context, file *os.File, how int) (fs.FileInfo, error) {
	// Not File.Fd, after which a pipe has no deadlines.
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		_ = raw.Control(func(fd uintptr) { err = syscall.Flock(int(fd), how|syscall.LOCK_NB) }) // the file is open
		if err == nil {
			return file.Stat()
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, &fs.PathError{Op: "lock", Path: file.Name(), Err: err}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// WrittenSoFar reads a file that an output may be appending to: up to the end of any write that has
// begun, and no further, so that replaying a file into itself ends. A pipe is read to its end.
func WrittenSoFar(file *os.File) io.Reader {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return file
	}
	// Where locks do not work, no output can be writing.
	if settled, err := lock(context.Background(), file, syscall.LOCK_SH); err == nil {
		info = settled
		_, _ = lock(context.Background(), file, syscall.LOCK_UN)
	}
	if info.Size() == 0 { // as files in /proc claim to be
		return file
	}
	return io.LimitReader(file, info.Size())
}
