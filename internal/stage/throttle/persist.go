package throttle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"
)

const (
	// saveDelay is how long a change waits to be saved, so that one write takes many.
	saveDelay = 50 * time.Millisecond
	// rewriteSlack is how much the file may exceed twice the size of its counts before it is written anew.
	rewriteSlack = 1 << 20
)

// countsFile keeps a state's counts on disk. Changed groups are appended, so a save costs in step
// with the changes. Once that has doubled the file, a new one replaces it atomically.
type countsFile struct {
	path    string
	changed chan struct{} // has a value when there may be something to save

	// The state's mutex guards these.
	unsaved []groupKey
	rewrite bool // appending will not do: the file or the list of unsaved groups is incomplete

	writing sync.Mutex // held for a whole save, and taken before the state's mutex
	size    int
}

// Persist loads the counts in the file at path, and saves them there from then on: soon after each
// change while the throttle is started, and at Close. Call it before Start and Judge, and after any
// Inherit, whose counts then take the place of the file's. A damaged file is logged and set aside.
func (t *Throttle) Persist(path string) error {
	s := t.state
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil && s.file.path == path {
		return nil
	}
	if !t.inherited {
		if err := t.loadCounts(path); err != nil {
			return fmt.Errorf("cannot load quota counts from %s: %w", path, err)
		}
	}
	s.file = &countsFile{path: path, changed: make(chan struct{}, 1), rewrite: true}
	for e := s.counts.groups.oldest; e != nil; e = e.newer {
		e.value.unsaved = false
	}
	if t.inherited && s.counts.groups.count > 0 {
		s.file.noteChange(s.counts.groups.newest.key, &s.counts.groups.newest.value)
	}
	return nil
}

func (t *Throttle) loadCounts(path string) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	err = t.state.decode(data)
	if !errors.Is(err, errDamaged) {
		return err
	}
	aside := path + ".damaged"
	t.scope.Log.Warn("the saved quota counts are damaged; those before the damage are used", "error", err, "kept_as", aside)
	// A copy, so that the sound part is still there if the process ends before its next save.
	return replaceFile(aside, data)
}

// noteChange puts a group on the list of those to save. The caller holds the state's mutex.
func (f *countsFile) noteChange(key groupKey, g *group) {
	g.unsaved = true
	if len(f.unsaved) == maxGroups {
		f.rewrite = true
		return
	}
	f.unsaved = append(f.unsaved, key)
	if len(f.unsaved) == 1 {
		select {
		case f.changed <- struct{}{}:
		default:
		}
	}
}

// saveChanges saves the counts after each change, until the throttle is closed.
func (t *Throttle) saveChanges(f *countsFile) {
	for {
		select {
		case <-t.stop:
			return
		case <-f.changed:
		}
		select {
		case <-t.stop:
			return
		case <-time.After(saveDelay):
		}
		_ = t.scope.Guard(t.save) // Guard has logged a panic
	}
}

// save writes what has changed, if anything has. It logs a failure, and the next save makes up for it.
func (t *Throttle) save() error {
	s := t.state
	s.mu.Lock()
	f := s.file
	s.mu.Unlock()
	if f == nil {
		return nil
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	data, whole := s.takeChanges(f)
	if data == nil {
		return nil
	}
	err := f.write(data, whole)
	if err != nil {
		s.mu.Lock()
		f.rewrite = true
		f.unsaved = append(f.unsaved, groupKey{}) // not empty, so the next tick tries again
		s.mu.Unlock()
		t.saveFailures.Fail(err, "path", f.path)
		return err
	}
	t.saveFailures.Recover("quota counts are saved again")
	return nil
}

// takeChanges returns what to append to the file, or its whole content, or nil if nothing has changed.
func (s *state) takeChanges(f *countsFile) (data []byte, whole bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(f.unsaved) == 0 {
		return nil, false
	}
	groups := &s.counts.groups
	whole = f.rewrite || f.size > 2*groups.count*savedGroupSize+rewriteSlack
	var entries []*entry[group]
	if whole {
		data = appendHeader(nil, s.seed)
		for e := groups.oldest; e != nil; e = e.newer {
			entries = append(entries, e)
		}
	} else {
		for _, key := range f.unsaved {
			if e := groups.find(key); e != nil {
				entries = append(entries, e)
			}
		}
	}
	for _, e := range entries {
		e.value.unsaved = false
	}
	f.unsaved = nil
	f.rewrite = false
	return appendFrame(data, s.counts.downtime.judgedUpTo(), entries), whole
}

func (f *countsFile) write(data []byte, whole bool) error {
	if whole {
		f.size = len(data)
		return replaceFile(f.path, data)
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	f.size += len(data)
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// replaceFile replaces a file atomically. The temporary file has a fixed name, so kills leave at most one behind.
func replaceFile(path string, data []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
