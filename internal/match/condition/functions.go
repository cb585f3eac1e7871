package condition

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/vm/runtime"

	"sluice/internal/record"
)

// function gives the result for one argument that has not failed.
type function func(argument value) value

// functionFor returns sluice's version of a call to one of expr's functions, or nil if expr's own will do.
// These take a number as its text, and text that is a number as that number.
func functionFor(call *ast.BuiltinNode) function {
	if len(call.Arguments) != 1 {
		return nil
	}
	switch call.Name {
	case "lower":
		return onText(strings.ToLower)
	case "upper":
		return onText(strings.ToUpper)
	case "trim":
		return onText(strings.TrimSpace)
	case "string":
		return toText
	case "len":
		return length
	case "int":
		return onNumber(toInteger, builtin.Int)
	case "float":
		return onNumber(func(number value) value { return float(number.float()) }, builtin.Float)
	}
	return nil
}

func onText(change func(string) string) function {
	return func(argument value) value {
		if s, ok := argument.asText(); ok {
			return text(change(s))
		}
		return failed()
	}
}

func onNumber(change function, ofOther func(any) any) function {
	return func(argument value) value {
		if number, ok := argument.asNumber(); ok {
			return change(number)
		}
		if argument.kind == otherKind {
			return attempt(func() any { return ofOther(argument.other()) })
		}
		return failed()
	}
}

func toInteger(number value) value {
	if number.kind == intKind {
		return number
	}
	if f := number.float(); math.Abs(f) < math.MaxInt64 {
		return integer(int64(f))
	}
	return failed()
}

// toText leaves nil as it is, where expr would give "<nil>".
func toText(argument value) value {
	if s, ok := argument.asText(); ok {
		return text(s)
	}
	if argument.kind == nilKind {
		return argument
	}
	return fromAny(builtin.String(argument.decoded()))
}

func length(argument value) value {
	if s, ok := argument.asText(); ok {
		return integer(int64(utf8.RuneCountInString(s)))
	}
	switch argument.kind {
	case encodedKind:
		return integer(int64(record.Value(argument.bytes()).Len()))
	case otherKind:
		return attempt(func() any { return builtin.Len(argument.other()) })
	}
	return failed()
}

// arithmeticFor returns the operator with this sign, or nil.
func arithmeticFor(sign string) operator {
	switch sign {
	case "+":
		add := arithmetic(func(a, b int64) int64 { return a + b }, func(a, b float64) float64 { return a + b }, runtime.Add)
		return func(left, right value) value {
			if left.kind == textKind && right.kind == textKind {
				return text(left.text + right.text)
			}
			return add(left, right)
		}
	case "-":
		return arithmetic(func(a, b int64) int64 { return a - b }, func(a, b float64) float64 { return a - b }, runtime.Subtract)
	case "*":
		return arithmetic(func(a, b int64) int64 { return a * b }, func(a, b float64) float64 { return a * b }, runtime.Multiply)
	case "/":
		return arithmetic(nil, func(a, b float64) float64 { return a / b }, func(a, b any) any { return runtime.Divide(a, b) })
	case "%":
		return remainder
	}
	return nil
}

// largestExact is the size up to which a result is sure to fit an integer.
const largestExact = 9.2e18

// arithmetic returns an operator that uses ofIntegers where the operands and the result are integers.
// A result that is no finite number, as after a division by zero, fails.
func arithmetic(ofIntegers func(a, b int64) int64, ofFloats func(a, b float64) float64, ofOthers func(a, b any) any) operator {
	return func(left, right value) value {
		if left.kind == otherKind || right.kind == otherKind {
			return attempt(func() any { return ofOthers(left.decoded(), right.decoded()) })
		}
		a, leftIsNumber := left.asNumber()
		b, rightIsNumber := right.asNumber()
		result := ofFloats(a.float(), b.float())
		switch {
		case !leftIsNumber || !rightIsNumber || math.IsInf(result, 0) || math.IsNaN(result):
			return failed()
		case a.kind == intKind && b.kind == intKind && ofIntegers != nil && math.Abs(result) < largestExact:
			return integer(ofIntegers(a.number, b.number))
		}
		return float(result)
	}
}

func remainder(left, right value) value {
	a, _ := left.asNumber()
	b, _ := right.asNumber()
	if a.kind != intKind || b.kind != intKind || b.number == 0 {
		return failed()
	}
	return integer(a.number % b.number)
}
