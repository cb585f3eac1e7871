// Package frame turns events into the frames that a queue keeps, and back.
package frame

import (
	"fmt"
	"slices"
	"unsafe"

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
	frame     queue.Frame // its Data is the writer's own, and is used again for the next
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
	const tagsAndSource = 512
	data := slices.Grow(w.frame.Data, size+tagsAndSource) // so that a large record is not copied again as it grows
	data = append(append(data, flags), event.ID[:]...)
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

// finish appends the frame that has begun, if any, to frames.
func (w *writer) finish(frames []queue.Frame) []queue.Frame {
	if w.frame.Records == 0 {
		return frames
	}
	w.frame.Size = max(w.frame.Size, len(w.frame.Data))
	finished := w.frame
	w.frame = queue.Frame{Partition: finished.Partition}
	// How much the records share is known only now, and a buffer counts against hold_limit with all its room.
	// Only one for a single very large record has the right size already.
	if own := finished.Data; len(own) <= 2*queue.FrameSize {
		finished.Data, w.frame.Data = append(queue.GetBuffer(len(own)), own...), own[:0]
	}
	w.records.Reset()
	return append(frames, finished)
}

// encoder is the memory for making one chunk's frames.
type encoder struct {
	names   []string
	writers []writer
	numbers map[string]int // of the writers, by partition
}

// idleEncoders is not a sync.Pool, which would keep an encoder for each of the node's cores, and lose it to the collector.
var idleEncoders = make(chan *encoder, 4)

func takeEncoder() *encoder {
	select {
	case e := <-idleEncoders:
		return e
	default:
		return &encoder{numbers: map[string]int{}}
	}
}

// Encode returns the frames of events, divided as the output's partitions are.
func Encode(events []output.Event, to output.Output) []queue.Frame {
	if len(events) == 0 {
		return nil
	}
	e := takeEncoder()
	e.names = slices.Grow(e.names, len(events))[:len(events)]
	if partitioner, ok := to.(output.Partitioner); ok {
		partitioner.Partition(events, e.names)
	}
	return e.encode(events, e.names)
}

// EncodePartitions returns frames in which events[i] is in the partition names[i].
func EncodePartitions(events []output.Event, names []string) []queue.Frame {
	return takeEncoder().encode(events, names)
}

// encode releases the encoder, unless it panics.
func (e *encoder) encode(events []output.Event, names []string) (frames []queue.Frame) {
	var w *writer
	for i, name := range names {
		if w == nil || name != w.frame.Partition {
			w = e.writerFor(name)
		}
		frames = w.add(frames, &events[i])
	}
	for i := range e.writers {
		frames = e.writers[i].finish(frames)
	}
	e.release()
	return frames
}

// largestPooledEncoder, in bytes, keeps the memory of an unusual chunk from staying.
const largestPooledEncoder = 4 << 20

func (e *encoder) release() {
	size := cap(e.names) * int(unsafe.Sizeof(""))
	for _, w := range e.writers[:cap(e.writers)] {
		size += cap(w.frame.Data) + int(unsafe.Sizeof(w))
	}
	if size > largestPooledEncoder {
		return
	}
	clear(e.names)
	clear(e.numbers)
	e.names, e.writers = e.names[:0], e.writers[:0]
	select {
	case idleEncoders <- e:
	default:
	}
}

// writerFor returns a partition's writer, which is valid until the next call.
func (e *encoder) writerFor(name string) *writer {
	number, known := e.numbers[name]
	if !known {
		number = len(e.writers)
		e.numbers[name] = number
		e.writers = slices.Grow(e.writers, 1)[:number+1] // one that an earlier chunk left keeps its memory
		e.writers[number].frame.Partition = name
	}
	return &e.writers[number]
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
		flags, rest := data[0], data[eventHeadSize:]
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
		view, rest, err := records.Read(rest)
		if err != nil {
			return err
		}
		r.Events = append(r.Events, output.Event{})
		event := &r.Events[len(r.Events)-1]
		event.Record, event.Namespace, event.ID = view, namespace, [12]byte(data[1:])
		event.Tag = record.Tag{Text: tag, Reemitted: flags&reemittedTag != 0}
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
