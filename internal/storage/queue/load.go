package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Load reads the index of what earlier runs left, and returns the number of records in it. Frames can
// be appended meanwhile. After an error, nothing has changed and Load may be called again.
func (q *Queue) Load(ctx context.Context) (records int, err error) {
	var found scan
	if q.OnDisk() {
		if err := found.read(ctx, q.log.unloaded); err != nil {
			return 0, err
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range found.entries {
		aborted := !e.rewritten && q.options.Aborted != nil && q.options.Aborted(e.position.chunk)
		if aborted || found.replaced[e.segment.location(e.offset)] {
			e.segment.ack(e.offset)
			continue
		}
		e.segment.frames++
		e.segment.bytes += e.length
		records += e.Records
		q.add(e)
		q.putLast(e)
	}
	for _, p := range q.partitions {
		slices.SortStableFunc(p.entries, byPosition)
	}
	for _, d := range found.damage {
		cause := fmt.Errorf("%w: no frame starts at byte %d of %s", ErrDamaged, d.offset, d.segment.path(framesSuffix))
		q.options.OnDamage(d.segment.keepAside(d.offset, d.length, cause), 0)
		d.segment.ack(d.offset)
	}
	q.loaded = true
	if q.OnDisk() {
		// Oldest first, so that a replaced frame is acked before the frame that says so can go.
		for _, s := range q.log.unloaded {
			q.log.segments[s] = struct{}{}
			if err := q.log.trim(s); err != nil {
				q.options.OnError(err)
			}
		}
		q.log.unloaded, q.log.unloadedBytes = nil, 0
	}
	return records, nil
}

// IsSpent reports whether a queue's folder is known to hold nothing worth keeping. It changes nothing,
// and needs no lock.
func IsSpent(dir string) bool {
	if _, err := os.Stat(filepath.Join(dir, DamagedFolder)); err == nil {
		return false
	}
	segments, err := listSegments(dir)
	if err != nil {
		return false
	}
	for _, s := range segments {
		var found scan
		if err := found.read(context.Background(), []*segment{s}); err != nil || len(found.entries)+len(found.damage) > 0 {
			return false
		}
	}
	return true
}

// scan is what the segments of earlier runs hold.
type scan struct {
	entries  []*Entry
	replaced map[location]bool
	damage   []damage
}

// damage is a run of bytes that is no frame.
type damage struct {
	segment        *segment
	offset, length int64
}

func (found *scan) read(ctx context.Context, segments []*segment) error {
	found.replaced = map[location]bool{}
	for _, s := range segments {
		if err := errors.Join(ctx.Err(), found.readSegment(s)); err != nil {
			return err
		}
	}
	return nil
}

// readSegment reads only the frames' headers. Their data is checked when it is sent.
func (found *scan) readSegment(s *segment) error {
	file, err := os.Open(s.path(framesSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	acked, err := s.readAcks()
	if err != nil {
		return err
	}
	for offset := int64(0); offset+headerSize <= s.size; {
		e, replaces, err := readHead(file, s, offset)
		if errors.Is(err, ErrDamaged) {
			var next int64
			var blank bool
			next, blank, err = findFrame(file, s, offset)
			// A power cut can leave zeros where the last write was to go.
			if torn := blank && next == s.size; !torn && !acked[offset] {
				found.damage = append(found.damage, damage{s, offset, next - offset})
			}
			if err == nil {
				offset = next
				continue
			}
		}
		if errors.Is(err, io.EOF) { // a torn end
			return nil
		}
		if err != nil {
			return err
		}
		for _, l := range replaces {
			found.replaced[l] = true
		}
		if !acked[offset] {
			found.entries = append(found.entries, e)
		}
		offset += e.length
	}
	return nil
}

// readHead returns the entry of the frame at offset. The error is io.EOF if the frame is cut short.
func readHead(file *os.File, s *segment, offset int64) (*Entry, []location, error) {
	var fixed [headerSize]byte
	if _, err := file.ReadAt(fixed[:], offset); err != nil {
		return nil, nil, err
	}
	h, ok := parseHeader(fixed[:], s.location(offset))
	if !ok || h.Records == 0 {
		return nil, nil, ErrDamaged
	}
	if offset+h.frameLength() > s.size {
		return nil, nil, io.EOF
	}
	names := make([]byte, h.namesLength())
	if _, err := file.ReadAt(names, offset+headerSize); err != nil {
		return nil, nil, err
	}
	partition, replaces, ok := parseNames(names, &h)
	if !ok {
		return nil, nil, ErrDamaged
	}
	return &Entry{
		Partition: partition, Records: int(h.Records), Size: int(h.Size),
		position: position{h.Chunk, h.Part}, queuedAt: h.QueuedAt, rewritten: h.Rewritten,
		segment: s, offset: offset, length: h.frameLength(),
	}, replaces, nil
}

// findFrame returns the offset of the first header after the damage at offset, or else the segment's
// size. blank says that there were only zeros on the way.
func findFrame(file *os.File, s *segment, offset int64) (next int64, blank bool, err error) {
	const step = 64 << 10
	window := make([]byte, step+headerSize)
	blank = true
	for start := offset; start < s.size; start += step {
		length, err := file.ReadAt(window, start)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, false, err
		}
		for i := range min(length, step) {
			at := start + int64(i)
			if _, ok := parseHeader(window[i:length], s.location(at)); ok && at > offset {
				return at, false, nil
			}
		}
		blank = blank && len(bytes.Trim(window[:length], "\x00")) == 0
	}
	return s.size, blank, nil
}
