package regex

import (
	"errors"
	"strings"
)

// set is a character class in the parser's dialect. That dialect has neither nesting nor
// intersection, so what does not fit between one pair of brackets is said with look-ahead.
type set struct {
	members string   // what goes between brackets
	others  []string // expressions for further members
	also    string   // an expression that members must match too
	negated bool
}

func (s set) isFlat() bool { return len(s.others) == 0 && s.also == "" }

func (s set) expression() string {
	if s.isFlat() && s.negated {
		return "[^" + s.members + "]"
	} else if s.isFlat() {
		return "[" + s.members + "]"
	}
	choices := s.others
	if s.members != "" {
		choices = append(choices, "["+s.members+"]")
	}
	expression := "(?>" + strings.Join(choices, "|") + ")"
	if s.also != "" {
		expression = "(?:(?=" + s.also + ")" + expression + ")"
	}
	if s.negated {
		return "(?:(?!" + expression + ")(?s:.))"
	}
	return expression
}

func (s *set) add(other set) {
	if other.isFlat() && !other.negated {
		s.members += other.members
	} else {
		s.others = append(s.others, other.expression())
	}
}

// bracket translates a class whose opening bracket has been consumed.
func (t *translation) bracket() error {
	start := t.rest
	class, closed := t.class(true)
	if !closed {
		// In [^[] and the like, the inner bracket stands for itself.
		t.rest = start
		class, closed = t.class(false)
		if !closed {
			return errors.New("missing closing ]")
		}
	}
	t.WriteString(class.expression())
	return nil
}

func (t *translation) class(nesting bool) (class set, closed bool) {
	negated := t.take("^")
	if t.take("]") {
		class.members = `\]`
	}
	closed = t.addMembers(&class, nesting)
	class.negated = negated
	return class, closed
}

// addMembers consumes the rest of a class, with its closing bracket.
func (t *translation) addMembers(class *set, nesting bool) (closed bool) {
	rangeMayFollow := false
	for t.rest != "" {
		inner, isSet := t.takeNamedSet()
		switch {
		case isSet:
			class.add(inner)
		case t.take("]"):
			return true
		case nesting && t.take("["):
			inner, _ = t.class(true)
			class.add(inner)
			isSet = true
		case !strings.HasPrefix(t.rest, "&&]") && t.take("&&"):
			closed = t.addMembers(&inner, nesting)
			class.also = inner.expression()
			return closed
		case t.take("-"):
			if !rangeMayFollow || !t.characterFollows() {
				class.members += `\`
			}
			class.members += "-"
		case t.rest[0] == '^' || t.rest[0] == '[':
			class.members += `\` + t.takeBytes(1)
		case t.rest[0] == '\\':
			class.members += t.takeBytes(2)
		default:
			class.members += t.takeBytes(1)
		}
		rangeMayFollow = !isSet
	}
	return false
}

func (t *translation) characterFollows() bool {
	ahead := translation{dialect: t.dialect, rest: t.rest}
	_, isSet := ahead.takeSetEscape()
	return !isSet && !ahead.take("]") && !ahead.take("[")
}

// takeNamedSet consumes [:name:] or an escape that stands for a set.
func (t *translation) takeNamedSet() (set, bool) {
	start := t.rest
	if t.take("[:") {
		name, _ := t.takeUntil(":]")
		if named, known := t.posixSet(name); known {
			return named, true
		}
		t.rest = start
	}
	return t.takeSetEscape()
}

func (t *translation) takeSetEscape() (set, bool) {
	if len(t.rest) < 2 || t.rest[0] != '\\' {
		return set{}, false
	}
	switch letter := t.rest[1]; letter {
	case 'd', 'D', 's', 'S', 'w', 'W':
		return set{members: t.takeBytes(2)}, true
	case 'h', 'H':
		t.takeBytes(2)
		if t.dialect == Ruby {
			return set{members: `[:xdigit:]`, negated: letter == 'H'}, true
		}
		return set{members: `\t\p{Zs}`, negated: letter == 'H'}, true
	case 'p', 'P':
		escape := t.takeBytes(2)
		if !t.take("{") {
			return set{members: escape + t.takeBytes(1)}, true
		}
		name, _ := t.takeUntil("}")
		if named, known := t.posixSet(strings.ToLower(name)); known {
			named.negated = named.negated != (letter == 'P')
			return named, true
		}
		// Java writes the category L as IsL too, and the script Greek as IsGreek.
		return set{members: escape + "{" + strings.TrimPrefix(name, "Is") + "}"}, true
	}
	return set{}, false
}

// posixSet returns the set of a name such as alnum or ^alnum. Letters are those of every script in
// Ruby, and those of ASCII in Java.
func (t *translation) posixSet(name string) (set, bool) {
	name, negated := strings.CutPrefix(name, "^")
	var anyScript string
	switch name {
	case "alpha":
		anyScript = `\p{L}\p{M}`
	case "alnum":
		anyScript = `\p{L}\p{M}\p{Nd}`
	case "word":
		anyScript = `\p{L}\p{M}\p{Nd}\p{Pc}`
	case "lower":
		anyScript = `\p{Ll}`
	case "upper":
		anyScript = `\p{Lu}`
	case "graph":
		anyScript = `\p{L}\p{M}\p{N}\p{P}\p{S}`
	case "print":
		anyScript = `\p{L}\p{M}\p{N}\p{P}\p{S}\p{Zs}`
	case "ascii", "blank", "cntrl", "digit", "punct", "space", "xdigit":
	default:
		return set{}, false
	}
	if t.dialect == Ruby && anyScript != "" {
		return set{members: anyScript, negated: negated}, true
	}
	return set{members: "[:" + name + ":]", negated: negated}, true
}
