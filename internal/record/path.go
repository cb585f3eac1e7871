package record

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Path names a field at any depth. The zero Path names nothing.
type Path struct {
	steps []step
}

// step is one level of a path. Its first key is its own; in a dotted path, keys[n] is that key
// joined with the n after it, for records whose keys contain dots.
type step struct {
	keys [][]byte
}

// ParsePath reads `a.b.c` or `$a['b']['c']`.
func ParsePath(text string) (Path, error) {
	if strings.HasPrefix(text, "$") {
		path, rest, err := cutAccessor(text)
		if err == nil && rest != "" {
			err = fmt.Errorf("unexpected %q", rest)
		}
		if err != nil {
			return Path{}, fmt.Errorf("field path %q: %w; write it like $kubernetes['labels']['app']", text, err)
		}
		return path, nil
	}
	names := strings.Split(text, ".")
	if slices.Contains(names, "") {
		return Path{}, fmt.Errorf("field path %q has an empty key; write it like kubernetes.labels.app", text)
	}
	if strings.Contains(text, "['") {
		return Path{}, fmt.Errorf("field path %q needs a $ in front to use brackets", text)
	}
	steps := make([]step, len(names))
	for i := range names {
		for end := i + 1; end <= len(names); end++ {
			steps[i].keys = append(steps[i].keys, []byte(strings.Join(names[i:end], ".")))
		}
	}
	return Path{steps}, nil
}

// cutAccessor reads the `$a['b']` that text starts with. `$['a b']` quotes the first key too.
func cutAccessor(text string) (path Path, rest string, err error) {
	var keys []string
	rest = strings.TrimLeftFunc(text[1:], isNameChar)
	if name := text[1 : len(text)-len(rest)]; name != "" {
		keys = append(keys, name)
	}
	for strings.HasPrefix(rest, "[") {
		if len(rest) < 2 || rest[1] != '\'' && rest[1] != '"' {
			return Path{}, "", errors.New("a key in brackets needs quotes")
		}
		key, after, closed := strings.Cut(rest[2:], rest[1:2]+"]")
		if !closed {
			return Path{}, "", errors.New("a bracket is not closed")
		}
		keys, rest = append(keys, key), after
	}
	if len(keys) == 0 {
		return Path{}, "", errors.New("a key must follow the $")
	}
	return KeyPath(keys...), rest, nil
}

func isNameChar(c rune) bool {
	return c == '_' || c == '@' || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
}

// KeyPath returns the path of exactly these keys, whatever characters they hold.
func KeyPath(keys ...string) Path {
	var path Path
	for _, key := range keys {
		path.steps = append(path.steps, step{keys: [][]byte{[]byte(key)}})
	}
	return path
}

// UnmarshalText makes a Path usable as a setting.
func (p *Path) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePath(string(text))
	return err
}

// IsZero reports whether the path names nothing.
func (p Path) IsZero() bool { return len(p.steps) == 0 }

// Join returns the path to inner from the map at p.
func (p Path) Join(inner Path) Path { return Path{slices.Concat(p.steps, inner.steps)} }

// Keys returns the path's keys, one for each level.
func (p Path) Keys() []string {
	keys := make([]string, len(p.steps))
	for i, s := range p.steps {
		keys[i] = string(s.keys[0])
	}
	return keys
}

// String returns the keys with dots between them, for messages.
func (p Path) String() string { return strings.Join(p.Keys(), ".") }
