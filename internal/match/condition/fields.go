package condition

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"sluice/internal/record"
)

// field stands in the tree, as a constant, for a whole chain of names such as kubernetes.labels.app.
type field struct {
	keys []string    // none for the whole body
	tag  record.Path // in place of keys, for the tag or a part of it
	// inBrackets marks Logstash's spelling, in which a further [name] is a key too.
	inBrackets bool
}

func fieldOf(node ast.Node) (*field, bool) {
	constant, ok := node.(*ast.ConstantNode)
	if !ok {
		return nil, false
	}
	f, ok := constant.Value.(*field)
	return f, ok
}

// loneField returns the field in [name], which is how Logstash writes it.
func loneField(node ast.Node) (*field, bool) {
	list, ok := node.(*ast.ArrayNode)
	if !ok || len(list.Nodes) != 1 {
		return nil, false
	}
	return fieldOf(list.Nodes[0])
}

func (f *field) path() record.Path {
	if f.tag.IsTag() {
		return f.tag
	}
	return record.DottedPath(f.keys...)
}

func (f *field) reader() evaluator {
	path := f.path()
	switch {
	case path.IsTag():
		return func(_ *record.Record, tag string) value { return tagValue(path, tag) }
	case path.IsZero():
		return func(r *record.Record, _ string) value { return fromField(r.View().AppendBody(nil)) }
	}
	return func(r *record.Record, _ string) value { return fromField(r.Get(path)) }
}

// tagValue is nil for a part that the tag does not have.
func tagValue(path record.Path, tag string) value {
	if part := path.InTag(record.Tag{Text: tag}); part != "" {
		return text(part)
	}
	return value{}
}

type visitor func(node *ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// parse returns the tree with fields in the place of names, and those fields' paths. Since no name is
// left for expr to look up, a field may be called what one of its functions is called.
func parse(source string) (tree *parser.Tree, paths []record.Path, err error) {
	tree, err = parser.Parse(source)
	if err != nil {
		return nil, nil, err
	}
	if bareRecord.MatchString(source) {
		return nil, nil, errors.New(`leave out the word record, as in kubernetes.labels["app"]; $record["a"] is inside a field called record`)
	}
	ast.Walk(&tree.Node, visitor(func(node *ast.Node) {
		if call, ok := (*node).(*ast.CallNode); ok {
			err = errors.Join(err, checkCall(call))
		}
	}))
	variables := variablesOf(&tree.Node)
	ast.Walk(&tree.Node, visitor(func(node *ast.Node) { markField(node, variables) }))
	ast.Walk(&tree.Node, visitor(func(node *ast.Node) {
		if f, ok := fieldOf(*node); ok {
			paths = append(paths, f.path())
		}
		err = errors.Join(err, checkForeignSpelling(*node))
	}))
	return tree, paths, err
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

// markField replaces a node that names a field. It relies on the node's children having been replaced already.
func markField(node *ast.Node, variables map[string]bool) {
	var f *field
	switch found := (*node).(type) {
	case *ast.IdentifierNode:
		if !variables[found.Value] {
			f = namedField(found.Value)
		}
	case *ast.MemberNode:
		f = innerField(found)
	case *ast.ChainNode:
		f, _ = fieldOf(found.Node)
	case *ast.BinaryNode:
		_, rightIsList := found.Right.(*ast.ArrayNode)
		if left, ok := loneField(found.Left); ok && (!rightIsList || found.Operator == "in") {
			ast.Patch(&found.Left, &ast.ConstantNode{Value: left})
		}
	}
	if f != nil {
		ast.Patch(node, &ast.ConstantNode{Value: f})
	}
}

func namedField(name string) *field {
	switch name {
	case "$tag", "$TAG":
		return tagField("$TAG")
	case "$env", "$":
		return &field{}
	}
	return &field{keys: []string{strings.TrimPrefix(name, "$")}}
}

// tagField returns nil if the spelling is no path.
func tagField(spelling string) *field {
	path, err := record.ParsePath(spelling)
	if err != nil {
		return nil
	}
	return &field{tag: path}
}

// innerField returns the field that a.b, a["b"], [a][b] or $TAG[1] names, or nil.
func innerField(access *ast.MemberNode) *field {
	outer, isField := fieldOf(access.Node)
	key, _ := literalOf(access.Property)
	switch {
	case access.Method:
		return nil
	case !isField:
		return logstashField(access)
	case outer.tag.String() == "$TAG" && key.kind == intKind:
		return tagField(fmt.Sprintf("$TAG[%d]", key.number))
	case outer.tag.IsTag():
		return nil
	case key.kind == textKind:
		return &field{keys: append(slices.Clone(outer.keys), key.text)}
	case outer.inBrackets:
		return logstashField(access)
	}
	return nil
}

// logstashField reads [a][b], which to expr is a list of the field a, indexed by the field b.
func logstashField(access *ast.MemberNode) *field {
	outer, ok := loneField(access.Node)
	if !ok {
		outer, ok = fieldOf(access.Node)
	}
	inner, isField := fieldOf(access.Property)
	if !ok || !isField || len(outer.keys) == 0 || len(inner.keys) == 0 {
		return nil
	}
	return &field{keys: slices.Concat(outer.keys, inner.keys), inBrackets: true}
}
