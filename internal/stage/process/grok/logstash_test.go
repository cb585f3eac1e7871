package grok

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dlclark/regexp2/v2"

	"sluice/internal/match/regex"
	"sluice/internal/testenv"
)

type edition struct {
	folder string
	ecs    bool
	names  int
}

func forEachEdition(t *testing.T, test func(*testing.T, edition)) {
	for _, e := range []edition{{"legacy", false, 317}, {"ecs-v1", true, 361}} {
		t.Run(e.folder, func(t *testing.T) { test(t, e) })
	}
}

// logstash returns Logstash's definitions alone, so that no built-in one can stand in.
func logstash(t testing.TB, folder string) *Library {
	library := &Library{definitions: map[string]string{}}
	if err := library.AddDir(testenv.Data(t, "logstash-patterns", folder)); err != nil {
		t.Fatal(err)
	}
	return library
}

// coveredNames returns the names of Logstash's files that the built-ins stand for.
func coveredNames(t *testing.T, folder string) []string {
	library := &Library{definitions: map[string]string{}}
	for _, file := range []string{"grok-patterns", "httpd", "linux-syslog", "java", "haproxy"} {
		if err := library.AddText(read(t, testenv.Data(t, "logstash-patterns", folder, file))); err != nil {
			t.Fatal(err)
		}
	}
	return library.Names()
}

func read(t testing.TB, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func lines(t testing.TB, path string) []string {
	return strings.Split(strings.TrimSuffix(read(t, path), "\n"), "\n")
}

func accessLog(t testing.TB) []string { return lines(t, testenv.Data(t, "access-log", "access.log")) }

func sortedCaptures(p *Pattern, text string) []string {
	return slices.Sorted(slices.Values(describe(p, text)))
}

// TestHeavyAgreesWithLogstash is the conformance run over public data.
func TestHeavyAgreesWithLogstash(t *testing.T) {
	testenv.Data(t, "logstash-patterns")
	t.Run("its folders compile", checkFoldersCompile)
	t.Run("the access log", checkAccessLog)
	t.Run("the built-ins that mend nothing", checkOtherBuiltIns)
	t.Run("its patterns in Ruby's engine", checkPatternsInRuby)
}

func checkFoldersCompile(t *testing.T) {
	forEachEdition(t, func(t *testing.T, e edition) {
		library := logstash(t, e.folder)
		if len(library.Names()) != e.names {
			t.Errorf("%d names, want %d", len(library.Names()), e.names)
		}
		for _, name := range library.Names() {
			mustCompile(t, library, "%{"+name+"}")
		}
	})
}

func checkAccessLog(t *testing.T) {
	forEachEdition(t, func(t *testing.T, e edition) {
		ours := mustCompile(t, NewLibrary(e.ecs), "%{COMBINEDAPACHELOG}")
		theirs := mustCompile(t, logstash(t, e.folder), "%{COMBINEDAPACHELOG}")
		parsed := 0
		for _, line := range accessLog(t) {
			got, want := describe(ours, line), describe(theirs, line)
			if !slices.Equal(got, want) {
				t.Fatalf("%s\n got %s\nwant %s", line, got, want)
			}
			if len(got) > 1 {
				parsed++
			}
		}
		if parsed != 8000 {
			t.Errorf("parsed %d lines, want 8000", parsed)
		}
	})
}

// damaged returns a line with a few characters changed, to probe the edges of a definition.
func damaged(random *rand.Rand, line string) string {
	const characters = "00112233456789::..--  //abcfxzAFTZ_%,+@\\\"'[]()<>{}?=&*!#$;^`|~"
	for range 1 + random.IntN(3) {
		at := random.IntN(len(line) + 1)
		inserted := string(characters[random.IntN(len(characters))])[:random.IntN(2)]
		line = line[:at] + inserted + line[min(len(line), at+random.IntN(2)):]
	}
	return line
}

// corrected are the definitions in which the built-ins mend a fault of Logstash's. See TestCorrectedDefinitions.
const corrected = `LOGLEVEL NUMBER BASE10NUM EMAILLOCALPART IPV6 HOSTNAME IPORHOST HOSTPORT WINPATH URIHOST URIPATH URIQUERY URIPARAM URI
	MONTH MONTHNUM SECOND TIME TZ ISO8601_TIMEZONE DATE DATE_US DATE_EU HTTPDUSER HTTPD_COMBINEDLOG HTTPD24_ERRORLOG
	SYSLOGPROG SYSLOGBASE2 SYSLOG5424SD SYSLOG5424BASE SYSLOG5424LINE JAVASTACKTRACEPART HAPROXYTIME HAPROXYURI HAPROXYHTTPBASE`

func checkOtherBuiltIns(t *testing.T) {
	const damagedCopies = 300
	samples := lines(t, filepath.Join("testdata", "samples.log"))
	forEachEdition(t, func(t *testing.T, e edition) {
		builtIn, original := NewLibrary(e.ecs), logstash(t, e.folder)
		for name, definition := range builtIn.definitions {
			if name[0] == '_' || slices.Contains(strings.Fields(corrected), name) {
				original.definitions[name] = definition
			}
		}
		random := rand.New(rand.NewPCG(1, 1))
		names := coveredNames(t, e.folder)
		t.Logf("%d names", len(names))
		for _, name := range names {
			pattern := "%{" + name + ":whole}"
			ours, theirs := mustCompile(t, builtIn, pattern), mustCompile(t, original, pattern)
			same := func(text string) (matched bool) {
				got, want := sortedCaptures(ours, text), sortedCaptures(theirs, text)
				if !slices.Equal(got, want) {
					t.Errorf("%s on %q:\n got %s\nwant %s", name, text, got, want)
				}
				return want[0] != "no match"
			}
			matches := slices.DeleteFunc(slices.Clone(samples), func(sample string) bool { return !same(sample) })
			if len(matches) == 0 {
				t.Fatalf("no sample matches %s", name)
			}
			for range damagedCopies {
				same(damaged(random, matches[random.IntN(len(matches))]))
			}
		}
	})
}

// BenchmarkAccessLog compares the built-in definitions with those of Logstash, and our engine with regexp2.
func BenchmarkAccessLog(b *testing.B) {
	var texts [][]byte
	for _, line := range accessLog(b) {
		texts = append(texts, []byte(line))
	}
	run := func(name string, library *Library, pattern string, want bool) {
		compiled := mustCompile(b, library, pattern)
		b.Run(name, func(b *testing.B) {
			var matcher regex.Matcher
			var captures []Capture
			for i := 0; b.Loop(); i++ {
				var matched bool
				captures, matched, _ = compiled.Match(&matcher, texts[i%len(texts)], captures)
				if matched != want {
					b.Fatalf("matched is %t for %s", matched, texts[i%len(texts)])
				}
			}
		})
	}
	run("built-in", NewLibrary(false), "%{COMBINEDAPACHELOG}", true)
	run("built-in-ecs", NewLibrary(true), "%{COMBINEDAPACHELOG}", true)
	run("logstash", logstash(b, "legacy"), "%{COMBINEDAPACHELOG}", true)
	run("no-match", NewLibrary(false), "%{SYSLOGLINE}", false)

	b.Run("logstash-on-regexp2", func(b *testing.B) {
		expanded := expansion{library: logstash(b, "legacy")}
		if err := expanded.pattern("%{COMBINEDAPACHELOG}"); err != nil {
			b.Fatal(err)
		}
		compiled := regexp2.MustCompile(expanded.String(), regexp2.RE2|regexp2.ExplicitCapture)
		for i := 0; b.Loop(); i++ {
			if match, _ := compiled.FindStringMatch(string(texts[i%len(texts)])); match == nil {
				b.Fatal("no match")
			}
		}
	})
}
