package condition

import (
	"math"
	"strconv"
	"strings"
	"unsafe"

	"sluice/internal/record"
)

// value is an operand or a result. Making one from a field allocates nothing, so its text lives only
// as long as the record's batch. The zero value is nil.
//
// It must stay within four words, which the compiler keeps in registers. A fifth doubles the cost of a comparison.
type value struct {
	kind   kind
	text   string // or the msgpack of an encoded map or list, or the address of an otherKind's value
	number int64  // an integer, a float's bits, or a verdict
}

type kind uint8

const (
	nilKind kind = iota
	boolKind
	intKind
	floatKind
	textKind
	encodedKind // a map or list, still as it is in the record
	otherKind   // anything else that expr knows, such as a date or a list that it made
	failedKind  // the result of what cannot be evaluated
)

// verdict has a third value for what cannot be evaluated, such as a missing field's being above 5.
// It spreads through &&, || and ! as NULL does in SQL.
type verdict int8

const (
	no verdict = iota - 1
	unknown
	yes
)

func failed() value            { return value{kind: failedKind} }
func integer(n int64) value    { return value{kind: intKind, number: n} }
func float(f float64) value    { return value{kind: floatKind, number: int64(math.Float64bits(f))} }
func text(s string) value      { return value{kind: textKind, text: s} }
func viewOf(b []byte) string   { return unsafe.String(unsafe.SliceData(b), len(b)) }
func (v value) bytes() []byte  { return unsafe.Slice(unsafe.StringData(v.text), len(v.text)) }
func (v value) isNumber() bool { return v.kind == intKind || v.kind == floatKind }

func boolean(truth bool) value {
	if truth {
		return value{kind: boolKind, number: int64(yes)}
	}
	return value{kind: boolKind, number: int64(no)}
}

func fromVerdict(v verdict) value {
	if v == unknown {
		return failed()
	}
	return value{kind: boolKind, number: int64(v)}
}

func fromField(field record.Value) value {
	switch field.Kind() {
	case record.Missing, record.Nil:
		return value{}
	case record.String, record.Binary:
		return text(viewOf(field.AsText()))
	case record.Bool:
		truth, _ := field.Bool()
		return boolean(truth)
	case record.Integer:
		if n, ok := field.Int(); ok {
			return integer(n)
		}
		return text(string(field.AsText())) // past int64, only text keeps every digit
	case record.Float:
		f, _ := field.Float()
		return float(f)
	case record.Map, record.Array:
		return value{kind: encodedKind, text: viewOf(field)}
	}
	return fromAny(field.Any())
}

func fromAny(decoded any) value {
	switch decoded := decoded.(type) {
	case nil:
		return value{}
	case bool:
		return boolean(decoded)
	case int:
		return integer(int64(decoded))
	case int64:
		return integer(decoded)
	case uint64:
		return text(strconv.FormatUint(decoded, 10))
	case float64:
		return float(decoded)
	case string:
		return text(decoded)
	}
	other := decoded // only this case pays for the pointer
	return value{kind: otherKind, text: unsafe.String((*byte)(unsafe.Pointer(&other)), 1)}
}

// other returns what a value of otherKind holds.
func (v value) other() any { return *(*any)(unsafe.Pointer(unsafe.StringData(v.text))) }

// decoded returns the value as expr holds it. The result shares no memory with the record.
func (v value) decoded() any {
	switch v.kind {
	case boolKind:
		return v.truth() == yes
	case intKind:
		return int(v.number)
	case floatKind:
		return v.float()
	case textKind:
		return strings.Clone(v.text)
	case encodedKind:
		return record.Value(v.bytes()).Any()
	case otherKind:
		return v.other()
	}
	return nil
}

// float returns a number of either kind.
func (v value) float() float64 {
	if v.kind == intKind {
		return float64(v.number)
	}
	return math.Float64frombits(uint64(v.number))
}

// truth reads a boolean, or the text of one, which is how labels and logfmt hold it.
func (v value) truth() verdict {
	switch {
	case v.kind == boolKind:
		return verdict(v.number)
	case v.kind == textKind && v.text == "true":
		return yes
	case v.kind == textKind && v.text == "false":
		return no
	}
	return unknown
}

// asNumber returns a number, or the number that text spells in decimal.
func (v value) asNumber() (value, bool) {
	if v.kind != textKind {
		return v, v.isNumber()
	}
	return parseNumber(v.text)
}

func parseNumber(s string) (value, bool) {
	// strconv would also take NaN, Inf and hexadecimal, and allocates for each text that it refuses.
	digits, whole := 0, true
	for _, c := range []byte(s) {
		switch {
		case c >= '0' && c <= '9':
			digits++
		case c == '.' || c == 'e' || c == 'E':
			whole = false
		case c != '-' && c != '+':
			return value{}, false
		}
	}
	if digits == 0 {
		return value{}, false
	}
	if whole {
		if n, err := strconv.ParseInt(s, 10, 64); err == nil {
			return integer(n), true
		}
	}
	f, err := strconv.ParseFloat(s, 64)
	return float(f), err == nil
}

// asText returns text, or a number or boolean as it would be written.
func (v value) asText() (string, bool) {
	switch v.kind {
	case textKind:
		return v.text, true
	case boolKind:
		return strconv.FormatBool(v.truth() == yes), true
	case intKind:
		return strconv.FormatInt(v.number, 10), true
	case floatKind:
		return strconv.FormatFloat(v.float(), 'f', -1, 64), true
	}
	return "", false
}
