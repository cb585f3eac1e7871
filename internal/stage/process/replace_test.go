package process

import (
	"strings"
	"testing"
)

func TestReplace(t *testing.T) {
	check := func(pattern, with, in, want string) {
		t.Helper()
		newRig(t, `{type: replace, field: log, pattern: '`+pattern+`', with: '`+with+`'}`).check(logLine(in), logLine(want))
	}
	check(`\d+`, `N`, "a 12 b 3", "a N b N")
	check(`\s+$`, ``, "a b \n", "a b")
	check(`x`, `y`, "none", "none")
	check(`(?i)^warn(ing)?$`, `warn$1`, "WARN", "warn")
	check(`/api/`, `/`, "/api/a", "/a")
	for _, with := range []string{`$2-$1`, `${2}-${1}`, `$last-$first`, `${last}-${first}`, `\2-\1`, `\k<last>-\g<first>`} {
		check(`(?<first>\w+) (?P<last>\w+)`, with, "a b, é c d", "b-a, é d-c")
	}
	check(`(\d)`, `$$$1\$ $`, "5", "$5$ $")
	check(`(.+)`, `[$1]`, "$1", "[$1]")
	newRig(t, `{type: replace, field: a, destination: b, pattern: x, with: y}`).check(`{"a":"z"}`, `{"a":"z","b":"z"}`)
	newRig(t, `{type: replace, field: log, pattern: '.', with: `+strings.Repeat("x", 100)+`}`).checkFails(logLine(strings.Repeat("a", 10_000)))

	for settings, want := range map[string]string{
		`pattern: a`: "is required", `with: a`: "required", `pattern: "(", with: a`: "not a valid", `pattern: (a), with: $2`: "no group 2",
		`pattern: "(?<n>a)", with: $n_x`: "no group n_x", `pattern: /^a/, with: b`: "slashes", `pattern: "%{IP}", with: b`: "grok",
	} {
		checkLoadError(t, `{type: replace, field: log, `+settings+`}`, want)
	}
}

func BenchmarkReplace(b *testing.B) {
	benchmark(b, `{type: replace, field: request, pattern: 'page=(\d+)', with: 'p$1'}`, benchmarkBody)
}
