package regex

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dlclark/regexp2/v2/syntax"
)

const (
	endBeforeFinalNewline = `(?=\n?\z)`
	anyLineBreak          = `(?>\r\n|[\n-\r\x{85}\x{2028}\x{2029}])`
)

// translation rewrites an expression into the parser's dialect. Every group that captures becomes
// a numbered one, and its name is kept here.
type translation struct {
	strings.Builder
	dialect Dialect
	rest    string
	names   []string

	captureUnnamed bool
	javaMultiline  bool
	freeSpacing    bool
}

func translate(expression string, dialect Dialect) (*translation, error) {
	t := &translation{
		dialect:        dialect,
		rest:           expression,
		names:          []string{""},
		captureUnnamed: dialect == Java || hasNumberedReference(expression),
	}
	for t.rest != "" {
		if err := t.element(); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *translation) options() syntax.RegexOptions {
	if t.dialect == Ruby {
		return syntax.RE2 | syntax.Multiline
	}
	return syntax.RE2
}

func hasNumberedReference(expression string) bool {
	for i := 0; i+1 < len(expression); i++ {
		if expression[i] == '\\' {
			i++
			if '1' <= expression[i] && expression[i] <= '9' {
				return true
			}
		}
	}
	return false
}

// take consumes prefix if it comes next.
func (t *translation) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

// takeUntil consumes everything up to and including end, and returns what came before it.
func (t *translation) takeUntil(end string) (before string, found bool) {
	before, t.rest, found = strings.Cut(t.rest, end)
	return before, found
}

func (t *translation) takeBytes(n int) string {
	taken := t.rest[:min(n, len(t.rest))]
	t.rest = t.rest[len(taken):]
	return taken
}

func (t *translation) element() error {
	switch {
	case t.rest[0] == '\\':
		return t.escape()
	case t.take("["):
		return t.bracket()
	case t.take("("):
		return t.group()
	case t.freeSpacing && t.take("#"):
		t.takeUntil("\n")
	case t.dialect == Ruby && len(t.rest) > 2 && isDigit(t.rest[2]) && t.take("{,"):
		t.WriteString("{0,")
	case t.dialect == Ruby && (t.take("?*") || t.take("+*") || t.take("**")):
		t.WriteString("*") // Ruby lets a repetition be repeated
	case t.dialect == Java && !t.javaMultiline && t.take("$"):
		t.WriteString(endBeforeFinalNewline)
	default:
		t.WriteString(t.takeBytes(1))
	}
	return nil
}

func (t *translation) escape() error {
	if set, found := t.takeSetEscape(); found {
		t.WriteString(set.expression())
		return nil
	}
	switch {
	case t.take(`\Q`):
		quoted, _ := t.takeUntil(`\E`)
		t.WriteString(`\Q` + quoted + `\E`)
	case t.take(`\Z`):
		t.WriteString(endBeforeFinalNewline)
	case t.take(`\R`):
		t.WriteString(anyLineBreak)
	case t.take(`\k<`):
		name, _ := t.takeUntil(">")
		number := slices.Index(t.names, name)
		if number < 1 {
			return fmt.Errorf("reference to %q, which is no earlier group", name)
		}
		fmt.Fprintf(t, `\k<%d>`, number)
	default:
		escape := t.takeBytes(2)
		// The parser would take these for plain letters.
		if escape == `\K` || escape == `\X` || escape == `\g` {
			return fmt.Errorf("%s is not supported", escape)
		}
		t.WriteString(escape)
	}
	return nil
}

func (t *translation) group() error {
	switch {
	case t.take("?#"):
		t.takeUntil(")")
	case t.take("?<="):
		t.WriteString("(?<=")
	case t.take("?<!"):
		t.WriteString("(?<!")
	case t.take("?<"), t.take("?P<"):
		return t.namedGroup(">")
	case t.take("?'"):
		return t.namedGroup("'")
	case t.take("?("):
		return errors.New("conditional groups are not supported")
	case t.take("?"):
		t.WriteString("(?" + t.flags())
	case t.captureUnnamed:
		t.names = append(t.names, "")
		t.WriteString("(")
	default:
		t.WriteString("(?:")
	}
	return nil
}

func (t *translation) namedGroup(end string) error {
	name, closed := t.takeUntil(end)
	if !closed || name == "" {
		return fmt.Errorf("a group needs a name that ends in %s", end)
	}
	t.names = append(t.names, name)
	t.WriteString("(")
	return nil
}

// flags consumes the letters of (?flags) or (?flags:, and returns the parser's spelling of them.
func (t *translation) flags() string {
	flags := t.takeBytes(len(t.rest) - len(strings.TrimLeft(t.rest, "imsx-")))
	switchedOn, _, _ := strings.Cut(flags, "-")
	t.freeSpacing = t.freeSpacing || strings.Contains(switchedOn, "x")
	if t.dialect == Ruby {
		return strings.ReplaceAll(flags, "m", "s") // Ruby's m lets a dot match a newline
	}
	t.javaMultiline = t.javaMultiline || strings.Contains(switchedOn, "m")
	return flags
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
