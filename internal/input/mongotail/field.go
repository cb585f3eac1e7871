package mongotail

import (
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// lookUp returns the value that a path's keys lead to, or the zero value. As in a record, neighbouring
// keys may also be one key with dots in it, and nested keys win.
func lookUp(document bsoncore.Document, keys []string) bsoncore.Value {
	for used := 1; used <= len(keys); used++ {
		value := document.Lookup(strings.Join(keys[:used], "."))
		if used == len(keys) {
			return value
		}
		inner, ok := value.DocumentOK()
		if !ok {
			continue
		}
		if found := lookUp(inner, keys[used:]); found.Type != 0 {
			return found
		}
	}
	return bsoncore.Value{}
}
