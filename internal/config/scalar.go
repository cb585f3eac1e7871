package config

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"
)

func (n Node) decodeScalar(target reflect.Value, setting Setting) {
	if n.kind != Scalar {
		n.Errorf("expected a single value, found %s", n.kind)
		return
	}
	// A copy, so that a bad value leaves the default in place.
	value := reflect.New(target.Type()).Elem()
	value.Set(target)
	err := parseScalar(n.text, n.origin.Dir, value)
	if err == nil {
		err = setting.admit(n.text, value)
	}
	if err != nil {
		n.Errorf("%v", err)
		return
	}
	if doubtful, ok := value.Interface().(Doubtful); ok && doubtful.Doubt() != "" {
		n.Warnf("%s", doubtful.Doubt())
	}
	target.Set(value)
}

// Doubtful is a setting's value that can be valid and yet hardly what was meant.
type Doubtful interface {
	// Doubt returns the warning, or "".
	Doubt() string
}

func parseScalar(text, dir string, into reflect.Value) (err error) {
	trimmed := strings.TrimSpace(text)
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(trimmed))
	case *time.Duration:
		*target, err = ParseDuration(trimmed)
		return err
	case *File:
		if text != "" && text != "-" && !filepath.IsAbs(text) {
			text = filepath.Join(dir, text)
		}
	}
	digits := strings.ReplaceAll(trimmed, "_", "")
	switch {
	case into.Kind() == reflect.String:
		into.SetString(text)
	case into.Kind() == reflect.Bool:
		truth, err := ParseBool(trimmed)
		into.SetBool(truth)
		return err
	case into.CanInt():
		number, err := strconv.ParseInt(digits, 10, into.Type().Bits())
		if into.SetInt(number); errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("%q is too large", text)
		} else if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
	case into.CanFloat():
		number, err := strconv.ParseFloat(digits, 64)
		if into.SetFloat(number); err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return fmt.Errorf("%q is not a number", text)
		}
	default:
		return fmt.Errorf("settings of type %s cannot be decoded", into.Type())
	}
	return nil
}

// admit holds a value against the setting's tags, and gives an enum its proper spelling.
func (s Setting) admit(text string, value reflect.Value) error {
	if s.Required && text == "" {
		return errors.New("is empty")
	}
	if s.Enum != nil {
		name, ok := Lookup(text, s.Enum)
		if !ok {
			return fmt.Errorf("unknown value %q%s", text, Hint(text, s.Enum))
		}
		value.SetString(name)
	}
	if !value.CanInt() && !value.CanFloat() {
		return nil
	}
	bound := func(text string) float64 {
		limit := reflect.New(value.Type()).Elem()
		_ = parseScalar(text, "", limit) // from a struct tag, not from the user
		return asFloat(limit)
	}
	switch number := asFloat(value); {
	case s.Positive && number <= 0:
		return fmt.Errorf("%q must be more than 0", text)
	case s.Min != "" && number < bound(s.Min):
		return fmt.Errorf("%q must be at least %s", text, s.Min)
	case s.Max != "" && number > bound(s.Max):
		return fmt.Errorf("%q must be at most %s", text, s.Max)
	}
	return nil
}

func asFloat(number reflect.Value) float64 { return number.Convert(reflect.TypeFor[float64]()).Float() }
