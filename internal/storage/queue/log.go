package queue

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"sluice/internal/storage/disk"
)

// log is a queue's folder. The queue's lock guards it.
type log struct {
	dir      string
	sync     bool
	lock     *os.File
	diskSize int64

	segments   map[*segment]struct{}
	bytes      int64 // of all segments
	lastNumber uint64
	// unloaded are the segments of earlier runs, oldest first, until Load has read them.
	unloaded      []*segment
	unloadedBytes int64

	// active is the segment that frames are appended to. It is never one of an earlier run, whose
	// end may be torn.
	active    *segment
	file      *os.File
	lastWrite time.Time
	lastError error
}

func openLog(dir string, sync bool) (*log, error) {
	if err := disk.Prepare(dir, Version); err != nil {
		return nil, err
	}
	lock, err := disk.Lock(filepath.Join(dir, "lock"))
	if err != nil {
		return nil, err
	}
	l := &log{dir: dir, sync: sync, lock: lock, segments: map[*segment]struct{}{}}
	l.diskSize, _ = disk.Space(dir)
	l.unloaded, err = listSegments(dir)
	if err != nil {
		lock.Close()
		return nil, err
	}
	for _, s := range l.unloaded {
		l.unloadedBytes += s.size
		l.lastNumber = s.number
	}
	l.bytes = l.unloadedBytes
	return l, nil
}

// listSegments returns a folder's segments, oldest first. One that a crash left only the acks of has size 0.
func listSegments(dir string) ([]*segment, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var segments []*segment
	for _, file := range files {
		suffix := filepath.Ext(file.Name())
		number, err := strconv.ParseUint(strings.TrimSuffix(file.Name(), suffix), 16, 64)
		if err != nil || suffix != framesSuffix && suffix != acksSuffix {
			continue
		}
		if len(segments) == 0 || segments[len(segments)-1].number != number {
			segments = append(segments, &segment{dir: dir, number: number})
		}
		if suffix == framesSuffix {
			info, err := file.Info()
			if err != nil {
				return nil, err
			}
			segments[len(segments)-1].size = info.Size()
		}
	}
	return segments, nil
}

// StoredBytes returns the size of the frames in a queue's folder, without opening the queue.
func StoredBytes(dir string) (total int64) {
	segments, _ := listSegments(dir) // a folder that is gone holds nothing
	for _, s := range segments {
		total += s.size
	}
	return total
}

// append writes entries' frames in one piece, or leaves the log as it was. The last frame names the
// frames that they replace, so those count as replaced only if all the new ones are there.
func (l *log) append(entries []*Entry, replaces []location, segmentSize int64) error {
	if l.active != nil && l.active.size >= segmentSize {
		l.seal()
	}
	if l.active == nil {
		if err := l.startSegment(); err != nil {
			return err
		}
	}
	s := l.active
	size := len(replaces) * locationSize
	for _, e := range entries {
		size += headerSize + len(e.Partition) + len(e.packed)
	}
	data := GetBuffer(size)
	defer PutBuffer(data)
	for i, e := range entries {
		e.offset = s.size + int64(len(data))
		var named []location
		if i == len(entries)-1 {
			named = replaces
		}
		data = append(appendHead(data, e, s.location(e.offset), named), e.packed...)
		e.length = s.size + int64(len(data)) - e.offset
	}
	_, err := l.file.Write(data)
	if err == nil && l.sync {
		err = l.file.Sync()
	}
	if err != nil {
		err = errors.Join(err, l.file.Truncate(s.size))
		l.seal()
		return err
	}
	for _, e := range entries {
		e.segment = s
	}
	s.frames += len(entries)
	s.bytes += int64(len(data))
	s.size += int64(len(data))
	l.bytes += int64(len(data))
	l.lastWrite = time.Now()
	return nil
}

func (l *log) startSegment() error {
	// A number is never used again, so no ack or replacement can name a later frame by mistake.
	l.lastNumber = max(l.lastNumber+1, uint64(time.Now().UnixNano()))
	s := &segment{dir: l.dir, number: l.lastNumber}
	file, err := os.OpenFile(s.path(framesSuffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	l.active, l.file = s, file
	l.segments[s] = struct{}{}
	if l.sync {
		if err := disk.SyncDir(l.dir); err != nil {
			l.seal()
			return err
		}
	}
	return nil
}

// seal ends the appends to the active segment.
func (l *log) seal() {
	s := l.active
	l.file.Close()
	l.active, l.file = nil, nil
	_ = l.trim(s) // Tidy tries again, and reports
}

// remove takes the frames of entries off the disk.
func (l *log) remove(entries []*Entry) error {
	touched := map[*segment]struct{}{}
	for _, e := range entries {
		if s := e.segment; s != nil {
			s.ack(e.offset)
			s.frames--
			s.bytes -= e.length
			touched[s] = struct{}{}
		}
	}
	var err error
	for s := range touched {
		err = errors.Join(err, l.trim(s))
	}
	return err
}

// trim deletes a segment that is done with, or else stores its acks.
func (l *log) trim(s *segment) error {
	if s.frames > 0 || s == l.active {
		return s.writeAcks(l.sync)
	}
	if err := s.delete(); err != nil {
		return err
	}
	delete(l.segments, s)
	l.bytes -= s.size
	return nil
}

func (l *log) trimAll() error {
	var first error
	for s := range l.segments {
		if err := l.trim(s); first == nil {
			first = err
		}
	}
	return first
}

func (l *log) close() {
	if l.active != nil {
		l.seal()
	}
	_ = l.trimAll() // at worst, frames are repeated
	l.lock.Close()
}

// save writes the unsaved entries. Unless it may use the reserve, it leaves that part of the disk free.
func (q *Queue) save(useReserve bool) {
	if len(q.unsaved) > 0 {
		q.log.lastError = q.writeUnsaved(useReserve)
		for _, e := range q.unsaved {
			if e.segment == nil {
				e.shrink()
			} else {
				PutBuffer(e.packed)
				e.packed = nil
			}
			q.recharge(e)
		}
		if q.log.lastError != nil {
			q.options.OnError(q.log.lastError)
			return
		}
		clear(q.unsaved)
		q.unsaved = q.unsaved[:0]
	}
	q.erase(nil)
}

func (q *Queue) writeUnsaved(useReserve bool) error {
	// Full stops appends a margin before the reserve, so a chunk that was admitted is not turned away here.
	if !useReserve && (q.options.Urgent == nil || !q.options.Urgent()) {
		if err := disk.CheckRoom(q.options.Dir, 0); err != nil {
			return err
		}
	}
	var replaces []location
	for _, e := range q.superseded {
		if e.segment != nil {
			replaces = append(replaces, e.segment.location(e.offset))
		}
	}
	return q.log.append(q.unsaved, replaces, q.segmentSize())
}

// erase takes forgotten entries off the disk, and the superseded ones too once that is safe.
func (q *Queue) erase(entries []*Entry) {
	if len(q.unsaved) == 0 && len(q.superseded) > 0 {
		entries = append(q.superseded, entries...)
		q.superseded = nil
	}
	if q.OnDisk() && len(entries) > 0 {
		if err := q.log.remove(entries); err != nil {
			q.options.OnError(err)
		}
	}
}
