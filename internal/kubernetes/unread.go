package kubernetes

import (
	"os"
	"syscall"

	"github.com/zeebo/xxh3"
)

// lineDigest recognises a line of a log file. The zero lineDigest stands for none.
type lineDigest struct {
	length int
	hash   uint64
}

func digestOf(line []byte) lineDigest { return lineDigest{len(line), xxh3.Hash(line)} }

// hasUnreadLines reports whether the log file goes on after the last line that has arrived. Then it is
// Fluent Bit that is silent, and not the container. Without inotify, tail reads one buffer of a burst
// and the rest up to 2.5 s later; a long Flush and a backlog delay lines too.
func (c *container) hasUnreadLines() bool {
	if c.lastDigest.length == 0 || c.file == c.tag {
		return false
	}
	file, err := os.OpenFile(c.file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	last := make([]byte, c.lastDigest.length)
	_, err = file.ReadAt(last, info.Size()-int64(len(last)+len("\n")))
	return err == nil && digestOf(last) != c.lastDigest
}
