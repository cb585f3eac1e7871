package regex

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestTheAutomatonDecidesOrdinaryLines(t *testing.T) {
	r := mustCompile(t, `(?<level>\b(?:info|warn)\b) \[(?<at>\d{1,2}:\d\d)\](?: id=(?<id>\S+))? (?<text>.*)`, Ruby)
	for text, want := range map[string]outcome{
		"warn [9:15] id=7 café": matched, "info [10:15] ok": matched,
		"warn [9:1] x": failed, "information": failed,
		"warn [9:15] idle": undecided,
	} {
		m := Matcher{text: []byte(text), slots: make([]int, r.slots)}
		if got, _ := m.walk(r.automaton, 0); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

// The expression has a state for each of the last 14 letters, which is more than an automaton may have.
func TestAFullAutomatonLeavesTheRestToTheMachine(t *testing.T) {
	r := mustCompile(t, `\A(?<all>[ab]*a[ab]{13}!)`, Ruby)
	var searches sync.WaitGroup
	for seed := range uint64(2) {
		searches.Go(func() {
			g := generator{rand.New(rand.NewPCG(seed, 1))}
			for range 200 {
				var letters strings.Builder
				for range 40 {
					letters.WriteString(g.pick("a", "b"))
				}
				text := letters.String() + "!"
				got, err := new(Matcher).Find(r, []byte(text))
				if want := text[26] == 'a'; err != nil || slices.Equal(got, Match{0, 41, 0, 41}) != want {
					t.Errorf("%s: got %v, %v", text, got, err)
				}
			}
		})
	}
	searches.Wait()
	if states := len(r.automaton.states); states != maxStates+1 {
		t.Errorf("%d states", states)
	}
}
