// Package frame turns events into the frames that a queue keeps, and back.
package frame

import (
	"fmt"

	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/storage/queue"
)

// In a frame, an event is a byte of these flags, its id, its tag and its namespace if they are new, and a stored record.
// The flags are a stored format.
const (
	newTag = 1 << iota
	reemittedTag
	newNamespace
)

const eventHeadSize = 1 + len(output.Event{}.ID)

// writer lays out the events of one partition, in frames of about queue.FrameSize.
type writer struct {
	frame     queue.Frame
	tag       string
	namespace string
	records   record.StoredWriter
}

// add appends an event. If that takes a new frame, the finished one is appended to frames.
func (w *writer) add(frames []queue.Frame, event *output.Event) []queue.Frame {
	size := eventHeadSize + event.Record.StoredSize()
	if w.frame.Size+size > queue.FrameSize {
		frames = w.finish(frames)
	}
	const tagsAndSource = 512
	w.reserve(size + tagsAndSource)
	var flags byte
	if w.frame.Records == 0 || event.Tag.Text != w.tag {
		flags |= newTag
	}
	if w.frame.Records == 0 || event.Namespace != w.namespace {
		flags |= newNamespace
	}
	if event.Tag.Reemitted {
		flags |= reemittedTag
	}
	data := append(append(w.frame.Data, flags), event.ID[:]...)
	if flags&newTag != 0 {
		data = record.AppendSized(data, event.Tag.Text)
		w.frame.Size += len(event.Tag.Text)
		w.tag = event.Tag.Text
	}
	if flags&newNamespace != 0 {
		data = record.AppendSized(data, event.Namespace)
		w.frame.Size += len(event.Namespace)
		w.namespace = event.Namespace
	}
	w.frame.Data = w.records.Append(data, event.Record)
	w.frame.Records++
	w.frame.Size += size
	return frames
}

// reserve moves the data to a larger buffer of the pool if it lacks that much room. How much the records
// will share is not known beforehand, and a buffer counts against hold_limit with all its room.
func (w *writer) reserve(room int) {
	if old := w.frame.Data; cap(old)-len(old) < room {
		w.frame.Data = append(queue.GetBuffer(len(old)+room), old...)
		queue.PutBuffer(old)
	}
}

// finish appends the frame that has begun, if any, to frames.
func (w *writer) finish(frames []queue.Frame) []queue.Frame {
	if w.frame.Records == 0 {
		return frames
	}
	w.frame.Size = max(w.frame.Size, len(w.frame.Data))
	frames = append(frames, w.frame)
	w.frame, w.records = queue.Frame{Partition: w.frame.Partition}, record.StoredWriter{}
	return frames
}

// Encode returns the frames of events, divided as the output's partitions are.
func Encode(events []output.Event, to output.Output) []queue.Frame {
	if len(events) == 0 {
		return nil
	}
	names := make([]string, len(events))
	if partitioner, ok := to.(output.Partitioner); ok {
		partitioner.Partition(events, names)
	}
	return EncodePartitions(events, names)
}

// EncodePartitions returns frames in which events[i] is in the partition names[i].
func EncodePartitions(events []output.Event, names []string) (frames []queue.Frame) {
	var writers []writer
	numbers := map[string]int{}
	number := 0
	for i, name := range names {
		if i == 0 || name != names[i-1] {
			var known bool
			number, known = numbers[name]
			if !known {
				number, numbers[name] = len(writers), len(writers)
				writers = append(writers, writer{frame: queue.Frame{Partition: name}})
			}
		}
		frames = writers[number].add(frames, &events[i])
	}
	for i := range writers {
		frames = writers[i].finish(frames)
	}
	return frames
}

// Reader turns frames back into events, which point into the frames' data and the batch.
type Reader struct {
	batch  record.Batch
	Events []output.Event
	tags   map[string]string // so that each distinct tag and namespace is allocated once
}

// Read appends the events of a frame that should have that many records. After an error it has appended none.
func (r *Reader) Read(data []byte, records int) error {
	before := len(r.Events)
	err := r.readEvents(data)
	if found := len(r.Events) - before; err == nil && found != records {
		err = fmt.Errorf("a frame of %d records holds %d", records, found)
	}
	if err != nil {
		r.Events = r.Events[:before]
		return fmt.Errorf("%w: %w", queue.ErrDamaged, err)
	}
	return nil
}

func (r *Reader) readEvents(data []byte) error {
	records := record.StoredReader{Batch: &r.batch, Data: data}
	var tag, namespace string
	for len(data) > 0 {
		if len(data) < eventHeadSize {
			return record.ErrNotStored
		}
		flags, id, rest := data[0], [12]byte(data[1:]), data[eventHeadSize:]
		if flags&newTag != 0 {
			text, after, ok := record.CutSized(rest)
			if !ok {
				return record.ErrNotStored
			}
			tag, rest = r.intern(text), after
		}
		if flags&newNamespace != 0 {
			text, after, ok := record.CutSized(rest)
			if !ok {
				return record.ErrNotStored
			}
			namespace, rest = r.intern(text), after
		}
		stored, rest, err := records.Read(rest)
		if err != nil {
			return err
		}
		r.Events = append(r.Events, output.Event{
			Record: stored.View(), Tag: record.Tag{Text: tag, Reemitted: flags&reemittedTag != 0}, Namespace: namespace, ID: id,
		})
		data = rest
	}
	return nil
}

func (r *Reader) intern(tag []byte) string {
	if r.tags == nil {
		r.tags = map[string]string{}
	}
	known, ok := r.tags[string(tag)]
	if !ok {
		known = string(tag)
		r.tags[known] = known
	}
	return known
}

// Reset ends the life of the events.
func (r *Reader) Reset() {
	clear(r.Events)
	r.Events = r.Events[:0]
	clear(r.tags)
	r.batch.Reset()
}
