package condition

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"sluice/internal/record"
)

// compiled is what a Condition and an Expression have in common.
type compiled struct {
	text     string
	evaluate evaluator
	paths    []record.Path
	isPath   bool // the text is nothing but paths[0]
}

// evaluator gives the value of an expression, or of a part of one, for a record.
type evaluator func(r *record.Record, tag string) value

// IsZero reports whether no text was given.
func (c compiled) IsZero() bool { return c.text == "" }

// String returns the text as it was written.
func (c compiled) String() string { return c.text }

// Paths returns what the text reads. A zero Path among them stands for the whole body.
// The slice must not be changed.
func (c compiled) Paths() []record.Path { return c.paths }

// resultType is the type that a text must have.
type resultType bool

const (
	wantBoolean  resultType = true
	wantAnything resultType = false
)

// compile returns an error of one line, which says where in the text the fault is.
func compile(source string, want resultType) (compiled, error) {
	result, err := build(source, want)
	located, ok := errors.AsType[*file.Error](err)
	if !ok {
		return result, err
	}
	return compiled{}, fmt.Errorf("%s at character %d%s", located.Message, located.From+1, adviceOn(source))
}

func build(source string, want resultType) (compiled, error) {
	if err := checkTypes(source, want); err != nil {
		return compiled{}, err
	}
	tree, paths, err := parse(source)
	if err != nil {
		return compiled{}, err
	}
	_, isPath := fieldOf(tree.Node)
	c := treeCompiler{source: tree.Source}
	evaluate := c.compile(tree.Node)
	return compiled{text: source, evaluate: evaluate, paths: paths, isPath: isPath}, c.err
}

// checkTypes has expr refuse what can never be evaluated, such as 1 + "a". It works on a tree of its
// own, since operators that have become calls of ours tell expr nothing about types.
func checkTypes(source string, want resultType) error {
	tree, _, err := parse(source)
	if err != nil {
		return err
	}
	ast.Walk(&tree.Node, visitor(callReaders))
	result, _, err := check(tree)
	if err != nil {
		return err
	}
	if want == wantBoolean && result != nil && result.Kind() != reflect.Bool && result.Kind() != reflect.Interface {
		return errorAt(tree.Node, fmt.Sprintf("expected true or false, found %s", result))
	}
	return nil
}

// treeCompiler turns a tree into evaluators, and collects the errors on the way.
type treeCompiler struct {
	source file.Source
	err    error
}

func (c *treeCompiler) compile(node ast.Node) evaluator {
	if literal, ok := literalOf(node); ok {
		return func(*record.Record, string) value { return literal }
	}
	if f, ok := fieldOf(node); ok {
		return f.reader()
	}
	switch node := node.(type) {
	case *ast.UnaryNode:
		if node.Operator == "!" || node.Operator == "not" {
			return apply(func(v value) value { return fromVerdict(-v.truth()) }, c.compile(node.Node))
		}
	case *ast.BinaryNode:
		if evaluate := c.compileBinary(node); evaluate != nil {
			return evaluate
		}
	case *ast.BuiltinNode:
		if l := loopFor(node); l != nil {
			l.program = c.compileProgram(node)
			return l.evaluate
		}
		if f := functionFor(node); f != nil {
			return apply(f, c.compile(node.Arguments[0]))
		}
	case *ast.MemberNode:
		if !node.Method {
			return c.compileOperands(member, node.Node, node.Property)
		}
	case *ast.ConditionalNode:
		return choose(c.compile(node.Cond), c.compile(node.Exp1), c.compile(node.Exp2))
	}
	return c.compileProgram(node)
}

func (c *treeCompiler) compileProgram(node ast.Node) evaluator {
	evaluate, err := compileProgram(&parser.Tree{Node: node, Source: c.source})
	c.err = errors.Join(c.err, err)
	return evaluate
}

// compileBinary returns nil for an operator that is left to the virtual machine.
func (c *treeCompiler) compileBinary(node *ast.BinaryNode) evaluator {
	switch node.Operator {
	case "&&", "and":
		return either(c.compile(node.Left), c.compile(node.Right), no)
	case "||", "or":
		return either(c.compile(node.Left), c.compile(node.Right), yes)
	case "??":
		return firstNotNil(c.compile(node.Left), c.compile(node.Right))
	case "in":
		if isMember := membershipFor(node.Right); isMember != nil {
			return apply(isMember, c.compile(node.Left))
		}
	}
	operate := operatorFor(node)
	if operate == nil {
		return nil
	}
	return c.compileOperands(operate, node.Left, node.Right)
}

func (c *treeCompiler) compileOperands(operate operator, leftNode, rightNode ast.Node) evaluator {
	literal, isLiteral := literalOf(rightNode)
	if f, isField := fieldOf(leftNode); isField && isLiteral && len(f.keys) > 0 {
		path := f.path() // a field against a literal is most conditions, and is spared two calls
		return func(r *record.Record, _ string) value { return operate(fromField(r.Get(path)), literal) }
	}
	left, right := c.compile(leftNode), c.compile(rightNode)
	return func(r *record.Record, tag string) value {
		a, b := left(r, tag), right(r, tag)
		if a.kind == failedKind || b.kind == failedKind {
			return failed()
		}
		return operate(a, b)
	}
}

func literalOf(node ast.Node) (value, bool) {
	switch node := node.(type) {
	case *ast.NilNode:
		return value{}, true
	case *ast.BoolNode:
		return boolean(node.Value), true
	case *ast.IntegerNode:
		return integer(int64(node.Value)), true
	case *ast.FloatNode:
		return float(node.Value), true
	case *ast.StringNode:
		return text(node.Value), true
	case *ast.UnaryNode:
		if number, _ := literalOf(node.Node); number.isNumber() && node.Operator == "-" {
			return arithmeticFor("-")(integer(0), number), true
		}
	}
	return value{}, false
}

// literalsOf returns nil unless all the nodes are literals.
func literalsOf(nodes []ast.Node) []value {
	literals := make([]value, len(nodes))
	for i, node := range nodes {
		literal, ok := literalOf(node)
		if !ok {
			return nil
		}
		literals[i] = literal
	}
	return literals
}

func apply(f function, argument evaluator) evaluator {
	return func(r *record.Record, tag string) value {
		v := argument(r, tag)
		if v.kind == failedKind {
			return v
		}
		return f(v)
	}
}

// either gives the decisive verdict if one of its operands does. expr would give up at the first
// operand that it cannot evaluate, even if the other one decides.
func either(left, right evaluator, decisive verdict) evaluator {
	return func(r *record.Record, tag string) value {
		first := left(r, tag).truth()
		if first == decisive {
			return fromVerdict(first)
		}
		second := right(r, tag).truth()
		if second == decisive || first != unknown {
			return fromVerdict(second)
		}
		return failed()
	}
}

func firstNotNil(first, second evaluator) evaluator {
	return func(r *record.Record, tag string) value {
		if v := first(r, tag); v.kind != nilKind {
			return v
		}
		return second(r, tag)
	}
}

func choose(condition, ifTrue, ifFalse evaluator) evaluator {
	return func(r *record.Record, tag string) value {
		switch condition(r, tag).truth() {
		case yes:
			return ifTrue(r, tag)
		case no:
			return ifFalse(r, tag)
		}
		return failed()
	}
}
