package condition

import (
	"fmt"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// Warning returns what is valid and yet hardly meant, or "". It catches level == debug, which
// compares two fields and so holds for every record that has neither.
func (c compiled) Warning() (warning string) {
	tree, err := parser.Parse(c.text)
	if err != nil {
		return ""
	}
	variables := variablesOf(&tree.Node)
	ast.Walk(&tree.Node, visitor(func(node *ast.Node) {
		for _, operand := range placesForText(*node) {
			if word, ok := operand.(*ast.IdentifierNode); ok && !strings.HasPrefix(word.Value, "$") && !variables[word.Value] {
				warning = fmt.Sprintf(`%s is read as a field; write "%[1]s" for the text, or $%[1]s if the field is meant`, word.Value)
			}
		}
	}))
	return warning
}

// placesForText returns the operands that a field is compared with.
func placesForText(node ast.Node) []ast.Node {
	comparison, ok := node.(*ast.BinaryNode)
	if !ok {
		return nil
	}
	switch comparison.Left.(type) {
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.NilNode:
		return nil
	}
	switch comparison.Operator {
	case "==", "!=", "contains", "startsWith", "endsWith", "matches":
		return []ast.Node{comparison.Right}
	case "in":
		if list, ok := comparison.Right.(*ast.ArrayNode); ok {
			return list.Nodes
		}
	}
	return nil
}
