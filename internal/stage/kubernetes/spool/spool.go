// Package spool stores the pieces of lines that wait for their end, so that a crash loses none.
//
// Every change is made on behalf of a chunk, and counts only if that chunk is then queued. After a crash,
// Fluent Bit brings back the chunks that were not, and so their changes are undone.
package spool

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"sluice/internal/storage/disk"
)

// slack is how much of a file may be erased frames, beyond as much as its entries take.
const slack = 1 << 20

// ID names an entry.
type ID uint64

// Entry is what one call of Add stored.
type Entry struct {
	ID   ID
	Data []byte
}

// Spool is one file of entries. It is for one goroutine at a time.
type Spool struct {
	path string
	file *os.File
	sync bool

	size      int64  // of the file
	unwritten []byte // frames that Write will append
	lastID    ID

	entries   map[ID]extent
	liveBytes int64
	// removals holds, by chunk, the entries that are erased once that chunk is queued.
	removals map[uint64][]ID
}

// extent is where a frame is in the file.
type extent struct{ offset, size int64 }

// Found is what Open found in the file.
type Found struct {
	// Entries are in the order in which they were added.
	Entries []Entry
	// Damaged counts the entries that could not be read.
	Damaged int
}

// Open opens or makes the file, and undoes the changes of aborted chunks. With sync, what Write has
// stored survives a power cut. It needs no free space.
func Open(path string, sync bool, aborted func(chunk uint64) bool) (*Spool, Found, error) {
	_ = os.Remove(path + ".new") // left by a crash during compact
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, Found{}, err
	}
	s := &Spool{path: path, file: file, sync: sync, entries: map[ID]extent{}, removals: map[uint64][]ID{}}
	found, err := s.recover(aborted)
	if err != nil {
		file.Close()
		return nil, Found{}, fmt.Errorf("%s: %w", path, err)
	}
	return s, found, nil
}

func (s *Spool) recover(aborted func(chunk uint64) bool) (Found, error) {
	content, err := io.ReadAll(s.file)
	if err != nil {
		return Found{}, err
	}
	frames, end, err := readFrames(content)
	if err != nil {
		return Found{}, err
	}
	removed := map[ID]bool{}
	for _, f := range frames {
		s.lastID = max(s.lastID, f.id)
		if f.kind == removal && !aborted(f.chunk) {
			removed[f.id] = true
		}
	}
	var found Found
	var needless []extent
	for _, f := range frames {
		switch {
		case f.kind == damaged:
			found.Damaged++
			needless = append(needless, f.extent)
		case aborted(f.chunk) || f.kind == addition && removed[f.id]:
			needless = append(needless, f.extent)
		case f.kind == addition:
			found.Entries = append(found.Entries, Entry{f.id, bytes.Clone(f.data)})
			s.entries[f.id] = f.extent
			s.liveBytes += f.size
		}
	}
	if len(s.entries) == 0 {
		end, needless = 0, nil
	}
	s.size = end
	return found, errors.Join(s.overwrite(needless), s.file.Truncate(end), s.syncFile(s.file), s.syncFolder())
}

// Add stores data for a chunk, at the next Write.
func (s *Spool) Add(chunk uint64, data []byte) ID {
	s.lastID++
	at := s.appendFrame(frame{kind: addition, chunk: chunk, id: s.lastID, data: data})
	s.entries[s.lastID] = at
	s.liveBytes += at.size
	return s.lastID
}

// Remove notes, at the next Write, that a chunk's records hold what was in an entry.
func (s *Spool) Remove(chunk uint64, id ID) {
	if _, stored := s.entries[id]; stored {
		s.appendFrame(frame{kind: removal, chunk: chunk, id: id})
		s.removals[chunk] = append(s.removals[chunk], id)
	}
}

func (s *Spool) appendFrame(f frame) extent {
	if s.size == 0 && len(s.unwritten) == 0 {
		s.unwritten = append(s.unwritten, fileHeader...)
	}
	start := len(s.unwritten)
	s.unwritten = f.append(s.unwritten)
	return extent{s.size + int64(start), int64(len(s.unwritten) - start)}
}

// Write appends the changes since the last call, in one piece. After an error the entries added since
// then do not exist, and those that were removed are still erased by Erase.
func (s *Spool) Write() error {
	frames := s.unwritten
	if len(frames) == 0 {
		return nil
	}
	s.unwritten = frames[:0]
	if cap(frames) > slack {
		s.unwritten = nil
	}
	_, err := s.file.WriteAt(frames, s.size)
	if err == nil {
		err = s.syncFile(s.file)
	}
	if err == nil {
		s.size += int64(len(frames))
		return nil
	}
	for id, at := range s.entries {
		if at.offset >= s.size {
			s.drop(id)
		}
	}
	return errors.Join(err, s.file.Truncate(s.size))
}

// Erase overwrites the entries that a chunk removed. Call it when the chunk is safely queued.
func (s *Spool) Erase(chunk uint64) error {
	ids := s.removals[chunk]
	if len(ids) == 0 {
		return nil
	}
	delete(s.removals, chunk)
	extents := make([]extent, len(ids))
	for i, id := range ids {
		extents[i] = s.entries[id]
		s.drop(id)
	}
	if len(s.entries) == 0 && s.file.Truncate(0) == nil {
		s.size = 0
		return nil
	}
	if err := s.overwrite(extents); err != nil {
		return err
	}
	if s.size > 2*s.liveBytes+slack {
		return s.compact()
	}
	return nil
}

func (s *Spool) drop(id ID) {
	s.liveBytes -= s.entries[id].size
	delete(s.entries, id)
}

// overwrite erases frames, with one write for those that lie side by side.
func (s *Spool) overwrite(extents []extent) error {
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.offset, b.offset) })
	var run []byte
	for i, at := range extents {
		run = appendErased(run, at.size)
		end := at.offset + at.size
		if i+1 < len(extents) && extents[i+1].offset == end {
			continue
		}
		if _, err := s.file.WriteAt(run, end-int64(len(run))); err != nil {
			return err
		}
		run = run[:0]
	}
	return nil
}

// compact replaces the file with one that has no erased frames.
func (s *Spool) compact() error {
	file, err := os.OpenFile(s.path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	entries, size, err := s.copyTo(file)
	if err == nil {
		err = os.Rename(file.Name(), s.path)
	}
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	s.file.Close()
	s.file, s.entries, s.size = file, entries, size
	return s.syncFolder()
}

func (s *Spool) copyTo(file *os.File) (entries map[ID]extent, size int64, err error) {
	content := bufio.NewWriter(file) // it keeps its first error for Flush
	_, _ = content.WriteString(fileHeader)
	entries, size = map[ID]extent{}, int64(len(fileHeader))
	for _, id := range slices.Sorted(maps.Keys(s.entries)) {
		at := s.entries[id]
		if _, err := io.CopyN(content, io.NewSectionReader(s.file, at.offset, at.size), at.size); err != nil {
			return nil, 0, err
		}
		entries[id] = extent{size, at.size}
		size += at.size
	}
	for chunk, ids := range s.removals {
		for _, id := range ids {
			written, _ := content.Write(frame{kind: removal, chunk: chunk, id: id}.append(nil))
			size += int64(written)
		}
	}
	return entries, size, errors.Join(content.Flush(), s.syncFile(file))
}

func (s *Spool) syncFile(file *os.File) error {
	if !s.sync {
		return nil
	}
	return file.Sync()
}

func (s *Spool) syncFolder() error {
	if !s.sync {
		return nil
	}
	return disk.SyncDir(filepath.Dir(s.path))
}

// Close closes the file, and leaves its entries for the next Open.
func (s *Spool) Close() { s.file.Close() }
