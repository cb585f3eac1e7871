package condition

import (
	"fmt"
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

// The functions that rewritten trees call. Users cannot spell these names.
const (
	readFunction   = "read field"
	memberFunction = "read member"
)

// evaluation is a program's environment, and the machine that runs it.
type evaluation struct {
	record  *record.Record
	tag     string
	machine vm.VM
}

// reader decodes one field, when the program gets to it.
type reader struct {
	field field
	path  record.Path
}

// compileProgram compiles any expression for expr's machine.
func compileProgram(tree *parser.Tree) (test, error) {
	ast.Walk(&tree.Node, visitor(callReaders))
	settings := conf.CreateNew()
	expr.Function(readFunction, func(arguments ...any) (any, error) {
		return arguments[1].(*reader).read(arguments[0].(*evaluation)), nil
	})(settings)
	expr.Function(memberFunction, func(arguments ...any) (any, error) {
		return member(arguments[0], arguments[1]), nil
	})(settings)
	result, err := checker.Check(tree, settings)
	if err != nil {
		return nil, err
	}
	if result != nil && result.Kind() != reflect.Bool && result.Kind() != reflect.Interface {
		return nil, errorAt(tree.Node, fmt.Sprintf("expected true or false, found %s", result))
	}
	program, err := compiler.Compile(tree, settings)
	if err != nil {
		return nil, err
	}
	idle := sync.Pool{New: func() any { return new(evaluation) }}
	return func(r *record.Record, tag string) verdict {
		e := idle.Get().(*evaluation)
		e.record, e.tag = r, tag
		result, _ := e.machine.Run(program, e) // after an error there is no result
		e.record, e.tag = nil, ""
		idle.Put(e)
		if truth, ok := result.(bool); ok {
			return verdictOf(truth)
		}
		return unknown
	}, nil
}

func callReaders(node *ast.Node) {
	call := func(name string, arguments ...ast.Node) {
		ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments})
	}
	if f, ok := fieldOf(*node); ok {
		call(readFunction, &ast.IdentifierNode{Value: "$env"}, &ast.ConstantNode{Value: &reader{f, f.path()}})
	} else if access, ok := (*node).(*ast.MemberNode); ok && !access.Method {
		call(memberFunction, access.Node, access.Property)
	}
}

func (r *reader) read(e *evaluation) any {
	switch {
	case r.field.isTag:
		return e.tag
	case r.path.IsZero():
		return record.Value(e.record.View().AppendBody(nil)).Any()
	}
	value := e.record.Get(r.path).Any()
	if huge, ok := value.(uint64); ok {
		return float64(huge) // expr would compare it as a negative int
	}
	return value
}

// member is container[key], but nil where expr would fail: items[3].name with no such item.
func member(container, key any) any {
	in, at := reflect.ValueOf(container), reflect.ValueOf(key)
	switch {
	case in.Kind() == reflect.Map && at.IsValid() && at.Comparable() && at.Type().AssignableTo(in.Type().Key()):
		if found := in.MapIndex(at); found.IsValid() {
			return found.Interface()
		}
	case in.Kind() == reflect.Slice && at.CanInt():
		index := int(at.Int())
		if index < 0 {
			index += in.Len()
		}
		if index >= 0 && index < in.Len() {
			return in.Index(index).Interface()
		}
	}
	return nil
}
