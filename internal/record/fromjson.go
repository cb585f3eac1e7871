package record

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	"github.com/tinylib/msgp/msgp"
)

// AppendFromJSON appends one JSON value as msgpack: see JSONReader.Append.
func AppendFromJSON(dst, text []byte) ([]byte, error) {
	return new(JSONReader).Append(dst, text)
}

// JSONReader converts JSON to msgpack, reusing its memory. The zero JSONReader is ready.
//
// It writes each value as it checks it. A library's tokenizer in between took twice as long,
// and its errors quote the text, which may hold secrets.
type JSONReader struct {
	text     []byte
	out      []byte
	unquoted []byte
	err      error

	levels int        // that the whole value may have
	pairs  []jsonPair // of the whole value, if it is an object
}

// jsonPair has the lengths of a key and its value as msgpack.
type jsonPair struct{ key, value int }

// Append appends the JSON value in text, keeping key order and repeated keys. Invalid UTF-8 is no error.
// Integers keep every digit: one that 64 bits cannot hold becomes text.
// After an error, which never quotes the text, nothing is appended.
func (r *JSONReader) Append(dst, text []byte) ([]byte, error) {
	return r.appendWithin(dst, text, MaxDepth)
}

// AppendWrapped is Append for a value that holds a record one level down.
func (r *JSONReader) AppendWrapped(dst, text []byte) ([]byte, error) {
	return r.appendWithin(dst, text, MaxDepth+1)
}

// AppendFields is Value.AppendFields for a copy of the object that was last appended, which it need not read again.
func (r *JSONReader) AppendFields(dst []Field, object Value) []Field {
	start := len(dst)
	dst = slices.Grow(dst, len(r.pairs))
	fields := dst[start:][:len(r.pairs)]
	at, _, _ := header(object)
	for i, pair := range r.pairs {
		f, valueAt := &fields[i], at+pair.key
		*f = Field{}
		f.Key, f.Value = object[at+1:valueAt:valueAt], object[valueAt:][:pair.value:pair.value]
		if len(f.Key) > longestShortKey {
			f.Key = object[at:valueAt:valueAt].AsText()
		} else {
			f.plain = !f.Value.isCompound()
		}
		at = valueAt + pair.value
	}
	return dst[:start+len(withoutRepeats(fields))]
}

var (
	errJSONEmpty   = errors.New("not JSON: the text is empty")
	errJSONCut     = errors.New("not JSON: the text ends too soon")
	errJSONTooDeep = fmt.Errorf("not JSON: nested deeper than %d levels", MaxDepth)
)

func (r *JSONReader) appendWithin(dst, text []byte, levels int) ([]byte, error) {
	start := skipJSONSpace(text, 0)
	if start == len(text) {
		return dst, errJSONEmpty
	}
	r.text, r.out, r.err = text, dst, nil
	r.levels, r.pairs = levels, r.pairs[:0]
	end := r.readValue(start, levels)
	out := r.out
	r.text, r.out = nil, nil
	switch {
	case end == failed:
		return dst, r.err
	case skipJSONSpace(text, end) < len(text):
		return dst, fmt.Errorf("not JSON: text follows the value at byte %d", end)
	}
	return out, nil
}

// Each read method takes the place where something starts, appends it to r.out, and returns where it
// ends. Or it sets r.err and returns failed.
const failed = -1

func (r *JSONReader) failAt(i int) int {
	r.err = errJSONCut
	if i < len(r.text) {
		r.err = fmt.Errorf("not JSON: unexpected character at byte %d", i)
	}
	return failed
}

// peek returns 0, which JSON allows nowhere, at the end of the text.
func peek(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func skipJSONSpace(text []byte, i int) int {
	for c := peek(text, i); c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); c = peek(text, i) {
		i++
	}
	return i
}

func (r *JSONReader) readValue(i, levels int) int {
	switch peek(r.text, i) {
	case '"':
		return r.readString(i)
	case '{':
		return r.readContainer(i, levels, '}')
	case '[':
		return r.readContainer(i, levels, ']')
	case 't':
		r.out = msgp.AppendBool(r.out, true)
		return r.readWord(i, "true")
	case 'f':
		r.out = msgp.AppendBool(r.out, false)
		return r.readWord(i, "false")
	case 'n':
		r.out = msgp.AppendNil(r.out)
		return r.readWord(i, "null")
	}
	return r.readNumber(i)
}

func (r *JSONReader) readWord(i int, word string) int {
	end := min(len(r.text), i+len(word))
	if string(r.text[i:end]) != word {
		return r.failAt(i)
	}
	return end
}

// readContainer reads an object or an array, whichever ends with closer.
func (r *JSONReader) readContainer(i, levels int, closer byte) int {
	if levels == 0 {
		r.err = errJSONTooDeep
		return failed
	}
	text, headerAt, count := r.text, len(r.out), 0
	r.out = append(r.out, 0)
	for i = skipJSONSpace(text, i+1); peek(text, i) != closer; count++ {
		if count > 0 {
			if peek(text, i) != ',' {
				return r.failAt(i)
			}
			i = skipJSONSpace(text, i+1)
		}
		keyAt := len(r.out)
		if closer == '}' {
			i = r.readKey(i)
		}
		valueAt := len(r.out)
		if i != failed {
			i = r.readValue(i, levels-1)
		}
		if i == failed {
			return failed
		}
		if levels == r.levels && closer == '}' {
			r.pairs = append(r.pairs, jsonPair{valueAt - keyAt, len(r.out) - valueAt})
		}
		i = skipJSONSpace(text, i)
	}
	r.completeHeader(headerAt, count, closer == '}')
	return i + 1
}

// readKey also reads the colon and the space around it.
func (r *JSONReader) readKey(i int) int {
	if peek(r.text, i) != '"' {
		return r.failAt(i)
	}
	i = r.readString(i)
	if i == failed {
		return failed
	}
	i = skipJSONSpace(r.text, i)
	if peek(r.text, i) != ':' {
		return r.failAt(i)
	}
	return skipJSONSpace(r.text, i+1)
}

// completeHeader fills in the byte that was set aside before the count was known, widening it if need be.
func (r *JSONReader) completeHeader(at, count int, isMap bool) {
	shortLead, wideLead := byte(0x90), byte(0xdd)
	if isMap {
		shortLead, wideLead = 0x80, 0xdf
	}
	if count < 16 {
		r.out[at] = shortLead | byte(count)
		return
	}
	r.out = append(r.out, 0, 0, 0, 0)
	copy(r.out[at+5:], r.out[at+1:])
	r.out[at] = wideLead
	binary.BigEndian.PutUint32(r.out[at+1:], uint32(count))
}

func (r *JSONReader) readString(i int) int {
	text, out, length := r.text, r.out, 0
	// Most strings are short. With a window of a fixed size they take no call, and few checks of bounds.
	if len(text)-i > stringWindow && cap(out)-len(out) > stringWindow {
		from := (*[stringWindow]byte)(text[i+1:])
		length = plainInWindow(from)
		if length < stringWindow && from[length] == '"' {
			to := (*[1 + stringWindow]byte)(out[len(out):cap(out)])
			to[0], *(*[stringWindow]byte)(to[1:]) = 0xa0|byte(length), *from
			r.out = r.out[:len(out)+1+length]
			return i + length + len(`""`)
		}
	}
	end := skipPlain(text, i+1+length)
	if peek(text, end) != '"' {
		return r.readEscapedString(i)
	}
	r.out = msgp.AppendStringFromBytes(out, text[i+1:end])
	return end + 1
}

// stringWindow has room for the longest string with a header of one byte, and its closing quote.
const stringWindow = longestShortKey + 1

// plainInWindow is skipPlain for a text of a fixed size, which spares the checks of bounds.
func plainInWindow(text *[stringWindow]byte) int {
	for i := 0; i <= stringWindow-8; i += 8 {
		if plain := plainBytes(binary.LittleEndian.Uint64(text[i:])); plain < 8 {
			return i + plain
		}
	}
	return stringWindow
}

// readEscapedString reads a string with escapes, such as JSON inside JSON, which has one every few bytes.
// So it copies eight bytes at a time, and then keeps as many of them as were plain.
func (r *JSONReader) readEscapedString(start int) int {
	text, i := r.text, start+1
	r.unquoted = slices.Grow(r.unquoted[:0], len(text)-start) // no escape is shorter than its character
	unquoted, length := r.unquoted[:len(text)-start], 0
	for {
		plain := 0
		if i+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[i:])
			binary.LittleEndian.PutUint64(unquoted[length:], word)
			plain = plainBytes(word)
		} else {
			plain = copy(unquoted[length:], text[i:skipPlain(text, i)])
		}
		i, length = i+plain, length+plain
		switch c := peek(text, i); {
		case plain == 8:
		case c == '"':
			r.out = msgp.AppendStringFromBytes(r.out, unquoted[:length])
			return i + 1
		case c != '\\':
			return r.failAt(i)
		case shortEscapes[peek(text, i+1)] != 0:
			unquoted[length] = shortEscapes[text[i+1]]
			i, length = i+len(`\n`), length+1
		default:
			longer, end := appendCodePoint(unquoted[:length], text, i)
			if end == failed {
				return r.failAt(i)
			}
			i, length = end, len(longer)
		}
	}
}

// shortEscapes gives the character that a backslash and a letter stand for, or 0.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

const codeUnitLength = len(`\u00e9`)

// appendCodePoint appends the character that one \u escape at i, or a pair, stands for, and returns where
// that ends, or failed. Half a surrogate pair becomes U+FFFD.
func appendCodePoint(dst, text []byte, i int) (_ []byte, end int) {
	first, ok := readCodeUnit(text[i:])
	if !ok {
		return dst, failed
	}
	end = i + codeUnitLength
	second, ok := readCodeUnit(text[end:])
	if pair := utf16.DecodeRune(first, second); ok && pair != utf8.RuneError {
		return utf8.AppendRune(dst, pair), end + codeUnitLength
	}
	return utf8.AppendRune(dst, first), end
}

func readCodeUnit(text []byte) (unit rune, ok bool) {
	if len(text) < codeUnitLength || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	var decoded [2]byte
	_, err := hex.Decode(decoded[:], text[2:codeUnitLength])
	return rune(binary.BigEndian.Uint16(decoded[:])), err == nil
}

// skipPlain returns the place of the first quote, backslash or control character from i on, or the
// length of the text. It looks at eight bytes at a time.
func skipPlain(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		if plain := plainBytes(binary.LittleEndian.Uint64(text[i:])); plain < 8 {
			return i + plain
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// plainBytes returns how many of a word's bytes come before the first quote, backslash or control character.
func plainBytes(word uint64) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// An ASCII byte gets its high bit set by the subtraction only if it is below what is subtracted.
	// That may spoil the bytes after it, but only the first one counts.
	special := ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones) | (word - ones*' ')
	return bits.TrailingZeros64(special&highs&^word) / 8
}

func skipDigits(text []byte, i int) int {
	for peek(text, i)-'0' < 10 {
		i++
	}
	return i
}

func (r *JSONReader) readNumber(start int) int {
	text, first := r.text, start
	if peek(text, first) == '-' {
		first++
	}
	end := skipDigits(text, first)
	if end == first || text[first] == '0' && end > first+1 {
		return r.failAt(first)
	}
	integerEnd := end
	if peek(text, end) == '.' {
		first = end + 1
		end = skipDigits(text, first)
	}
	if end > first && peek(text, end)|0x20 == 'e' {
		first = end + 1
		if sign := peek(text, first); sign == '+' || sign == '-' {
			first++
		}
		end = skipDigits(text, first)
	}
	if end == first {
		return r.failAt(end)
	}
	r.out = appendNumber(r.out, text[start:end], end == integerEnd)
	return end
}

// appendNumber appends as text a number that 64 bits cannot hold.
func appendNumber(dst, literal []byte, isInteger bool) []byte {
	text := unsafe.String(&literal[0], len(literal))
	if !isInteger {
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return msgp.AppendFloat64(dst, f)
		}
	} else if literal[0] == '-' {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return msgp.AppendInt64(dst, n)
		}
	} else if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return msgp.AppendUint64(dst, n)
	}
	return msgp.AppendStringFromBytes(dst, literal)
}
