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

// scalar returns the node's text as a value of target's type. For a bad value it reports why, and
// returns the setting's default, or nil if there is none.
func (g given) scalar(target reflect.Value) any {
	value, err := g.parse(target)
	if err == nil {
		if warner, ok := value.(Warner); ok && warner.Warning() != "" {
			g.Warnf("%s", warner.Warning())
		}
		return value
	}
	g.Errorf("%v", err)
	if g.rules.Default == "" {
		return nil
	}
	value, _ = g.defaultOf(g.rules).parse(target) // from a struct tag, not from the user
	return value
}

// Warner is a setting's value that can be valid and yet hardly what was meant.
type Warner interface {
	// Warning returns the message, or "" if all is well.
	Warning() string
}

// parse starts from a copy of target, which may hold defaults, and leaves target as it is.
func (g given) parse(target reflect.Value) (any, error) {
	if g.kind != Scalar {
		return nil, fmt.Errorf("expected a single value, found %s", g.kind)
	}
	value := reflect.New(target.Type()).Elem()
	value.Set(target)
	if err := parseScalar(g.text, g.origin.Dir, value); err != nil {
		return nil, err
	}
	if err := g.rules.admit(g.text, value); err != nil {
		return nil, err
	}
	return value.Interface(), nil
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
	// Numbers are decimal. mapstructure's own conversion would read 010 as 8, and empty text as 0.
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
		if errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("%q is too large", text)
		}
		if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
		into.SetInt(number)
	case into.CanFloat():
		number, err := strconv.ParseFloat(digits, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return fmt.Errorf("%q is not a number", text)
		}
		into.SetFloat(number)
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
