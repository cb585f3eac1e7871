package condition

import (
	"cmp"
	"math"
	"regexp"
	"strings"
	"unsafe"

	"github.com/expr-lang/expr/ast"

	"sluice/internal/record"
)

// scalar is a field's value or a literal, read without allocating.
type scalar struct {
	kind    record.Kind // Nil, Bool, Integer, Float or String
	text    string
	integer int64 // or a boolean, as a verdict
	float   float64
}

// withShortcut answers the usual kind of operand, a field held against a literal, straight from the
// record's bytes. Other operands, and values that are no scalars, are left to the program.
func withShortcut(node ast.Node, program test) test {
	binary, ok := node.(*ast.BinaryNode)
	if !ok {
		return program
	}
	f, ok := fieldOf(binary.Left)
	judge := judgeFor(binary.Operator, binary.Right)
	if !ok || judge == nil {
		return program
	}
	if f.isTag {
		return func(_ *record.Record, tag string) verdict { return judge(scalar{kind: record.String, text: tag}) }
	}
	path := f.path()
	if path.IsZero() {
		return program
	}
	return func(r *record.Record, tag string) verdict {
		if value, ok := scalarOf(r.Get(path)); ok {
			return judge(value)
		}
		return program(r, tag)
	}
}

// scalarOf returns text that lives only as long as the value.
func scalarOf(value record.Value) (s scalar, ok bool) {
	switch s.kind = value.Kind(); s.kind {
	case record.Missing, record.Nil:
		return scalar{kind: record.Nil}, true
	case record.String, record.Binary:
		text, _ := value.Text()
		return scalar{kind: record.String, text: unsafe.String(unsafe.SliceData(text), len(text))}, true
	case record.Bool:
		truth, _ := value.Bool()
		return boolean(truth), true
	case record.Integer:
		s.integer, ok = value.Int()
		s.float = float64(s.integer)
	case record.Float:
		s.float, _ = value.Float()
		ok = !math.IsNaN(s.float)
	}
	return s, ok
}

func boolean(truth bool) scalar { return scalar{kind: record.Bool, integer: int64(verdictOf(truth))} }

func literalOf(node ast.Node) (scalar, bool) {
	switch node := node.(type) {
	case *ast.NilNode:
		return scalar{kind: record.Nil}, true
	case *ast.BoolNode:
		return boolean(node.Value), true
	case *ast.IntegerNode:
		return scalar{kind: record.Integer, integer: int64(node.Value), float: float64(node.Value)}, true
	case *ast.FloatNode:
		return scalar{kind: record.Float, float: node.Value}, true
	case *ast.StringNode:
		return scalar{kind: record.String, text: node.Value}, true
	}
	return scalar{}, false
}

func (s scalar) isNumber() bool { return s.kind == record.Integer || s.kind == record.Float }

// compare orders two numbers or two texts.
func (s scalar) compare(other scalar) (order int, ok bool) {
	switch {
	case s.kind == record.String && other.kind == record.String:
		return strings.Compare(s.text, other.text), true
	case s.kind == record.Integer && other.kind == record.Integer:
		return cmp.Compare(s.integer, other.integer), true
	}
	return cmp.Compare(s.float, other.float), s.isNumber() && other.isNumber()
}

func (s scalar) equals(other scalar) bool {
	if s.kind != other.kind {
		return s.isNumber() && other.isNumber() && s.float == other.float
	}
	return s == other
}

// judgeFor returns nil if it has no shortcut for the operator and its right side.
func judgeFor(operator string, right ast.Node) func(scalar) verdict {
	if list, ok := right.(*ast.ArrayNode); ok && operator == "in" {
		return oneOf(list.Nodes)
	}
	literal, ok := literalOf(right)
	if !ok {
		return nil
	}
	switch operator {
	case "==", "!=":
		wanted := operator == "=="
		return func(s scalar) verdict { return verdictOf(s.equals(literal) == wanted) }
	case "<":
		return ordered(literal, -1, -1)
	case "<=":
		return ordered(literal, -1, 0)
	case ">":
		return ordered(literal, 1, 1)
	case ">=":
		return ordered(literal, 0, 1)
	}
	if literal.kind != record.String {
		return nil
	}
	switch operator {
	case "contains":
		return onText(func(text string) bool { return strings.Contains(text, literal.text) })
	case "startsWith":
		return onText(func(text string) bool { return strings.HasPrefix(text, literal.text) })
	case "endsWith":
		return onText(func(text string) bool { return strings.HasSuffix(text, literal.text) })
	case "matches":
		if pattern, err := regexp.Compile(literal.text); err == nil { // the program's compiler reports the error
			return onText(pattern.MatchString)
		}
	}
	return nil
}

func oneOf(nodes []ast.Node) func(scalar) verdict {
	literals := make([]scalar, len(nodes))
	for i, node := range nodes {
		var ok bool
		if literals[i], ok = literalOf(node); !ok {
			return nil
		}
	}
	return func(s scalar) verdict {
		for _, literal := range literals {
			if s.equals(literal) {
				return yes
			}
		}
		return no
	}
}

func ordered(literal scalar, lowest, highest int) func(scalar) verdict {
	return func(s scalar) verdict {
		if order, ok := s.compare(literal); ok {
			return verdictOf(order >= lowest && order <= highest)
		}
		return unknown
	}
}

func onText(holds func(string) bool) func(scalar) verdict {
	return func(s scalar) verdict {
		switch s.kind {
		case record.String:
			return verdictOf(holds(s.text))
		case record.Nil:
			return no
		}
		return unknown
	}
}
