package document

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/tinylib/msgp/msgp"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/internal/output"
	"sluice/internal/record"
)

const (
	brokenIDKey   = "__broken_id"
	partKey       = "__broken_part"
	partsKey      = "__broken_parts"
	collectionKey = "__broken_collection"

	partSize = 8 << 20
	// maxReadableBytes bounds the fields that stay readable, so that they and a part always fit a document.
	maxReadableBytes = 1 << 20
)

// AppendBroken appends the document that sets a record aside whole, or its parts one after another.
// Ids are the same on every try. In the record's own collection a lone document takes the record's
// _id, so that the two cannot both be stored.
func (e *Encoder) AppendBroken(dst []byte, event *output.Event, collection string) []byte {
	id, _ := e.appendID(nil, event)
	return e.appendBroken(dst, event, collection, id, nil)
}

// AppendRejected is AppendBroken for a place that the records of several collections share.
func (e *Encoder) AppendRejected(dst []byte, event *output.Event, collection string) []byte {
	return e.appendBroken(dst, event, collection, nil, bsoncore.AppendStringElement(nil, collectionKey, collection))
}

// appendBroken takes id and extra as BSON elements. Without an id, a lone document gets the set-aside id.
func (e *Encoder) appendBroken(dst []byte, event *output.Event, collection string, id, extra []byte) []byte {
	body := event.Record.AppendBody(nil)
	shared := append(e.appendStamps(e.keptFields(event), event, true), extra...)
	brokenID := e.brokenID(event, collection, body)
	if id == nil {
		id = bsoncore.AppendObjectIDElement(nil, idKey, brokenID)
	}
	const frame = len("size") + len("t"+record.BrokenKey+"\x00sizes") + len("\x00")
	if frame+len(id)+len(body)+len(shared) <= MaxSize {
		return bsoncore.BuildDocument(dst, id, dataElement(body), shared)
	}
	pieces := slices.Collect(slices.Chunk(body, partSize))
	for i, piece := range pieces {
		numbers := bsoncore.AppendStringElement(nil, brokenIDKey, hex.EncodeToString(brokenID[:]))
		numbers = bsoncore.AppendInt32Element(numbers, partKey, int32(i+1))
		numbers = bsoncore.AppendInt32Element(numbers, partsKey, int32(len(pieces)))
		dst = bsoncore.BuildDocument(dst, bsoncore.AppendObjectIDElement(nil, idKey, partID(brokenID, i+1)), dataElement(piece), numbers, shared)
	}
	return dst
}

func dataElement(data []byte) []byte {
	return bsoncore.AppendBinaryElement(nil, record.BrokenKey, bson.TypeBinaryGeneric, data)
}

// brokenID names a set-aside record. With id_key it must outlast a crash, as the event's id does not;
// it then covers the content too, so that the parts of two versions of a record never mix.
func (e *Encoder) brokenID(event *output.Event, collection string, body []byte) [12]byte {
	if !e.isIdentified(event) {
		return event.ID
	}
	hash := sha256.New()
	hash.Write(msgp.AppendString(nil, collection))
	hash.Write(body)
	return [12]byte(hash.Sum(nil))
}

// partID keeps an ObjectId's leading seconds. The rest is hashed, as the next ids up belong to other records.
func partID(brokenID [12]byte, part int) [12]byte {
	digest := sha256.Sum256(binary.BigEndian.AppendUint32(brokenID[:], uint32(part)))
	copy(brokenID[4:], digest[:])
	return brokenID
}

// keptFields returns, as BSON elements, those of the fields to keep readable that can be stored.
func (e *Encoder) keptFields(event *output.Event) (elements []byte) {
	if len(e.format.BesideBroken) == 0 {
		return nil
	}
	if e.kept == nil {
		e.kept = new(record.Batch)
	}
	e.kept.Reset()
	e.kept.Read(record.AppendEntry(nil, event.Record.Time, msgp.AppendMapHeader(nil, 0)), event.Record.Time)
	kept := e.kept.Records[0]
	for _, path := range e.format.BesideBroken {
		value, more := e.finder.Get(event.Record, path), kept.Fork()
		if value == nil || len(value) > maxReadableBytes || !more.Set(path, value) {
			continue
		}
		if encoded, err := e.appendBody(nil, 0, more.View(), e.reservedWhenBroken, false); err == nil && len(encoded) <= maxReadableBytes {
			kept, elements = more, encoded
		}
	}
	e.finder = record.Finder{} // it has looked into memory that the next call uses again
	return elements
}
