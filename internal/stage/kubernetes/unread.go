package kubernetes

import (
	"os"
	"strings"
	"syscall"

	"github.com/zeebo/xxh3"
)

// lineDigest recognises a line of a log file. The zero lineDigest stands for none.
type lineDigest struct {
	length int
	hash   uint64
}

func digestOf(line []byte) lineDigest { return lineDigest{len(line), xxh3.Hash(line)} }

// path returns the container's file. From a tag, it undoes what tail does for Tag kube.*, which gives
// the right path for /var/log/containers and any other whose folders have no dots.
func (c *container) path() string {
	if strings.Contains(c.file, "/") {
		return c.file
	}
	_, dotted, _ := strings.Cut(c.file, ".")
	folders, name, _ := strings.Cut(dotted, "containers.")
	return "/" + strings.ReplaceAll(folders, ".", "/") + "containers/" + name
}

// hasUnreadLines reports whether the log file goes on after the last line that has arrived. Then it is
// Fluent Bit that is silent, and not the container. Without inotify, tail reads one buffer of a burst
// and the rest up to 2.5 s later; a long Flush and a backlog delay lines too.
func (c *container) hasUnreadLines() bool {
	if c.lastDigest.length == 0 {
		return false
	}
	file, err := os.OpenFile(c.path(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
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
