package document

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf8"

	"sluice/internal/record"
)

// keyspace is the keys of one map, among which a changed key must find a name of its own.
type keyspace struct {
	fields       []record.Field
	reserved     []string
	firstRenamed int // where this map's part of Encoder.renamed starts
	// lastNumber holds, for a wide map, every name taken, with the last number that was put after it.
	lastNumber map[string]int
}

// wide is the number of fields above which a table beats a search.
const wide = 32

// What a key's bytes may call for.
const (
	unusualByte = 1 << iota // NUL, or not ASCII
	dotByte
)

var keyByteKinds = func() (kinds [256]uint8) {
	for c := utf8.RuneSelf; c < len(kinds); c++ {
		kinds[c] = unusualByte
	}
	kinds[0] = unusualByte
	kinds['.'] = dotByte
	return kinds
}()

// storedKey returns the name that a key is stored under. A key that needs no change keeps its name,
// whatever else the map holds.
func (e *Encoder) storedKey(key []byte, keys *keyspace) ([]byte, error) {
	var kinds uint8
	for _, c := range key {
		kinds |= keyByteKinds[c]
	}
	unusual := kinds&unusualByte != 0
	if unusual && bytes.IndexByte(key, 0) >= 0 {
		return nil, ErrNULInKey
	}
	ours := keys.isReserved(key)
	dollar := e.format.Dollar != nil && len(key) > 0 && key[0] == '$'
	dotted := kinds&dotByte != 0 && e.format.Dot != nil
	if !ours && !dollar && !dotted && (!unusual || utf8.Valid(key)) {
		return key, nil
	}

	start := len(e.keyBytes)
	switch {
	case ours && string(key) == idKey:
		e.keyBytes = append(e.keyBytes, "original"...)
	case ours:
		e.keyBytes = append(e.keyBytes, "original_"...)
	case dollar:
		e.keyBytes, key = append(e.keyBytes, *e.format.Dollar...), key[1:]
	}
	for _, c := range repaired(key) {
		if c == '.' && dotted {
			e.keyBytes = append(e.keyBytes, *e.format.Dot...)
		} else {
			e.keyBytes = append(e.keyBytes, c)
		}
	}
	return e.uniqueName(start, keys), nil
}

// uniqueName takes the name at keyBytes[start:], with _2, _3 and so on after it if another key has it.
func (e *Encoder) uniqueName(start int, keys *keyspace) []byte {
	if keys.lastNumber == nil && len(keys.fields) > wide {
		keys.lastNumber = make(map[string]int, 2*len(keys.fields))
		for i := range keys.fields {
			keys.lastNumber[string(keys.fields[i].Key)] = 1
		}
	}
	wanted := e.keyBytes[start:]
	number := max(1, keys.lastNumber[string(wanted)])
	for e.isTaken(e.keyBytes[start:], keys) {
		number++
		e.keyBytes = strconv.AppendInt(append(e.keyBytes[:start+len(wanted)], '_'), int64(number), 10)
	}
	name := e.keyBytes[start:]
	if keys.lastNumber == nil {
		e.renamed = append(e.renamed, name)
		return name
	}
	keys.lastNumber[string(name)] = 1
	if number > 1 {
		keys.lastNumber[string(wanted)] = number
	}
	return name
}

func (e *Encoder) isTaken(name []byte, keys *keyspace) bool {
	if keys.isReserved(name) {
		return true
	}
	if keys.lastNumber != nil {
		return keys.lastNumber[string(name)] > 0
	}
	for i := range keys.fields {
		if bytes.Equal(keys.fields[i].Key, name) {
			return true
		}
	}
	return slices.ContainsFunc(e.renamed[keys.firstRenamed:], func(other []byte) bool { return bytes.Equal(other, name) })
}

func (k *keyspace) isReserved(key []byte) bool {
	for _, reserved := range k.reserved {
		if string(key) == reserved {
			return true
		}
	}
	return false
}
