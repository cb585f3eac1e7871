// Package condition evaluates expr-lang expressions over a record: the conditions that routes and
// processors take as `if`, and the expressions that give a field its value.
//
// Fields, operators and the commonest functions are evaluated straight from the record's bytes (compile.go, and
// loop.go for any and its like). Everything else runs on expr's virtual machine (program.go), which
// calls the same operators.
package condition

import (
	"fmt"
	"strings"

	"sluice/internal/record"
)

// Condition is a compiled condition. It is safe for concurrent use. The zero Condition always holds.
type Condition struct {
	compiled
}

// UnmarshalText compiles a condition. Blank text is the zero Condition.
func (c *Condition) UnmarshalText(text []byte) error {
	if strings.TrimSpace(string(text)) == "" {
		*c = Condition{}
		return nil
	}
	result, err := compile(string(text), wantBoolean)
	if err != nil {
		return fmt.Errorf("condition %q: %w", text, err)
	}
	c.compiled = result
	return nil
}

// Holds reports whether the condition is true of a record. One that cannot be evaluated is not.
func (c Condition) Holds(r *record.Record, tag string) bool {
	return c.evaluate == nil || c.evaluate(r, tag).truth() == yes
}

// MayHold is Holds, but true also where the condition cannot be evaluated.
func (c Condition) MayHold(r *record.Record, tag string) bool {
	return c.evaluate == nil || c.evaluate(r, tag).truth() != no
}
