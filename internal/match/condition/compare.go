package condition

import (
	"cmp"
	"math"
	"reflect"
	"regexp"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"
	lru "github.com/hashicorp/golang-lru/v2"

	"sluice/internal/match/regex"
	"sluice/internal/record"
)

// operator gives the result for two operands, neither of which has failed.
type operator func(left, right value) value

// operatorFor returns sluice's version of a node's operator, or nil if expr's own will do. It may
// have prepared itself for a literal on the right, and then does not look at that operand.
func operatorFor(node *ast.BinaryNode) operator {
	switch node.Operator {
	case "==":
		return func(left, right value) value { return boolean(equal(left, right)) }
	case "!=":
		return func(left, right value) value { return boolean(!equal(left, right)) }
	case "<":
		return ordering(-1, -1, runtime.Less)
	case "<=":
		return ordering(-1, 0, runtime.LessOrEqual)
	case ">":
		return ordering(1, 1, runtime.More)
	case ">=":
		return ordering(0, 1, runtime.MoreOrEqual)
	case "in":
		return isIn
	case "contains":
		return contains
	case "startsWith":
		return func(left, right value) value { return onTexts(left, right, strings.HasPrefix) }
	case "endsWith":
		return func(left, right value) value { return onTexts(left, right, strings.HasSuffix) }
	case "matches":
		return matcherFor(node.Right)
	}
	return arithmeticFor(node.Operator)
}

// equal compares text with a number or a boolean by what the text spells. Two texts are compared
// as they are, so that the versions "1.10" and "1.1" differ.
func equal(left, right value) bool {
	switch {
	case left.kind == textKind && right.kind == textKind:
		return left.text == right.text
	case left.kind == nilKind || right.kind == nilKind:
		return left.kind == right.kind
	case left.kind == boolKind || right.kind == boolKind:
		return left.truth() == right.truth()
	case left.kind >= encodedKind || right.kind >= encodedKind:
		return runtime.Equal(left.decoded(), right.decoded())
	}
	order, ok := compareNumbers(left, right)
	return ok && order == 0
}

func compareNumbers(left, right value) (order int, ok bool) {
	left, leftIsNumber := left.asNumber()
	right, rightIsNumber := right.asNumber()
	if !leftIsNumber || !rightIsNumber {
		return 0, false
	}
	if left.kind == intKind && right.kind == intKind {
		return cmp.Compare(left.number, right.number), true
	}
	a, b := left.float(), right.float()
	return cmp.Compare(a, b), !math.IsNaN(a) && !math.IsNaN(b)
}

// ordering returns the operator that holds where comparing gives lowest to highest. Dates and
// durations go to ofOthers.
func ordering(lowest, highest int, ofOthers func(left, right any) bool) operator {
	return func(left, right value) value {
		if left.kind == intKind && right.kind == intKind {
			order := cmp.Compare(left.number, right.number)
			return boolean(order >= lowest && order <= highest)
		}
		order, ok := compareNumbers(left, right)
		switch {
		case ok:
		case left.kind == textKind && right.kind == textKind:
			order = strings.Compare(left.text, right.text)
		case left.kind == otherKind || right.kind == otherKind:
			return attempt(func() any { return ofOthers(left.decoded(), right.decoded()) })
		default:
			return failed()
		}
		return boolean(order >= lowest && order <= highest)
	}
}

// attempt calls into expr's runtime, which reports operands of the wrong type by panicking.
func attempt(call func() any) (result value) {
	defer func() {
		if recover() != nil {
			result = failed()
		}
	}()
	return fromAny(call())
}

// onTexts applies a test to two values that can be read as text. It is false where one is nil.
func onTexts(left, right value, holds func(text, part string) bool) value {
	if left.kind == nilKind || right.kind == nilKind {
		return boolean(false)
	}
	whole, leftIsText := left.asText()
	part, rightIsText := right.asText()
	if !leftIsText || !rightIsText {
		return failed()
	}
	return boolean(holds(whole, part))
}

func matcherFor(pattern ast.Node) operator {
	if literal, ok := pattern.(*ast.StringNode); ok {
		if compiled, err := regex.CompileRE2(literal.Value); err == nil { // expr's checker reports the error
			matches := func(subject, _ string) bool { return compiled.Match(text(subject).bytes()) }
			return func(left, right value) value { return onTexts(left, right, matches) }
		}
	}
	return func(left, right value) value {
		source, _ := right.asText()
		compiled, err := compileRecurring(source)
		if err != nil {
			return failed()
		}
		return onTexts(left, right, func(subject, _ string) bool { return compiled.MatchString(subject) })
	}
}

// recentPatterns are those that came from records. Their senders choose them, so only short ones without
// a count such as {1000} are kept, whose programs are small.
var recentPatterns, _ = lru.New[string, *regexp.Regexp](64) // it only refuses a size below 1

const longestKeptPattern = 100

func compileRecurring(source string) (*regexp.Regexp, error) {
	if len(source) > longestKeptPattern || strings.Contains(source, "{") {
		return regexp.Compile(source)
	}
	if compiled, known := recentPatterns.Get(source); known {
		return compiled, nil
	}
	source = strings.Clone(source) // it may point into a chunk
	compiled, err := regexp.Compile(source)
	if err == nil {
		recentPatterns.Add(source, compiled)
	}
	return compiled, err
}

func isIn(item, container value) value { return contains(container, item) }

// contains looks for a part of a text, an item of a list or a key of a map.
func contains(container, item value) value {
	switch container.kind {
	case encodedKind:
		return boolean(encodedContains(container.bytes(), item))
	case otherKind:
		list := reflect.ValueOf(container.other())
		if list.Kind() != reflect.Slice {
			return attempt(func() any { return runtime.In(item.decoded(), container.other()) })
		}
		for i := range list.Len() {
			if equal(item, fromAny(list.Index(i).Interface())) {
				return boolean(true)
			}
		}
		return boolean(false)
	}
	return onTexts(container, item, strings.Contains)
}

func encodedContains(container record.Value, item value) bool {
	if container.Kind() == record.Map {
		key, ok := item.asText()
		return ok && container.Key(text(key).bytes()) != nil
	}
	for candidate := range container.Items() {
		if equal(item, fromField(candidate)) {
			return true
		}
	}
	return false
}

// membershipFor returns the test for `in` with a range or a list of literals, or nil for anything else.
func membershipFor(container ast.Node) function {
	switch container := container.(type) {
	case *ast.ArrayNode:
		return listMembership(container.Nodes)
	case *ast.BinaryNode:
		first, _ := literalOf(container.Left)
		last, _ := literalOf(container.Right)
		if container.Operator != ".." || first.kind != intKind || last.kind != intKind {
			return nil
		}
		return func(item value) value {
			number, ok := item.asNumber()
			f := number.float()
			return boolean(ok && f == math.Trunc(f) && f >= first.float() && f <= last.float())
		}
	}
	return nil
}

// listMembership keeps the texts in a set, so that a long list costs no more than a short one.
func listMembership(nodes []ast.Node) function {
	literals := literalsOf(nodes)
	if literals == nil {
		return nil
	}
	var notTexts []value
	texts := map[string]bool{}
	for _, literal := range literals {
		if literal.kind == textKind {
			texts[literal.text] = true
		} else {
			notTexts = append(notTexts, literal)
		}
	}
	return func(item value) value {
		candidates := literals
		if item.kind == textKind || item.kind == nilKind {
			if item.kind == textKind && texts[item.text] {
				return boolean(true)
			}
			candidates = notTexts
		}
		for _, literal := range candidates {
			if equal(item, literal) {
				return boolean(true)
			}
		}
		return boolean(false)
	}
}
