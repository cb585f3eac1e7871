//go:build faultinject

package process

import (
	"testing"

	"sluice/internal/record/recordtest"
)

func TestFault(t *testing.T) {
	g := newRig(t, `{type: fault, if: bad}`)
	got := bodiesOf(g.chain.Run(Call{}, recordtest.Records(t, `{"bad":true}`, `{}`)))
	if panics := g.count("processor_failures_total", "panic"); got != `{"bad":true} {}` || panics != 1 {
		t.Errorf("got %s and %d panics", got, panics)
	}
}
