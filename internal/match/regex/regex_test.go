package regex

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func mustCompile(t testing.TB, expression string, dialect Dialect) *Regex {
	t.Helper()
	r, err := Compile(expression, dialect)
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return r
}

func TestDialects(t *testing.T) {
	const none = "no match"
	check := func(dialect Dialect, expression, text, want string) {
		t.Helper()
		match, err := new(Matcher).Find(mustCompile(t, expression, dialect), []byte(text))
		got := none
		if match != nil {
			got = text[match[0]:match[1]]
		}
		if got != want || err != nil {
			t.Errorf("%s on %q: got %q (%v), want %q", expression, text, got, err, want)
		}
	}
	check(Ruby, `^b$`, "a\nb\nc", "b")
	check(Ruby, `(?m:a.)b`, "a\nb", "a\nb")
	check(Ruby, `a.b`, "a\nb", none)
	check(Ruby, `a\Z`, "a\n", "a")
	check(Ruby, `a\z`, "a\n", none)
	check(Ruby, `\h+\H[\h-]+`, "xfF0g1-2", "fF0g1-2")
	check(Ruby, `a{,2}`, "aaa", "aa")
	check(Ruby, `a.?*c`, "abbc", "abbc")
	check(Ruby, `[[:alpha:]]+`, "1été2", "été")
	check(Ruby, `\p{Alnum}+`, " é2 ", "é2")
	check(Ruby, `\w+`, "été", "t")
	check(Ruby, `\b\w+\b`, "josé «x»", "x")
	check(Ruby, `(?<q>['"]).*?\k<q>`, `x'a"b'`, `'a"b'`)
	check(Ruby, `(?i)(é)\1`, "éÉ", "éÉ")
	check(Ruby, "(?x) a # not [ or (\n b (?#nor [ here)", "ab", "ab")
	check(Ruby, `a\Rb`, "a\r\nb", "a\r\nb")

	check(Java, `\b\w+\b`, "josé", "jos")
	check(Java, `^b`, "a\nb", none)
	check(Java, `a$`, "a\n", "a")
	check(Java, `a$`, "a\nb", none)
	check(Java, `(?m)a$`, "a\nb", "a")
	check(Java, `\p{Alnum}+`, "é2", "2")
	check(Java, `[\P{Alpha}x]+`, "a1xé", "1xé")
	check(Java, `\p{IsL}+\p{IsGreek}\pL`, "1éλx", "éλx")
	check(Java, `\p{Punct}\p{Space}\p{XDigit}\h`, "!\vF\t", "!\vF\t")
	check(Java, `(?<name>\w)(['"])x\2`, `a"x"`, `a"x"`)
	check(Java, `\Q[(\E+`, "[((", "[((")

	for _, dialect := range []Dialect{Ruby, Java} {
		check(dialect, `[a[0-9]-]+`, "ba1-z", "a1-")
		check(dialect, `[a-z&&[^aeiou]]+`, "abcde", "bcd")
		check(dialect, `[^a-z&&[^b]]+`, "ab1c", "b1")
		check(dialect, `[^a[^ab]]`, "acb", "b")
		check(dialect, `[\w-.]+`, "a-b.c/", "a-b.c")
		check(dialect, `[+-\d]+`, "+-1,", "+-1")
		check(dialect, `[]^]+`, "a]^", "]^")
		check(dialect, `[^[]+ \[`, "ab [", "ab [")
		check(dialect, `[&&]`, "a&", "&")
		check(dialect, `[à-é]+`, "aèé", "èé")
	}
}

func TestGroupNames(t *testing.T) {
	const expression = `(a)(?<[x][y]:int>b)(?<=b)(?P<n>c)(?'n'd)[(?<no>)]\(`
	for dialect, want := range map[Dialect][]string{
		Ruby: {"", "[x][y]:int", "n", "n"},
		Java: {"", "", "[x][y]:int", "n", "n"},
	} {
		if got := mustCompile(t, expression, dialect).Names(); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBadExpressions(t *testing.T) {
	for expression, want := range map[string]string{
		`(a`:                     "missing closing )",
		`[a`:                     "missing closing ]",
		`(?<a`:                   "needs a name",
		`\k<a>`:                  "no earlier group",
		`\p{Nothing}`:            "Nothing",
		`a\Kb`:                   `\K is not supported`,
		`(a)(?(1)b|c)`:           "conditional groups are not supported",
		`(?:(?:ab){999}c){999}`:  "too large",
		`(?:\b|$){2000000000}a?`: "too large",
	} {
		if _, err := Compile(expression, Ruby); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", expression, err, want)
		}
	}
}

func TestFindAll(t *testing.T) {
	check := func(expression, text string, want ...string) {
		t.Helper()
		var got []string
		err := new(Matcher).FindAll(mustCompile(t, expression, Java), []byte(text), func(match Match) {
			got = append(got, text[match[0]:match[1]])
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s on %q: got %q (%v), want %q", expression, text, got, err, want)
		}
	}
	check(`a*`, "éaa", "", "aa", "")
	check(`\G\d,`, "1,2, 3,", "1,", "2,")
	check(`^a`, "aa", "a")
	check(`(?<=a)\w`, "aab", "a", "b")
}

func TestRequiredLiterals(t *testing.T) {
	check := func(expression string, want ...[]string) {
		t.Helper()
		_, got, err := CompileWithLiterals(expression, Java)
		if err != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s: got %q (%v), want %q", expression, got, err, want)
		}
	}
	check(`(Edge?)/(\d+) Mobile`, []string{"EDG/", "EDGE/"}, []string{" MOBILE"})
	check(`(?i)kindle[ _]`, []string{"KINDLE ", "KINDLE_"})
	check(`(?:one\d|\dthree)+(?:maybe\d)?`, []string{"ONE", "THREE"})
	check(`one|\d`)
}

// spent returns the steps that one search takes.
func spent(t *testing.T, r *Regex, text string) int {
	t.Helper()
	var m Matcher
	m.begin([]byte(text))
	granted := m.steps
	if _, err := m.find(r, 0); err != nil {
		t.Fatal(err)
	}
	return granted - m.steps
}

func TestExponentialSearchesAreAnswered(t *testing.T) {
	text := "!" + strings.Repeat("a", 40) + "?"
	for _, expression := range []string{`!(a+)+$`, `!(?:a|aa)+$`, `!(\w+\s?)+$`, `(.*a){12}!`, `.*?a.*?a.*?a.*?a.*?a!`} {
		if steps := spent(t, mustCompile(t, expression, Ruby), text); steps > 30_000 {
			t.Errorf("%s took %d steps", expression, steps)
		}
	}
}

func TestCostGrowsWithTheText(t *testing.T) {
	for _, expression := range []string{`\w+=\d`, `.*=\d`, `.*?=\d`, `^\d`, `(?:[^=]|=\D)*$`, `a.*?a.*?\d`, `a.+a\w*\d`, `a\w++\d`} {
		r := mustCompile(t, expression, Ruby)
		short, long := spent(t, r, strings.Repeat("a", 1e4)+"=x"), spent(t, r, strings.Repeat("a", 1e5)+"=x")
		if long > 11*short {
			t.Errorf("%s took %d steps, and %d on ten times the text", expression, short, long)
		}
	}
}

// hopeless is exponential on hardText: with a back-reference, failures cannot be remembered.
const hopeless = `^(a|aa)+\1$`

func hardText(length int) []byte { return []byte(strings.Repeat("a", length) + "!") }

func TestHeavyHardLinesDoNotStarveOrdinaryOnes(t *testing.T) {
	r := mustCompile(t, hopeless, Ruby)
	var m Matcher
	m.borrowed = reserveSteps - maxStepsPerSearch // spares the test most of the wait
	for range 3000 {
		if _, err := m.Find(r, hardText(60)); !errors.Is(err, ErrTooCostly) {
			t.Fatalf("a hard line gave %v", err)
		}
		if match, err := m.Find(r, []byte("aaaaaaaa")); match == nil {
			t.Fatalf("an ordinary line did not match: %v", err)
		}
	}
	if m.borrowed != reserveSteps {
		t.Errorf("%d steps were borrowed from a reserve of %d", m.borrowed, reserveSteps)
	}

	if _, err := m.Find(r, hardText(22)); !errors.Is(err, ErrTooCostly) {
		t.Errorf("with the reserve spent, a line that needs it gave %v", err)
	}
	m.Refill()
	if _, err := m.Find(r, hardText(22)); err != nil {
		t.Errorf("with a new reserve: %v", err)
	}
}

func TestStackIsBounded(t *testing.T) {
	var m Matcher
	_, err := m.Find(mustCompile(t, `(?:(a)|b)*a\d`, Java), hardText(maxFrames))
	if !errors.Is(err, ErrTooCostly) || len(m.stack) > maxFrames+1 {
		t.Errorf("got %v with %d frames", err, len(m.stack))
	}
}

// BenchmarkSearchLimit shows how long maxStepsPerSearch takes, for different kinds of step.
func BenchmarkSearchLimit(b *testing.B) {
	run := func(name, expression string, text []byte) {
		r := mustCompile(b, expression, Ruby)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := new(Matcher).Find(r, text); err == nil {
					b.Fatal("the search ended by itself")
				}
			}
		})
	}
	run("choices", hopeless, hardText(60))
	run("greedy", `(a)\w+\w+\d\1`, hardText(1e5))
	run("lazy", `(a).*?\d\1`, hardText(1e5))
	run("wide", `(é)\p{L}+\d\1`, []byte(strings.Repeat("é日", 1e5)))
}
