// Package regex matches the backtracking expressions that Logstash and LogHub users bring, on bytes.
//
// regexp2 parses an expression, and a small machine of our own runs it. That machine needs no
// conversion to runes, and it counts its work in steps rather than by the clock: a line gets the
// same answer on a starved CPU as on an idle one, and no timer runs in the background.
//
// Text is UTF-8. Each invalid byte is one character, equal to U+FFFD. Offsets count bytes.
package regex

import (
	"errors"
	"fmt"

	"github.com/dlclark/regexp2/v2/syntax"
)

// Dialect is the language that an expression is written in.
type Dialect int

const (
	// Ruby is the dialect of Logstash's patterns. Only named groups capture.
	Ruby Dialect = iota
	// Java is the dialect of java.util.regex. All groups capture.
	Java
)

// Regex is a compiled expression. Goroutines may share it.
type Regex struct {
	program []instruction
	names   []string
	slots   int // two for each group, then the program's own
	choices int // instructions that can remember a failure

	needle    []byte // text that every match contains, if any
	opening   *instruction
	prefix    *prefixFilter
	automaton *automaton // nil if the machine does all the work
}

// Compile compiles an expression.
func Compile(expression string, dialect Dialect) (*Regex, error) {
	translated, tree, err := parse(expression, dialect)
	if err != nil {
		return nil, err
	}
	return compile(tree, translated.names, dialect)
}

// Names returns the name of each group, by number; it is empty for an unnamed one. Group 0 is the
// whole match. A name may hold any character but '>', and may occur more than once.
func (r *Regex) Names() []string { return r.names }

func parse(expression string, dialect Dialect) (*translation, *syntax.RegexNode, error) {
	translated, err := translate(expression, dialect)
	if err != nil {
		return nil, nil, err
	}
	tree, err := syntax.Parse(translated.String(), syntax.ParseOptions{RegexOptions: translated.options()})
	if err != nil {
		// The parser's own message quotes the translation, which the user has never seen.
		if cause, ok := errors.AsType[*syntax.Error](err); ok {
			err = fmt.Errorf(cause.Code.String(), cause.Args...)
		}
		return nil, nil, err
	}
	return translated, tree.Root.Children[0], nil
}
