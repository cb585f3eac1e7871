package pipeline

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"sluice/internal/config"
	"sluice/internal/storage/state"
)

// files gives one load its configuration files, from the disk or from snapshots, and remembers what it gave.
type files struct {
	// pipeline, if set, stands in for the files that it has.
	pipeline *state.Snapshot
	// quotaFile, if set, returns a snapshot that stands in for a quota file, or nil.
	quotaFile func(path string) *state.Snapshot

	read state.Snapshot
	// versions are those of the files on disk, each from just before it was read.
	versions map[string]fileVersion
}

// fileVersion changes whenever a file is edited, renamed over, or reached through another link.
// It is zero for a file that is missing.
type fileVersion struct {
	inode         uint64
	size, changed int64
}

func versionOf(path string) fileVersion {
	info, err := os.Stat(path)
	if err != nil {
		return fileVersion{}
	}
	stat := info.Sys().(*syscall.Stat_t)
	return fileVersion{stat.Ino, stat.Size, stat.Ctim.Nano()}
}

func newFiles() *files {
	return &files{read: state.Snapshot{Files: map[string]string{}, Globs: map[string][]string{}}, versions: map[string]fileVersion{}}
}

// ReadText implements config.Files.
func (f *files) ReadText(path string) ([]byte, error) {
	snapshots := []*state.Snapshot{f.pipeline}
	if f.quotaFile != nil {
		snapshots = append(snapshots, f.quotaFile(path))
	}
	for _, snapshot := range snapshots {
		if snapshot == nil {
			continue
		}
		if text, ok := snapshot.Files[path]; ok {
			f.read.Files[path] = text
			return []byte(text), nil
		}
	}
	f.versions[path] = versionOf(path)
	text, err := config.ReadText(path)
	if err == nil {
		f.read.Files[path] = string(text)
	}
	return text, err
}

// Glob implements config.Files.
func (f *files) Glob(pattern string) (paths []string, err error) {
	if f.pipeline != nil {
		paths = f.pipeline.Globs[pattern]
	} else {
		paths, err = filepath.Glob(pattern)
	}
	f.read.Globs[pattern] = paths
	return paths, err
}

// withoutQuotaFiles returns what was read, less the files that p's throttles follow by themselves.
func (f *files) withoutQuotaFiles(p *Pipeline) *state.Snapshot {
	snapshot := &state.Snapshot{Files: maps.Clone(f.read.Files), Globs: f.read.Globs}
	for _, t := range p.throttles {
		path, _ := t.QuotaFile()
		delete(snapshot.Files, path)
	}
	return snapshot
}

func sameSnapshot(a, b *state.Snapshot) bool {
	return a != nil && b != nil && maps.Equal(a.Files, b.Files) && maps.EqualFunc(a.Globs, b.Globs, slices.Equal)
}

// asRead describes the files on disk as the load found them.
func (f *files) asRead() string { return fmt.Sprint(f.versions, f.read.Globs) }

// asNow describes the same files as they are. It equals asRead until one of them changes.
func (f *files) asNow() string {
	versions, globs := map[string]fileVersion{}, map[string][]string{}
	for path := range f.versions {
		versions[path] = versionOf(path)
	}
	for pattern := range f.read.Globs {
		globs[pattern], _ = filepath.Glob(pattern) // the load has reported a bad pattern
	}
	return fmt.Sprint(versions, globs)
}

// changedWithin reports whether a file that was read had changed less than span before.
func (f *files) changedWithin(span time.Duration) bool {
	for _, version := range f.versions {
		if age := time.Since(time.Unix(0, version.changed)); age >= 0 && age < span {
			return true
		}
	}
	return false
}
