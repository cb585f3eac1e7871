package regex

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// reference runs the translated expression on regexp2's own engine.
func reference(expression string, dialect Dialect, text string) (Match, error) {
	translated, err := translate(expression, dialect)
	if err != nil {
		return nil, err
	}
	re, err := regexp2.Compile(translated.String(), regexp2.RegexOptions(translated.options()))
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = time.Second
	found, err := re.FindRunesMatch([]rune(text))
	if found == nil {
		return nil, err
	}
	var offsets []int
	for offset := range text {
		offsets = append(offsets, offset)
	}
	offsets = append(offsets, len(text))
	var match Match
	for _, group := range found.Groups() {
		if len(group.Captures) == 0 {
			match = append(match, -1, -1)
		} else {
			match = append(match, offsets[group.RuneIndex], offsets[group.RuneIndex+group.RuneLength])
		}
	}
	return match, nil
}

// findRemembering searches as Find does on a hard text.
func findRemembering(r *Regex, text string) (Match, error) {
	var m Matcher
	m.begin([]byte(text))
	m.failures = make([]uint64, (r.choices*(len(text)+1)+63)/64)
	return m.search(r)
}

func checkAgainstReference(t *testing.T, expression string, dialect Dialect, texts ...string) {
	t.Helper()
	r, err := Compile(expression, dialect)
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	_, sets, _ := CompileWithLiterals(expression, dialect)
	automaton := newAutomaton(r.program)
	for _, text := range texts {
		got, err := new(Matcher).Find(r, []byte(text))
		if errors.Is(err, ErrTooCostly) {
			continue
		}
		want, err := reference(expression, dialect, text)
		if err != nil {
			continue
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s on %q: got %v, regexp2 says %v", expression, text, got, want)
		}
		if got, err := findRemembering(r, text); err == nil && !slices.Equal(got, want) {
			t.Fatalf("%s on %q, remembering failures: got %v, regexp2 says %v", expression, text, got, want)
		}
		withAutomaton := *r
		withAutomaton.automaton = automaton
		if got, err := new(Matcher).Find(&withAutomaton, []byte(text)); err == nil && !slices.Equal(got, want) {
			t.Fatalf("%s on %q, with an automaton: got %v, regexp2 says %v", expression, text, got, want)
		}
		folded := strings.Map(Fold, text)
		for _, set := range sets {
			if want != nil && !slices.ContainsFunc(set, func(s string) bool { return strings.Contains(folded, s) }) {
				t.Fatalf("%s matches %q, which has none of %q", expression, text, set)
			}
		}
	}
}

// generator makes expressions and texts over one small alphabet, so that they often match.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) text() string {
	var text strings.Builder
	for range g.IntN(12) {
		text.WriteString(g.pick("a", "a", "a", "b", "b", "ab", "K", "k", "\u212a", "1", " ", "\n", "é", "日", "\xff", "\xe6\x97"))
	}
	return text.String()
}

// longText has stretches of ASCII that are long enough for the prefix filter to skip.
func (g generator) longText() string {
	var text strings.Builder
	for range g.IntN(16) {
		text.WriteString(g.pick("a", "b", "ab", "aab", "k", "K", "1", " ", "\n", "--", "zzzzz", "zzzzzzzzz"))
	}
	return text.String() + g.text()
}

func (g generator) character() string {
	return g.pick("a", "a", "b", "k", "é", " ", ".", `\w`, `\W`, `\d`, `\S`, `\n`, "[ab]", "[^a]", "[^é]", "[aé]", `\p{L}`, `\x{fffd}`)
}

func (g generator) quantifier() string {
	return g.pick("*", "+", "?", "{2}", "{0,2}", "{1,3}", "{2,}", "{2,4}") + g.pick("", "", "?", "+")
}

func (g generator) expression(depth int) string {
	if depth == 0 {
		return g.character() + g.pick("", g.quantifier())
	}
	inner := func() string { return g.expression(g.IntN(depth)) }
	switch g.IntN(9) {
	case 0, 1, 2:
		return inner() + inner() + g.pick("", inner())
	case 3:
		return "(?:" + inner() + "|" + g.pick("", inner(), inner()) + ")"
	case 4:
		return g.pick("(", "(", "(?>", "(?=", "(?!", "(?i:", "(?s:") + inner() + ")"
	case 5, 6:
		return g.pick("(", "(?:") + inner() + ")" + g.quantifier()
	case 7:
		return g.pick("(?<=", "(?<!") + g.character() + g.pick("", "b", "+", "{1,2}a", "|ab") + ")"
	}
	return g.pick("^", "$", `\b`, `\B`, `\A`, `\z`, `\Z`, "ab", "aab")
}

func (g generator) check(t *testing.T) {
	expression := g.expression(5)
	if g.IntN(10) == 0 {
		expression = fmt.Sprintf(`(%s)%s\1`, g.pick("a*", "[ab]+?", `\w|é`), expression)
	}
	checkAgainstReference(t, g.pick("", "(?m)")+expression, Java, g.text(), g.text(), g.text(), g.longText(), g.longText())
}

func TestHeavySameMatchesAsRegexp2(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	for range 3000 {
		g.check(t)
	}
}

func FuzzSameMatchesAsRegexp2(f *testing.F) {
	f.Add(uint64(3))
	f.Fuzz(func(t *testing.T, seed uint64) { generator{rand.New(rand.NewPCG(seed, 0))}.check(t) })
}

// FuzzAnyExpression feeds the translation and the machine what no generator would write.
func FuzzAnyExpression(f *testing.F) {
	f.Add(`(?<a>[[:alpha:]&&[^b]]+)\k<a>(?<!x\h{,2})`, "aa", true)
	f.Add(`(?x) (\p{Alnum}+) \Q=\E # comment`, "a=\xff", false)
	f.Fuzz(func(t *testing.T, expression, text string, ruby bool) {
		dialect := Java
		if ruby {
			dialect = Ruby
		}
		r, err := Compile(expression, dialect)
		if err != nil {
			return
		}
		_ = new(Matcher).FindAll(r, []byte(text), func(match Match) {
			for number := range r.Names() {
				if start, end := match[2*number], match[2*number+1]; start > end || end > len(text) {
					t.Fatalf("group %d is at %d to %d", number, start, end)
				}
			}
		})
	})
}
