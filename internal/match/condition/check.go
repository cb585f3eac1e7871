package condition

import (
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"

	"sluice/internal/match/regex"
)

const keyInBrackets = `a key with - or / goes in brackets, as in labels["app-name"] or $env["user-agent"]`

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
		return errorAt(arithmetic, keyInBrackets+"; this is arithmetic")
	}
	return nil
}

// bareRecord matches the way in which Ruby and Lua filters name a field.
var bareRecord = regexp.MustCompile(`(?:^|[\s(!])record\[['"]`)

// checkForeignSpelling refuses what other tools read as a field, and expr as something else.
// It runs once the fields are marked.
func checkForeignSpelling(node ast.Node) error {
	switch node := node.(type) {
	case *ast.MemberNode:
		if list, ok := node.Node.(*ast.ArrayNode); ok && len(list.Nodes) == 1 {
			return errorAt(list, `write a nested field like kubernetes.labels["app-name"]`)
		}
		f, isField := fieldOf(node.Node)
		if _, isIndex := literalOf(node.Property); isField && f.inBrackets && !isIndex {
			return errorAt(node, keyInBrackets)
		}
		if isField && f.tag.IsTag() {
			return errorAt(node, "a part of the tag is chosen by number, as in $TAG[1] or $TAG[-1]")
		}
	case *ast.BinaryNode:
		_, leftIsLiteral := literalOf(node.Left)
		if _, ok := loneField(node.Right); ok && leftIsLiteral && node.Operator == "in" {
			return errorAt(node.Right, `this is a list of one field; to look inside the field, leave out the brackets, as in "error" in tags`)
		}
		if pattern, ok := node.Right.(*ast.StringNode); ok && node.Operator == "matches" {
			if err := regex.CheckSlips(pattern.Value); err != nil {
				return errorAt(pattern, err.Error())
			}
		}
		return checkUnquotedKey(node)
	}
	return nil
}
