// Package state lays out state_dir: which folder belongs to which instance, and what is in it.
// docs/formats.md lists the files.
package state

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"sluice/internal/storage/disk"
	"sluice/internal/storage/queue"
)

// Version is the format of state_dir.
const Version = 1

const (
	namedPrefix   = "id-"
	unnamedPrefix = "section-"
	sectionFile   = "section.json"
	queuesFolder  = "queues"
)

// Root is a state_dir.
type Root string

// RootFor returns the folder for a state_dir setting and Fluent Bit's storage.path, either of which may
// be "". So is the result if both are.
func RootFor(stateDir, storagePath string) Root {
	dir := cmp.Or(stateDir, storagePath)
	if dir == "" {
		return ""
	}
	dir = Absolute(dir)
	// Fluent Bit takes what it finds in its storage for chunks, but for names with a dot in front.
	within, err := filepath.Rel(Absolute(storagePath), dir)
	if storagePath != "" && err == nil && (within == "." || !strings.Contains("/"+within, "/.")) {
		dir = filepath.Join(dir, ".sluice")
	}
	return Root(dir)
}

// Absolute returns a path that does not depend on the working directory, if that can be told.
func Absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// Prepare makes the folder, or checks that this release can use all that is in it.
func (r Root) Prepare() error {
	if err := disk.Prepare(string(r), Version); err != nil {
		return err
	}
	for _, f := range r.Folders() {
		// Such a folder is opened only after the last moment at which a start can be stopped.
		if f.Unnamed() {
			for _, path := range append(f.Queues(), string(f)) {
				if err := disk.CheckWritable(path); err != nil {
					return err
				}
			}
		}
		for _, path := range f.Queues() {
			if err := disk.CheckVersion(path, queue.Version); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// Named returns the folder of the instance with that Id.
func (r Root) Named(id string) Folder {
	return Folder(filepath.Join(string(r), namedPrefix+FileName(id)))
}

// NewUnnamed returns an unused folder for a section without an Id.
func (r Root) NewUnnamed() Folder {
	return Folder(filepath.Join(string(r), unnamedPrefix+strings.ToLower(rand.Text()[:10])))
}

// LockUnnamed reserves the folders of all sections without an Id, since it is known only later whose each is.
func (r Root) LockUnnamed() (*os.File, error) {
	lock, err := disk.Lock(filepath.Join(string(r), "sections.lock"))
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("%w; give each agent its own state_dir, or each section an Id", err)
	}
	return lock, err
}

// Folders returns the folders of all instances, running or not.
func (r Root) Folders() (folders []Folder) {
	for _, name := range subfolders(string(r)) {
		if strings.HasPrefix(name, namedPrefix) || strings.HasPrefix(name, unnamedPrefix) {
			folders = append(folders, Folder(filepath.Join(string(r), name)))
		}
	}
	return folders
}

// subfolders passes over errors, which whoever goes on to use the folder meets and reports.
func subfolders(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

// FileName turns a name from the configuration into one for a file, which no other name has.
func FileName(name string) string {
	const longest = 120
	escaped := url.QueryEscape(name)
	if rest, hidden := strings.CutPrefix(escaped, "."); hidden {
		escaped = "%2E" + rest
	}
	if len(escaped) > longest {
		return fmt.Sprintf("%s-%016x", escaped[:longest], xxh3.HashString(name))
	}
	return escaped
}

// Folder is the state of one instance.
type Folder string

// Path returns the path of a file in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Unnamed reports whether the folder is that of a section without an Id.
func (f Folder) Unnamed() bool { return strings.HasPrefix(filepath.Base(string(f)), unnamedPrefix) }

// Lock makes the folder if need be, and reserves it until the file is closed.
func (f Folder) Lock() (*os.File, error) {
	if err := os.MkdirAll(f.Path(queuesFolder), 0o700); err != nil {
		return nil, err
	}
	lock, err := disk.Lock(f.Path("lock"))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(disk.SyncDir(string(f)), disk.SyncDir(filepath.Dir(string(f)))); err != nil {
		lock.Close()
		return nil, err
	}
	return lock, nil
}

// Journal returns the path of the instance's journal.
func (f Folder) Journal() string { return f.Path("journal") }

// Socket returns the path at which the instance answers sluice top and sluice tap.
func (f Folder) Socket() string { return f.Path("inspect.sock") }

// Quotas returns the path of a throttle's counts.
func (f Folder) Quotas(throttle string) string { return f.Path("quotas-" + FileName(throttle)) }

// Queue returns the folder of an output's queue.
func (f Folder) Queue(output string) string {
	return filepath.Join(f.Path(queuesFolder), FileName(output))
}

// Queues returns the folders of the queues that are stored.
func (f Folder) Queues() (paths []string) {
	for _, name := range subfolders(f.Path(queuesFolder)) {
		paths = append(paths, filepath.Join(f.Path(queuesFolder), name))
	}
	return paths
}

// HasBacklog reports whether the folder may hold records: in a queue, or as container lines that wait for their end.
func (f Folder) HasBacklog() bool {
	if pieces, err := os.Stat(f.Path("kubernetes/pieces")); err == nil && pieces.Size() > 0 {
		return true
	}
	return slices.ContainsFunc(f.Queues(), func(path string) bool { return !queue.IsSpent(path) })
}

// Section returns the description of the section that an unnamed folder belongs to. If that cannot be
// read, it is one that fits no section.
func (f Folder) Section() Section {
	var section Section
	text, err := os.ReadFile(f.Path(sectionFile))
	if err != nil || json.Unmarshal(text, &section) != nil {
		return Section{Orphaned: true}
	}
	return section
}

// SetSection stores the description, if it has changed.
func (f Folder) SetSection(section Section) error {
	if f.Section() == section {
		return nil
	}
	text, err := json.Marshal(section)
	if err != nil {
		return err
	}
	return disk.WriteFile(f.Path(sectionFile), append(text, '\n'))
}

// HostChunks says whether Fluent Bit's storage holds chunks, which it keeps in a folder for each input.
func HostChunks(storagePath string) Returning {
	for _, stream := range append(subfolders(storagePath), "") {
		if strings.HasPrefix(stream, ".") {
			continue
		}
		entries, err := os.ReadDir(filepath.Join(storagePath, stream))
		if err != nil || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasSuffix(e.Name(), ".flb") }) {
			return SomeStored
		}
	}
	return NoneStored
}
