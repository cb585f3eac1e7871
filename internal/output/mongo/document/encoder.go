// Package document turns records into the BSON documents that the mongo output stores, straight
// from their msgpack. docs/formats.md states the formats.
package document

import (
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/internal/output"
	"sluice/internal/record"
)

// MongoDB's documented limits. A document is its own first level.
const (
	MaxSize  = 16 << 20
	MaxDepth = 100
)

// Why a record cannot be a document.
var (
	ErrTooLarge = errors.New("the document is larger than 16 MiB")
	ErrTooDeep  = errors.New("the document nests deeper than 100 levels")
	ErrNULInKey = errors.New("a key holds a NUL byte")
)

// Format is the shape of an output's documents. It does not change once an Encoder has it.
type Format struct {
	TimeKey     string
	IncludeTime bool
	TagKey      string // "" leaves the tag out
	IDKey       []record.Path
	Conversions []Conversion
	// Dot and Dollar, if set, replace those characters in keys.
	Dot, Dollar *string
	// BesideBroken are the fields that stay readable beside a record that is set aside.
	BesideBroken []record.Path
}

// Encoder writes documents for one goroutine. Once warm it allocates nothing for ordinary records.
type Encoder struct {
	format *Format
	// The top-level keys that are ours, in an ordinary and in a set-aside document.
	reserved, reservedWhenBroken []string

	maps   *mapCache
	finder record.Finder
	// Of the document being written:
	end       int            // the length that dst may reach
	body      []record.Field // may back the record's own fields
	fields    []record.Field // of the open maps, outermost first
	trail     [][]byte       // the keys that lead to the value being written
	renamed   [][]byte       // new keys of the open maps
	keyBytes  []byte         // backs renamed
	convertAt []record.Value // what each of the format's conversions found

	scratch []byte
	kept    *record.Batch
}

// NewEncoder returns an encoder for the format.
func NewEncoder(format *Format) *Encoder {
	e := &Encoder{format: format, maps: newMapCache(), reserved: []string{idKey}}
	if format.TagKey != "" {
		e.reserved = append(e.reserved, format.TagKey)
	}
	e.reservedWhenBroken = append([]string{format.TimeKey, record.BrokenKey, brokenIDKey, partKey, partsKey, collectionKey}, e.reserved...)
	if format.IncludeTime {
		e.reserved = append(e.reserved, format.TimeKey)
	}
	return e
}

// Reset lets go of the records seen so far. It must come before their memory is used again.
func (e *Encoder) Reset() {
	e.finder = record.Finder{}
	e.fields, e.trail, e.renamed = emptied(e.fields), emptied(e.trail), emptied(e.renamed)
	e.keyBytes, e.scratch, e.convertAt = emptied(e.keyBytes), emptied(e.scratch), emptied(e.convertAt)
	e.body = emptied(e.body)
	e.kept = nil
}

// emptied keeps a slice's memory unless one huge record made it large.
func emptied[T any](items []T) []T {
	if cap(items) > 4096 {
		return nil
	}
	clear(items[:cap(items)])
	return items[:0]
}

// Append appends the event's document, whose first field is its _id.
// If the record cannot be one, it returns dst as it was and the reason.
func (e *Encoder) Append(dst []byte, event *output.Event) ([]byte, error) {
	start, doc := bsoncore.AppendDocumentStart(dst)
	doc, ownID := e.appendID(doc, event)
	doc, err := e.appendBody(doc, int(start), event.Record, e.reserved, ownID)
	if err != nil {
		return dst, err
	}
	doc = e.appendStamps(doc, event, e.format.IncludeTime)
	doc = closeDocument(doc, start)
	if len(doc)-int(start) > MaxSize {
		return dst, ErrTooLarge
	}
	return doc, nil
}

// appendBody appends a record's fields to the document that begins at start.
func (e *Encoder) appendBody(dst []byte, start int, view *record.View, reserved []string, skipID bool) ([]byte, error) {
	e.begin(start)
	for _, conversion := range e.format.Conversions {
		e.convertAt = append(e.convertAt, e.finder.Get(view, conversion.path))
	}
	keys := keyspace{fields: view.FieldsIn(&e.body), reserved: reserved}
	for i := range keys.fields {
		field := &keys.fields[i]
		if skipID && string(field.Key) == idKey {
			continue
		}
		var err error
		dst, err = e.appendField(dst, field, &keys, 1)
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (e *Encoder) begin(start int) {
	e.end = start + MaxSize
	e.fields, e.trail, e.renamed = e.fields[:0], e.trail[:0], e.renamed[:0]
	e.keyBytes, e.convertAt = e.keyBytes[:0], e.convertAt[:0]
}

func (e *Encoder) appendStamps(dst []byte, event *output.Event, withTime bool) []byte {
	if withTime {
		dst = bsoncore.AppendDateTimeElement(dst, e.format.TimeKey, event.Record.Time.UnixMilli())
	}
	if e.format.TagKey != "" {
		e.scratch = append(e.scratch[:0], event.Tag.Text...)
		dst = appendString(bsoncore.AppendHeader(dst, bsoncore.Type(bson.TypeString), e.format.TagKey), repaired(e.scratch))
	}
	return dst
}

func closeDocument(dst []byte, start int32) []byte {
	dst = append(dst, 0)
	return bsoncore.UpdateLength(dst, start, int32(len(dst))-start)
}
