package kubernetes

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/record"
	"sluice/internal/stage/kubernetes/multiline"
	"sluice/internal/stage/kubernetes/spool"
	"sluice/internal/telemetry"
)

const (
	// maxRecordBytes is the most text that pieces are joined to. What follows starts another record.
	maxRecordBytes = 4 << 20
	// pieceOverhead is the memory that a piece takes beside its text.
	pieceOverhead = 128
)

// stream joins the pieces of one container's standard output or error.
type stream struct {
	container *container
	id        streamID
	rules     multiline.Rules
	excluded  bool

	// pieces have not left yet. The first lineStart of them are the whole lines of a record that more
	// lines may continue, and the others are the beginning of a line.
	pieces    []piece
	lineStart int
	state     multiline.State
	textBytes int // of pieces, with a byte for each line break
	memory    int // of pieces
	lastHeard time.Time
	spanStart int64 // of the next piece, if the file's lines go on in order

	// The first saved pieces are in the spool, and in memory of their own. The others point into a batch.
	saved int
	// entries are the stream's in the spool. They are stale once any of their pieces has left.
	entries []spool.ID
	stale   bool

	touched bool // it is in the current pass's list
	counted int  // its part of Stage.waitingBytes
}

func (p *piece) textBytes() int {
	if p.partial {
		return len(p.text)
	}
	return len(p.text) + 1
}

func (p *piece) memory() int {
	return pieceOverhead + len(p.text) + len(p.extra) + len(p.metadata)
}

// add takes the stream's next piece, and gives the pass each record that is thereby complete.
func (s *stream) add(p *pass, next *piece) {
	if s.container.awaited() {
		s.keep(next)
		return
	}
	if s.excluded {
		// Nothing of it is to be stored, even while it waits.
		s.keep(next)
		s.release(p)
		return
	}
	if len(s.pieces) > 0 && !next.follows(&s.pieces[len(s.pieces)-1]) {
		s.release(p)
	}
	// A trace that grows too long is split between two lines, and only a single line within itself.
	if s.textBytes+len(next.text) > maxRecordBytes {
		s.emit(p, s.lineStart)
	}
	if s.textBytes+len(next.text) > maxRecordBytes {
		s.emit(p, len(s.pieces))
	}
	s.keep(next)
	if !next.partial {
		s.endLine(p)
	}
}

func (s *stream) keep(next *piece) {
	s.pieces = append(s.pieces, *next)
	s.textBytes += next.textBytes()
	s.memory += next.memory()
}

// replay joins the pieces that were only kept.
func (s *stream) replay(p *pass) {
	kept := s.pieces
	if len(kept) == 0 {
		return
	}
	p.touch(s)
	byReadTime := func(a, b piece) int { return cmp.Compare(a.readAt, b.readAt) }
	if !p.stage.unorderedUntil.IsZero() && !slices.IsSortedFunc(kept, byReadTime) {
		slices.SortStableFunc(kept, byReadTime)
		s.saved, s.stale = 0, true
	}
	s.pieces, s.textBytes, s.memory = nil, 0, 0
	for i := range kept {
		s.add(p, &kept[i])
	}
}

// endLine judges the line that the pieces from lineStart make.
func (s *stream) endLine(p *pass) {
	continues := false
	if s.rules.IsZero() {
		s.state = multiline.Closed
	} else {
		s.state, continues = s.rules.Next(s.state, p.join(s.pieces[s.lineStart:]), &p.search)
	}
	if !continues {
		s.emit(p, s.lineStart)
	}
	s.lineStart = len(s.pieces)
	if s.state == multiline.Closed {
		s.emit(p, len(s.pieces))
	}
}

// release lets all pieces leave without waiting for their pod or their end.
func (s *stream) release(p *pass) {
	p.touch(s)
	if s.container.awaited() {
		p.endWait(s.container)
	}
	if s.lineStart < len(s.pieces) {
		s.endLine(p)
	}
	s.emit(p, len(s.pieces))
	s.state = multiline.Closed
}

// emit makes one record of the first pieces.
func (s *stream) emit(p *pass, count int) {
	if count == 0 {
		return
	}
	leaving := s.pieces[:count]
	if s.excluded {
		p.excluded++
		counts := p.namespaces.Of(s.container.names.Namespace)
		counts.Records++
		counts.Bytes += int64(len(p.join(leaving)))
		counts.Drop(telemetry.DroppedByAnnotation, 1)
	} else {
		p.batch.Append(p.newRecord(s, &leaving[0], p.batch.NewText(p.join(leaving))))
		if s.container.pod == nil {
			p.unknown++
			p.lastUnknown = s.container
		}
	}
	for i := range leaving {
		s.textBytes -= leaving[i].textBytes()
		s.memory -= leaving[i].memory()
	}
	s.pieces = slices.Delete(s.pieces, 0, count)
	s.lineStart = max(s.lineStart-count, 0)
	s.saved, s.stale = 0, true
}

// join returns the text of pieces, which is valid until the next call.
func (p *pass) join(pieces []piece) []byte {
	if len(pieces) == 1 {
		return pieces[0].text
	}
	p.joined = p.joined[:0]
	for i := range pieces {
		p.joined = append(p.joined, pieces[i].text...)
		if !pieces[i].partial && i < len(pieces)-1 {
			p.joined = append(p.joined, '\n')
		}
	}
	return p.joined
}

// The keys and values that every container record shares.
var (
	streamKey    = []byte("stream")
	logKey       = []byte("log")
	podKey       = []byte("kubernetes")
	namespaceKey = []byte("kubernetes_namespace")
	streamValues = [...]record.Value{stdout: record.Value("\xa6stdout"), stderr: record.Value("\xa6stderr")}
)

// newRecord makes a record of the stream, with the time and the extra fields of its first piece.
func (p *pass) newRecord(s *stream, first *piece, log record.Value) *record.Record {
	const ownFields = 4
	r := p.batch.NewRecord(first.time, ownFields+first.extra.Len())
	r.AddField(streamKey, streamValues[s.id])
	r.AddField(logKey, log)
	for key, value := range first.extra.Pairs() {
		r.AddField(key, value)
	}
	r.AddField(podKey, s.container.podMap)
	if s.container.namespaceMap != nil {
		r.AddField(namespaceKey, s.container.namespaceMap)
	}
	if first.metadata != nil {
		r.SetMetadata(first.metadata)
	}
	return r
}
