package process

import (
	"slices"
	"strings"

	"sluice/internal/config"
	"sluice/internal/record"
)

// A worker has these methods if it takes away fields that it does not name, or makes fields.
// They are for judging a configuration, so they go by names alone.
type (
	remover interface {
		// loses returns the name of what takes the field away, or nothing if it stays.
		loses(path record.Path) string
	}
	writer interface {
		mayWrite(path record.Path) bool
	}
)

// Loss is a keep or flatten step after which a field can no longer be read.
type Loss struct {
	At    config.Node // the step
	Cause string      // keep or flatten
}

// Loses reports whether a keep or flatten takes away the field at path, and no later step may bring it back.
func (c *Chain) Loses(path record.Path) (loss Loss, lost bool) {
	if c.IsEmpty() || path.IsZero() || path.IsTag() {
		return Loss{}, false
	}
	for _, s := range slices.Backward(c.steps) {
		w := s.newWorker()
		if w, ok := w.(remover); ok && w.loses(path) != "" {
			return Loss{At: s.at, Cause: w.loses(path)}, true
		}
		if w, ok := w.(writer); ok && w.mayWrite(path) {
			break
		}
	}
	return Loss{}, false
}

// MayWrite reports whether some step may write the field at path.
func (c *Chain) MayWrite(path record.Path) bool {
	return !c.IsEmpty() && slices.ContainsFunc(c.steps, func(s *step) bool {
		w, ok := s.newWorker().(writer)
		return ok && w.mayWrite(path)
	})
}

// keysInside returns the keys of path below the map at outer, or nil if it does not lie inside.
func keysInside(outer, path record.Path) []string {
	around, keys := outer.Keys(), path.Keys()
	if len(keys) <= len(around) || !slices.Equal(keys[:len(around)], around) {
		return nil
	}
	return keys[len(around):]
}

// overlap reports whether two paths name one field, or one a field inside the other.
func overlap(a, b record.Path) bool {
	return strings.HasPrefix(a.String()+".", b.String()+".") || strings.HasPrefix(b.String()+".", a.String()+".")
}

func (m *modifier) loses(path record.Path) string {
	keys := keysInside(m.keepIn, path)
	if m.kept == nil || keys == nil || m.kept.holds(keys) {
		return ""
	}
	// In a dotted path, the last names may be one key, as in labels.app.kubernetes.io/name.
	outer, all := len(m.keepIn.Keys()), len(path.Keys())
	for i := range len(keys) - 1 {
		joined := append(slices.Clone(keys[:i]), strings.Join(keys[i:], "."))
		if findsJoined(path, outer+i, all) && m.kept.holds(joined) {
			return ""
		}
	}
	return "keep"
}

// holds reports whether the field at the end of keys, or a map around it, is in the set. Outside the
// Kubernetes metadata a field inside it will do, since the template $user.id says only that it reads user.
func (set fieldSet) holds(keys []string) bool {
	var walker setWalker
	inSet := false
	for i := 0; i < len(keys) && !inSet; i++ {
		inSet, set = walker.enter(set, []byte(keys[i]))
	}
	return inSet || len(set) > 0 && !isMetadataKey([]byte(keys[0]))
}

func (m *modifier) mayWrite(path record.Path) bool {
	return slices.ContainsFunc(m.renamings, func(r renaming) bool { return overlap(r.to.path, path) }) ||
		slices.ContainsFunc(m.assignments, func(a assignment) bool { return overlap(a.to.path, path) }) ||
		slices.ContainsFunc(m.computations, func(c computation) bool { return overlap(c.to.path, path) })
}

func (w *flattener) loses(path record.Path) string {
	keys := keysInside(w.in, path)
	flat := append(w.in.Keys(), strings.Join(keys, w.separator))
	if len(keys) < 2 || nestedValue(flat, anyValue).Get(path) != nil {
		return ""
	}
	return "flatten"
}

func (w *flattener) mayWrite(path record.Path) bool {
	keys := keysInside(w.in, path)
	return len(keys) == 1 && strings.Contains(keys[0], w.separator)
}

func (s *fieldStep) mayWrite(path record.Path) bool {
	isMetadata := isMetadataKey([]byte(path.Keys()[0]))
	return slices.ContainsFunc(s.choices, func(from fieldChoice) bool {
		to := from.destination
		if to != nil && !to.varies && !to.name.path.IsZero() {
			return overlap(to.name.path, path)
		}
		if to == nil && s.field.makes == oneValue && from.glob == nil {
			return overlap(from.name.path, path)
		}
		return !isMetadata // the record chooses the names
	})
}
