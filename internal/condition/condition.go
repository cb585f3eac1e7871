// Package condition evaluates the expr-lang conditions that routes and processors take as `if`.
package condition

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"sluice/internal/record"
)

// Condition is a compiled condition. It is safe for concurrent use. The zero Condition always holds.
type Condition struct {
	text string
	test test
}

// test judges a record.
type test func(r *record.Record, tag string) verdict

// verdict has a third value for what cannot be evaluated, such as a missing field's being above 5.
// It spreads through &&, || and ! as NULL does in SQL.
type verdict int8

const (
	no verdict = iota - 1
	unknown
	yes
)

func verdictOf(truth bool) verdict {
	if truth {
		return yes
	}
	return no
}

// UnmarshalText compiles a condition. Blank text is the zero Condition.
func (c *Condition) UnmarshalText(text []byte) error {
	if len(bytes.TrimSpace(text)) == 0 {
		*c = Condition{}
		return nil
	}
	compiled, err := compile(string(text), withShortcut)
	if located, ok := errors.AsType[*file.Error](err); ok {
		// Its own text spans several lines.
		err = fmt.Errorf("%s at character %d", located.Message, located.From+1)
	}
	if err != nil {
		return fmt.Errorf("condition %q: %w", text, err)
	}
	*c = Condition{text: string(text), test: compiled}
	return nil
}

// IsZero reports whether no condition was given.
func (c Condition) IsZero() bool { return c.test == nil }

// String returns the condition as it was written.
func (c Condition) String() string { return c.text }

// Holds reports whether the condition is true of a record. One that cannot be evaluated is not.
func (c Condition) Holds(r *record.Record, tag string) bool {
	return c.test == nil || c.test(r, tag) == yes
}

// compile hands each operand of the outer logic, with its program, to speedUp.
func compile(text string, speedUp func(ast.Node, test) test) (test, error) {
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, err
	}
	if err := markFields(&tree.Node); err != nil {
		return nil, err
	}
	return compileLogic(tree.Node, func(node ast.Node) (test, error) {
		// The program's compiler rewrites the tree, so speedUp has to read it first.
		var program test
		fast := speedUp(node, func(r *record.Record, tag string) verdict { return program(r, tag) })
		program, err = compileProgram(&parser.Tree{Node: node, Source: tree.Source})
		return fast, err
	})
}

// compileLogic evaluates the outer &&, || and ! itself, because expr gives up on the whole
// condition at the first operand that it cannot evaluate, even if another one decides it.
func compileLogic(node ast.Node, compileOperand func(ast.Node) (test, error)) (test, error) {
	switch node := node.(type) {
	case *ast.UnaryNode:
		if node.Operator == "!" || node.Operator == "not" {
			inner, err := compileLogic(node.Node, compileOperand)
			return func(r *record.Record, tag string) verdict { return -inner(r, tag) }, err
		}
	case *ast.BinaryNode:
		decisive, isLogic := map[string]verdict{"&&": no, "and": no, "||": yes, "or": yes}[node.Operator]
		if !isLogic {
			break
		}
		left, err := compileLogic(node.Left, compileOperand)
		if err != nil {
			return nil, err
		}
		right, err := compileLogic(node.Right, compileOperand)
		return either(left, right, decisive), err
	}
	return compileOperand(node)
}

// either gives the decisive verdict if one of the tests does.
func either(left, right test, decisive verdict) test {
	return func(r *record.Record, tag string) verdict {
		first := left(r, tag)
		if first == decisive {
			return first
		}
		if second := right(r, tag); second == decisive || first != unknown {
			return second
		}
		return unknown
	}
}
