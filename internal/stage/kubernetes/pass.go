package kubernetes

import (
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/match/regex"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

// pass is the stage's work on one batch. It runs under the stage's lock.
type pass struct {
	stage *Stage
	batch *record.Batch
	tag   string
	now   time.Time

	// A trial works on copies of the containers.
	trial  bool
	copies map[containerKey]*container

	// lastFile is the file of the record before, and lastContainer is nil if that is no container's.
	lastFile      []byte
	lastContainer *container
	touched       []*stream

	excluded, unknown int
	namespaces        telemetry.NamespaceTally // of the excluded records
	lastUnknown       *container
	// sawNamelessLine tells of a line in a runtime's format whose file is not known.
	sawNamelessLine bool

	parser lineParser
	search regex.Matcher
	joined []byte
}

// readLines replaces the container lines among the batch's records with the records that they complete.
func (p *pass) readLines() {
	lines := append(p.stage.lines, p.batch.Records...)
	clear(p.batch.Records)
	p.batch.Records = p.batch.Records[:0]
	tagged := []byte(p.tag)
	for _, r := range lines {
		if !p.readLine(r, tagged) {
			p.batch.Append(r)
		}
	}
	clear(lines)
	p.stage.lines = lines[:0]
}

// readLine reports whether the record is a container's line, which its stream has then taken.
func (p *pass) readLine(r *record.Record, file []byte) bool {
	view, settings := r.View(), p.stage.settings
	var log, parsedStream, offset record.Value
	extras := 0
	for i := range view.Fields() {
		switch f := &view.Fields()[i]; string(f.Key) {
		case "log":
			log = f.Value
		case "kubernetes":
			return false
		case "stream":
			parsedStream = f.Value
		case "kubernetes_namespace":
		default:
			switch {
			case isField(f.Key, settings.PathKey):
				file, _ = f.Value.Text()
			case isField(f.Key, settings.OffsetKey):
				offset = f.Value
			default:
				extras++
			}
		}
	}
	line, isText := log.Text()
	if !isText {
		return false
	}
	c := p.containerOf(file)
	assumesPod := p.stage.assumed != nil && p.stage.assumed.file != nil
	if c == nil && assumesPod {
		c = p.containerOf(p.stage.assumed.file)
	}
	if c == nil {
		p.sawNamelessLine = p.sawNamelessLine || parseCRI(line, new(piece))
		return false
	}
	var next piece
	var ok bool
	if parsedStream != nil {
		// Fluent Bit has read the runtime's format already, so the line is the container's own text.
		next.time, next.text = r.Time, line
		next.stream, ok = parseStream(parsedStream.AsText())
	} else {
		ok = p.parser.parse(line, &next, p.batch)
	}
	if !ok && !assumesPod {
		return false
	}
	if !ok {
		next = piece{time: r.Time, text: line}
	}
	next.readAt = r.Time.UnixNano()
	if extras > 0 {
		next.extra = p.encodeExtras(view, extras)
	}
	if view.HasMetadata() {
		p.joined = view.AppendAllMetadata(p.joined[:0])
		next.metadata = p.batch.Keep(p.joined)
	}
	s := &c.streams[next.stream]
	p.touch(s)
	s.lastHeard, c.lastHeard = p.now, p.now
	if parsedStream == nil {
		c.lastLine = line
		if start, known := offset.Int(); known {
			next.span = c.place(s, start, line)
		}
	}
	s.add(p, &next)
	return true
}

// isField reports whether the key is the name that a setting gives, if it gives one.
func isField(key []byte, name string) bool { return name != "" && string(key) == name }

// encodeExtras returns a map of the fields that readLine has no use for.
func (p *pass) encodeExtras(view *record.View, count int) record.Value {
	settings := p.stage.settings
	p.joined = msgp.AppendMapHeader(p.joined[:0], uint32(count))
	for _, f := range view.Fields() {
		switch string(f.Key) {
		case "log", "stream", "kubernetes_namespace":
		default:
			if !isField(f.Key, settings.PathKey) && !isField(f.Key, settings.OffsetKey) {
				p.joined = append(msgp.AppendStringFromBytes(p.joined, f.Key), f.Value...)
			}
		}
	}
	return p.batch.Keep(p.joined)
}

// containerOf returns the container whose log the file is, with its metadata up to date, or nil.
func (p *pass) containerOf(file []byte) *container {
	if string(file) == string(p.lastFile) {
		return p.lastContainer
	}
	c := p.findContainer(file)
	if c != nil {
		c.used = true
		p.refresh(c)
	}
	p.lastFile, p.lastContainer = file, c
	return c
}

func (p *pass) findContainer(file []byte) *container {
	table := p.stage.containers
	if p.trial {
		table = p.copies
	}
	c := table[containerKey{p.tag, string(file)}]
	if c != nil {
		return c
	}
	key := containerKey{p.tag, string(file)}
	if original := p.stage.containers[key]; original != nil {
		c = original.clone()
	} else {
		c = newContainer(key, p.now.Add(podWait))
	}
	if c != nil {
		table[key] = c
	}
	return c
}

// touch notes that a stream's pieces may change in this pass.
func (p *pass) touch(s *stream) {
	if !s.touched {
		s.touched = true
		p.touched = append(p.touched, s)
	}
}
