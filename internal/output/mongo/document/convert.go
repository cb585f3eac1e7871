package document

import (
	"bytes"
	"encoding/hex"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/record"
)

// Conversion gives the value at one path a type that msgpack lacks.
type Conversion struct {
	path   record.Path
	dotted string
	// apply appends the converted value, or returns nil if there is none.
	apply func(dst []byte, value record.Value) ([]byte, bson.Type)
}

// ToObjectIDs returns conversions of 24 hexadecimal digits to an ObjectId.
func ToObjectIDs(paths []record.Path) []Conversion {
	return conversions(paths, func(dst []byte, value record.Value) ([]byte, bson.Type) {
		if text, _ := value.Text(); len(text) == 2*len(bson.ObjectID{}) {
			if dst, err := hex.AppendDecode(dst, text); err == nil {
				return dst, bson.TypeObjectID
			}
		}
		return nil, 0
	})
}

func conversions(paths []record.Path, apply func([]byte, record.Value) ([]byte, bson.Type)) []Conversion {
	made := make([]Conversion, len(paths))
	for i, path := range paths {
		made[i] = Conversion{path, path.String(), apply}
	}
	return made
}

// convertsInside reports whether a conversion may apply to something within a top-level field.
func (e *Encoder) convertsInside(key []byte) bool {
	for i := range e.format.Conversions {
		dotted := e.format.Conversions[i].dotted
		if len(dotted) > len(key) && dotted[:len(key)] == string(key) {
			return true
		}
	}
	return false
}

// convert appends the value that the trail leads to, if a conversion applies to it, or returns nil.
// The address finds the value that the path chose; the trail tells it from another use of the same bytes.
func (e *Encoder) convert(dst []byte, value record.Value) ([]byte, bson.Type) {
	for i, found := range e.convertAt {
		conversion := &e.format.Conversions[i]
		if found == nil || &found[0] != &value[0] || !spells(e.trail, conversion.dotted) {
			continue
		}
		if converted, bsonType := conversion.apply(dst, value); converted != nil {
			return converted, bsonType
		}
	}
	return nil, 0
}

// spells reports whether keys, joined by dots, are the given text.
func spells(keys [][]byte, dotted string) bool {
	for _, key := range keys {
		if len(key) > len(dotted) || !bytes.Equal(key, []byte(dotted[:len(key)])) {
			return false
		}
		dotted = strings.TrimPrefix(dotted[len(key):], ".")
	}
	return dotted == ""
}
