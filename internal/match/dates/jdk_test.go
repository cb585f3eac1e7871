package dates

import (
	"os"
	"strings"
	"testing"
	"time"
)

type jdkCase struct{ pattern, locale, zone, text, want string }

// jdkCases reads what testdata/Expected.java printed under OpenJDK 17.
func jdkCases(t testing.TB) []jdkCase {
	table, err := os.ReadFile("testdata/jdk.tsv")
	if err != nil {
		t.Fatal(err)
	}
	var cases []jdkCase
	for line := range strings.Lines(string(table)) {
		columns := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		cases = append(cases, jdkCase{columns[0], columns[1], columns[2], columns[3], columns[4]})
	}
	return cases
}

func (c jdkCase) check(t *testing.T, patterns ...string) {
	t.Helper()
	parser := newParser(t, c.locale, c.zone, patterns...)
	got, err := parser.Parse([]byte(c.text), time.Date(2025, time.July, 15, 12, 0, 0, 0, parser.zone))
	want, wantErr := time.Parse(time.RFC3339, c.want)
	if (err != nil) != (wantErr != nil) || !got.Equal(want) {
		t.Errorf("%q as %q in %s, %s: got %v, %v; the JDK: %s", c.text, patterns, c.locale, c.zone, got, err, c.want)
	}
}

func TestAgreesWithTheJDK(t *testing.T) {
	cases := jdkCases(t)
	for _, c := range cases {
		c.check(t, c.pattern)
	}
	t.Logf("%d cases", len(cases))
}

func TestDefaultReadsEveryNamedFormat(t *testing.T) {
	names := map[string]bool{}
	for _, c := range jdkCases(t) {
		if _, named := findFormat(c.pattern); named && c.want != "fails" {
			names[c.pattern] = true
			c.check(t)
		}
	}
	if len(names) != 15 {
		t.Errorf("the table has %d of Java's 15 named formats", len(names))
	}
}
