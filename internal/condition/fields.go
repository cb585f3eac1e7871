package condition

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"

	"sluice/internal/record"
)

// field stands in the tree, as a constant, for a whole chain of names such as kubernetes.labels.app.
type field struct {
	keys  []string // none for the whole body
	isTag bool
}

func fieldOf(node ast.Node) (field, bool) {
	constant, ok := node.(*ast.ConstantNode)
	if !ok {
		return field{}, false
	}
	f, ok := constant.Value.(field)
	return f, ok
}

// path also finds keys with dots in them, as a dotted field path does.
func (f field) path() record.Path {
	dotted, err := record.ParsePath(strings.Join(f.keys, "."))
	if err == nil && slices.Equal(dotted.Keys(), f.keys) {
		return dotted
	}
	if len(f.keys) < 2 {
		return record.KeyPath(f.keys...)
	}
	last := len(f.keys) - 1
	return field{keys: f.keys[:last]}.path().Join(record.KeyPath(f.keys[last]))
}

type visitor func(node *ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// markFields replaces names with fields. Since no name is left for expr to look up, a field may be
// called what one of its functions is called.
func markFields(root *ast.Node) (err error) {
	variables := variablesOf(root)
	ast.Walk(root, visitor(func(node *ast.Node) {
		if call, ok := (*node).(*ast.CallNode); ok {
			err = errors.Join(err, checkCall(call))
		}
	}))
	ast.Walk(root, visitor(func(node *ast.Node) {
		if f, ok := asField(*node, variables); ok {
			ast.Patch(node, &ast.ConstantNode{Value: f})
		} else if binary, ok := (*node).(*ast.BinaryNode); ok {
			err = errors.Join(err, checkUnquotedKey(binary))
		}
	}))
	return err
}

// variablesOf returns the names that let declares.
func variablesOf(root *ast.Node) map[string]bool {
	variables := map[string]bool{}
	ast.Walk(root, visitor(func(node *ast.Node) {
		if declaration, ok := (*node).(*ast.VariableDeclaratorNode); ok {
			variables[declaration.Name] = true
		}
	}))
	return variables
}

// asField relies on the node's children having been replaced already.
func asField(node ast.Node, variables map[string]bool) (field, bool) {
	switch node := node.(type) {
	case *ast.IdentifierNode:
		switch node.Value {
		case "$tag", "$TAG":
			return field{isTag: true}, true
		case "$env":
			return field{}, true
		}
		return field{keys: []string{strings.TrimPrefix(node.Value, "$")}}, !variables[node.Value]
	case *ast.MemberNode:
		outer, isField := fieldOf(node.Node)
		if key, isKey := node.Property.(*ast.StringNode); isField && isKey && !outer.isTag && !node.Method {
			return field{keys: append(slices.Clone(outer.keys), key.Value)}, true
		}
	case *ast.ChainNode:
		return fieldOf(node.Node)
	}
	return field{}, false
}

func errorAt(node ast.Node, message string) error {
	return &file.Error{Location: node.Location(), Message: message}
}

// checkCall refuses calls that would fail on every record. Built-in functions are no CallNodes,
// and of all values only dates, durations and time zones have methods.
func checkCall(call *ast.CallNode) error {
	method, ok := call.Callee.(*ast.MemberNode)
	if !ok {
		return errorAt(call, "unknown function "+call.Callee.String())
	}
	name := strings.Trim(method.Property.String(), `"`)
	for _, receiver := range []any{time.Time{}, time.Duration(0), time.UTC} {
		if _, exists := reflect.TypeOf(receiver).MethodByName(name); exists {
			return nil
		}
	}
	return errorAt(call, "unknown method "+name+`; write log contains "x" or lower(log), not log.contains("x")`)
}

// checkUnquotedKey catches labels.app-name == "x", which reads as a subtraction and is never true.
func checkUnquotedKey(comparison *ast.BinaryNode) error {
	arithmetic, ok := comparison.Left.(*ast.BinaryNode)
	if !ok || arithmetic.Operator != "-" && arithmetic.Operator != "/" {
		return nil
	}
	operand := comparison.Right
	if list, ok := operand.(*ast.ArrayNode); ok && len(list.Nodes) > 0 {
		operand = list.Nodes[0]
	}
	switch operand.(type) {
	case *ast.StringNode, *ast.NilNode:
		return errorAt(arithmetic, `a key with - or / goes in brackets, as in labels["app-name"] or $env["user-agent"]; this is arithmetic`)
	}
	return nil
}
