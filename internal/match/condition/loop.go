package condition

import (
	"github.com/expr-lang/expr/ast"

	"sluice/internal/record"
)

// loop is a call such as any(items, .price > 100), which counts the items of a list without decoding it.
// It gives what the virtual machine would.
type loop struct {
	counting
	test predicate
	// The items are those of list, or else the literals.
	list     evaluator
	literals []value
	// program is the whole call on the virtual machine, which also loops over what is no list.
	program evaluator
}

// counting says what one of expr's functions does with its predicate's verdicts.
type counting struct {
	counts      verdict
	endsAtFirst bool
	result      func(count int64) value
}

var countings = map[string]counting{
	"any":   {yes, true, func(count int64) value { return boolean(count > 0) }},
	"all":   {no, true, func(count int64) value { return boolean(count == 0) }},
	"none":  {yes, true, func(count int64) value { return boolean(count == 0) }},
	"one":   {yes, false, func(count int64) value { return boolean(count == 1) }},
	"count": {yes, false, integer},
}

// loopFor returns a call's loop, still without its program, or nil if the call is left to the virtual machine.
func loopFor(call *ast.BuiltinNode) *loop {
	name := call.Name
	if name == "len" && len(call.Arguments) == 1 {
		if inner, ok := call.Arguments[0].(*ast.BuiltinNode); ok && inner.Name == "filter" {
			name, call = "count", inner
		}
	}
	how, ok := countings[name]
	if !ok || len(call.Arguments) != 2 {
		return nil
	}
	l := &loop{counting: how, test: predicateFor(call.Arguments[1])}
	if f, isField := fieldOf(call.Arguments[0]); isField {
		l.list = f.reader()
	} else if list, isList := call.Arguments[0].(*ast.ArrayNode); isList {
		l.literals = literalsOf(list.Nodes)
	}
	if l.test == nil || l.list == nil && l.literals == nil {
		return nil
	}
	return l
}

func (l *loop) evaluate(r *record.Record, tag string) value {
	var list value
	if l.list != nil {
		list = l.list(r, tag)
		if list.kind == nilKind {
			return failed()
		}
		if list.kind != encodedKind || record.Value(list.bytes()).Kind() != record.Array {
			return l.program(r, tag)
		}
	}
	var count int64
	var last value
	goesOn := func(item value) bool {
		last = strictBoolean(l.test(r, tag, item))
		if last.truth() != l.counts {
			return last.kind != failedKind
		}
		count++
		return !l.endsAtFirst
	}
	for item := range record.Value(list.bytes()).Items() {
		if !goesOn(fromField(item)) {
			break
		}
	}
	for _, item := range l.literals {
		if !goesOn(item) {
			break
		}
	}
	if last.kind == failedKind {
		return last
	}
	return l.result(count)
}

// predicate gives the value of a loop's predicate, or of a part of it, for one item.
//
// Its logic is the virtual machine's, and stricter than an evaluator's: text is no boolean, and an
// operand that fails fails the whole.
type predicate func(r *record.Record, tag string, item value) value

// predicateFor returns nil if the node has anything that only the virtual machine can do.
func predicateFor(node ast.Node) predicate {
	if literal, ok := literalOf(node); ok {
		return func(*record.Record, string, value) value { return literal }
	}
	if f, ok := fieldOf(node); ok {
		read := f.reader()
		return func(r *record.Record, tag string, _ value) value { return read(r, tag) }
	}
	switch node := node.(type) {
	case *ast.PredicateNode:
		return predicateFor(node.Node)
	case *ast.PointerNode:
		if node.Name == "" {
			return func(_ *record.Record, _ string, item value) value { return item }
		}
	case *ast.MemberNode:
		if !node.Method {
			return onOperands(member, node.Node, node.Property)
		}
	case *ast.UnaryNode:
		if node.Operator == "!" || node.Operator == "not" {
			return onOperand(func(v value) value { return fromVerdict(-strictBoolean(v).truth()) }, node.Node)
		}
	case *ast.BuiltinNode:
		if f := functionFor(node); f != nil {
			return onOperand(func(v value) value { return f(asOnMachine(v)) }, node.Arguments[0])
		}
	case *ast.BinaryNode:
		return binaryPredicateFor(node)
	}
	return nil
}

func binaryPredicateFor(node *ast.BinaryNode) predicate {
	switch node.Operator {
	case "&&", "and":
		return shortCircuit(node, yes)
	case "||", "or":
		return shortCircuit(node, no)
	case "in":
		if isMember := membershipFor(node.Right); isMember != nil {
			return onOperand(isMember, node.Left)
		}
	}
	operate := operatorFor(node)
	if operate == nil {
		return nil
	}
	return onOperands(func(left, right value) value { return operate(asOnMachine(left), asOnMachine(right)) }, node.Left, node.Right)
}

// shortCircuit gives the right operand where the left one is undecided.
func shortCircuit(node *ast.BinaryNode, undecided verdict) predicate {
	left, right := predicateFor(node.Left), predicateFor(node.Right)
	if left == nil || right == nil {
		return nil
	}
	return func(r *record.Record, tag string, item value) value {
		if first := strictBoolean(left(r, tag, item)); first.truth() != undecided {
			return first
		}
		return right(r, tag, item)
	}
}

func onOperand(f function, node ast.Node) predicate {
	return onOperands(func(operand, _ value) value { return f(operand) }, node, &ast.NilNode{})
}

func onOperands(operate operator, leftNode, rightNode ast.Node) predicate {
	left, right := predicateFor(leftNode), predicateFor(rightNode)
	if left == nil || right == nil {
		return nil
	}
	return func(r *record.Record, tag string, item value) value {
		a, b := left(r, tag, item), right(r, tag, item)
		if a.kind == failedKind || b.kind == failedKind {
			return failed()
		}
		return operate(a, b)
	}
}

func strictBoolean(v value) value {
	if v.kind != boolKind {
		return failed()
	}
	return v
}

// asOnMachine decodes a map or list. Operators can tell: a decoded map has no repeated keys, for one.
func asOnMachine(v value) value {
	if v.kind == encodedKind {
		return fromAny(v.decoded())
	}
	return v
}
