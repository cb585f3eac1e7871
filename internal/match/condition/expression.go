package condition

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

// Expression is a compiled expression that gives a value. It is safe for concurrent use.
type Expression struct {
	compiled
	copies record.Path // set if the expression is just this path
}

// ErrNoValue is the error of an expression that cannot be evaluated. It quotes nothing of the record.
var ErrNoValue = errors.New("the expression cannot be evaluated, since a field is missing or has the wrong type")

var (
	// pathOnly matches the spellings of a path that are no expressions, or that would be lists.
	pathOnly = regexp.MustCompile(`^(?:[.@][A-Za-z_@][\w@.-]*|[$%]\{[^}]*\}|(?:\[[A-Za-z_@][\w@./-]*\])+)$`)
	// keyOrArithmetic matches user-agent and labels.k8s.io/name, but not took/1000.
	keyOrArithmetic = regexp.MustCompile(`^[\w$.]+(?:[-/][A-Za-z_][\w.]*)+$`)
)

// UnmarshalText compiles an expression. One that is only a path may have any of a path's spellings.
func (e *Expression) UnmarshalText(text []byte) error {
	source := strings.TrimSpace(string(text))
	if pathOnly.MatchString(source) {
		path, err := record.ParsePath(source)
		if err != nil {
			return err
		}
		*e = Expression{compiled: compiled{text: source, paths: []record.Path{path}}, copies: path}
		return nil
	}
	if keyOrArithmetic.MatchString(source) {
		return fmt.Errorf("expression %q: %s; for arithmetic, put spaces around the sign", text, keyInBrackets)
	}
	result, err := compile(source, wantAnything)
	if err != nil {
		return fmt.Errorf("expression %q: %w", text, err)
	}
	*e = Expression{compiled: result}
	if result.isPath {
		e.copies = result.paths[0]
	}
	return nil
}

// Evaluate returns the expression's value, which lives as long as the record's batch. It is nil where
// the result is nil. The only error is ErrNoValue.
func (e *Expression) Evaluate(r *record.Record, tag string) (record.Value, error) {
	if e.copies.IsTag() {
		return encode(r.Batch(), tagValue(e.copies, tag))
	}
	if e.copies.IsZero() {
		return encode(r.Batch(), e.evaluate(r, tag))
	}
	if found := r.Get(e.copies); found.Kind() != record.Nil {
		return found, nil
	}
	return nil, nil
}

func encode(batch *record.Batch, v value) (record.Value, error) {
	switch v.kind {
	case failedKind:
		return nil, ErrNoValue
	case nilKind:
		return nil, nil
	case boolKind:
		return batch.NewBool(v.truth() == yes), nil
	case intKind:
		return batch.NewInt(v.number), nil
	case floatKind:
		return batch.NewFloat(v.float()), nil
	case textKind:
		return batch.NewText(v.bytes()), nil
	case encodedKind:
		return v.bytes(), nil
	}
	encoded := record.Value(appendAny(nil, v.other()))
	if !encoded.NestsWithin(record.MaxDepth - 1) {
		return nil, ErrNoValue
	}
	return encoded, nil
}

// appendAny appends a result of the virtual machine as msgpack. Keys are sorted, and a duration
// becomes its seconds.
func appendAny(dst []byte, result any) []byte {
	switch result := result.(type) {
	case nil:
		return msgp.AppendNil(dst)
	case time.Time:
		return record.AppendDate(dst, result)
	case time.Duration:
		return msgp.AppendFloat64(dst, result.Seconds())
	case fmt.Stringer:
		return msgp.AppendString(dst, result.String())
	}
	switch container := reflect.ValueOf(result); container.Kind() {
	case reflect.Slice:
		dst = msgp.AppendArrayHeader(dst, uint32(container.Len()))
		for i := range container.Len() {
			dst = appendAny(dst, container.Index(i).Interface())
		}
		return dst
	case reflect.Map:
		pairs := make(map[string]any, container.Len())
		for key, item := range container.Seq2() {
			pairs[fmt.Sprint(key)] = item.Interface()
		}
		dst = msgp.AppendMapHeader(dst, uint32(len(pairs)))
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			dst = appendAny(msgp.AppendString(dst, key), pairs[key])
		}
		return dst
	}
	encoded, err := msgp.AppendIntf(dst, result)
	if err != nil {
		return msgp.AppendNil(dst)
	}
	return encoded
}
