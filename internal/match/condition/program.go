package condition

import (
	"reflect"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"sluice/internal/record"
)

// callFunction is the one function that rewritten trees call. Users cannot spell its name.
const callFunction = "call sluice"

// callback is the first argument of callFunction, and is given the others.
type callback struct {
	call func(arguments []any) (any, error)
}

// evaluation is a program's environment, and the machine that runs it.
type evaluation struct {
	record  *record.Record
	tag     string
	machine vm.VM
}

// check runs expr's type checker, and returns the settings to compile the tree with.
func check(tree *parser.Tree) (reflect.Type, *conf.Config, error) {
	settings := conf.CreateNew()
	expr.Function(callFunction, func(arguments ...any) (any, error) {
		return arguments[0].(*callback).call(arguments[1:])
	})(settings)
	result, err := checker.Check(tree, settings)
	return result, settings, err
}

// compileProgram compiles any expression for expr's virtual machine. It changes the tree.
func compileProgram(tree *parser.Tree) (evaluator, error) {
	ast.Walk(&tree.Node, visitor(callOperators))
	ast.Walk(&tree.Node, visitor(callReaders))
	_, settings, err := check(tree)
	if err != nil {
		return nil, err
	}
	program, err := compiler.Compile(tree, settings)
	if err != nil {
		return nil, err
	}
	idle := sync.Pool{New: func() any { return new(evaluation) }}
	return func(r *record.Record, tag string) value {
		e := idle.Get().(*evaluation)
		e.record, e.tag = r, tag
		result, err := e.machine.Run(program, e)
		e.record, e.tag = nil, ""
		idle.Put(e)
		if err != nil {
			return failed()
		}
		return fromAny(result)
	}, nil
}

func replaceWithCall(node *ast.Node, call func(arguments []any) (any, error), arguments ...ast.Node) {
	arguments = append([]ast.Node{&ast.ConstantNode{Value: &callback{call}}}, arguments...)
	ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: callFunction}, Arguments: arguments})
}

// callReaders has the program decode a field only when it gets to it.
func callReaders(node *ast.Node) {
	if f, ok := fieldOf(*node); ok {
		read := f.reader()
		replaceWithCall(node, func(arguments []any) (any, error) {
			e := arguments[0].(*evaluation)
			return read(e.record, e.tag).decoded(), nil
		}, &ast.IdentifierNode{Value: "$env"})
	} else if access, ok := (*node).(*ast.MemberNode); ok && !access.Method {
		replaceWithCall(node, func(arguments []any) (any, error) {
			return resultOf(member(fromAny(arguments[0]), fromAny(arguments[1])))
		}, access.Node, access.Property)
	}
}

// callOperators gives operators and functions the same meaning inside a program as outside.
func callOperators(node *ast.Node) {
	switch found := (*node).(type) {
	case *ast.BinaryNode:
		if operate := operatorFor(found); operate != nil {
			replaceWithCall(node, func(arguments []any) (any, error) {
				return resultOf(operate(fromAny(arguments[0]), fromAny(arguments[1])))
			}, found.Left, found.Right)
		}
	case *ast.BuiltinNode:
		if f := functionFor(found); f != nil {
			replaceWithCall(node, func(arguments []any) (any, error) {
				return resultOf(f(fromAny(arguments[0])))
			}, found.Arguments[0])
		}
	}
}

func resultOf(v value) (any, error) {
	if v.kind == failedKind {
		return nil, ErrNoValue
	}
	return v.decoded(), nil
}
