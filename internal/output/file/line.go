package file

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"sluice/internal/output"
	"sluice/internal/record"
)

// The keys of a line. They are a stored format: every later release must read them.
const (
	tagKey    = "tag"
	timeKey   = "time"
	recordKey = "record"
	// Only a secondary writes these, and only where replaying would differ without them.
	reemittedKey = "reemitted"
	msgpackKey   = "msgpack"
	idKey        = "id"
	sourceKey    = "source"
)

// Encoder writes events as lines. The zero Encoder is ready.
type Encoder struct {
	json record.JSONWriter
	body []byte
}

// Append appends one event's line.
func (e *Encoder) Append(dst []byte, event output.Event) []byte {
	return e.appendKeys(append(dst, '{'), event)
}

// AppendFor appends the line with the name of an output in front.
func (e *Encoder) AppendFor(dst []byte, outputName string, event output.Event) []byte {
	dst = e.json.AppendString(append(dst, `{"output":`...), []byte(outputName))
	return e.appendKeys(append(dst, ','), event)
}

func (e *Encoder) appendKeys(dst []byte, event output.Event) []byte {
	dst = e.json.AppendString(append(dst, `"`+tagKey+`":`...), []byte(event.Tag.Text))
	dst = event.Record.Time.UTC().AppendFormat(append(dst, `,"`+timeKey+`":"`...), time.RFC3339Nano)
	e.json.Inexact = false
	dst = e.json.AppendBody(append(dst, `","`+recordKey+`":`...), event.Record)
	if event.Diverted && event.Tag.Reemitted {
		dst = append(dst, `,"`+reemittedKey+`":true`...)
	}
	if event.KeepID {
		dst = append(hex.AppendEncode(append(dst, `,"`+idKey+`":"`...), event.ID[:]), '"')
	}
	if event.Diverted && e.json.Inexact {
		e.body = event.Record.AppendBody(e.body[:0])
		dst = append(base64.StdEncoding.AppendEncode(append(dst, `,"`+msgpackKey+`":"`...), e.body), '"')
	}
	if source := event.Record.Source; event.Diverted && source.NamesContainer() && source.Tag().Text != event.Tag.Text {
		dst = e.json.AppendString(append(dst, `,"`+sourceKey+`":`...), []byte(source.Tag().Text))
	}
	return append(dst, "}\n"...)
}

// Line is what one line says.
type Line struct {
	Tag  record.Tag
	Time time.Time
	Body record.Value
	// ID is the event's, or zero if the line has none.
	ID [12]byte
	// Source is the tag that the record arrived with, if the line has one beside Tag.
	Source string
}

// Decoder reads lines. The zero Decoder is ready.
type Decoder struct {
	json   record.JSONReader
	parsed []byte
}

// Decode reads one line. The body is valid until the next call.
func (d *Decoder) Decode(text []byte) (line Line, err error) {
	d.parsed, err = d.json.AppendWrapped(d.parsed[:0], text)
	if err != nil {
		return line, err
	}
	var tag, stamp, exact record.Value
	for key, value := range record.Value(d.parsed).Pairs() {
		switch string(key) {
		case tagKey:
			tag = value
		case timeKey:
			stamp = value
		case recordKey:
			line.Body = value
		case reemittedKey:
			line.Tag.Reemitted, _ = value.Bool()
		case msgpackKey:
			exact = value
		case sourceKey:
			line.Source = string(value.AsText())
		case idKey:
			// Another program's lines may have an id of their own kind, which means nothing here.
			if id, err := hex.AppendDecode(nil, value.AsText()); err == nil && len(id) == len(line.ID) {
				line.ID = [12]byte(id)
			}
		}
	}
	if tag.Kind() != record.String || stamp == nil || line.Body.Kind() != record.Map {
		return line, errors.New(`not a line of the file output: expected "tag" (text), "time" and "record" (an object)`)
	}
	line.Tag.Text = string(tag.AsText())
	var ok bool
	line.Time, ok = stamp.Time()
	if !ok {
		line.Time, err = time.Parse(time.RFC3339Nano, string(stamp.AsText()))
		if err != nil {
			return line, fmt.Errorf(`"time" is neither RFC 3339 nor seconds since 1970: %q`, stamp.AsText())
		}
	}
	if exact != nil {
		packed, err := base64.StdEncoding.AppendDecode(nil, exact.AsText())
		body, rest := record.Cut(packed)
		line.Body = body
		if err != nil || body.Kind() != record.Map || len(rest) > 0 {
			return line, errors.New(`"msgpack" is not a base64 msgpack map; remove that key to use "record"`)
		}
	}
	return line, nil
}
