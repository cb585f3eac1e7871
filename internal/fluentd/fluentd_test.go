package fluentd

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/testenv"
)

func parse(text string) (*Section, error) {
	root := &Section{Name: "ROOT"}
	p := parser{reader: &reader{}, path: "case", text: text, line: 1}
	return root, p.body(root, true, 0)
}

func outline(s *Section) []any {
	params, children := []any{}, []any{}
	for _, param := range s.Params {
		params = append(params, param.Key, ReplaceVariables(param.Text, os.Getenv))
	}
	for _, child := range s.Sections {
		children = append(children, outline(child))
	}
	return []any{s.Name, ReplaceVariables(s.Arg.Text, os.Getenv), params, children}
}

func TestValues(t *testing.T) {
	for written, want := range map[string]string{
		"a b  # comment":            "a b",
		"a#b":                       "a#b",
		"":                          "",
		`'a\'\\ \n #{x}'`:           `a'\ \n #{x}`,
		`"a\t\"\#{x}"`:              "a\t\"#{x}",
		"\"a\\\nb\nc\"":             "ab\nc",
		`"#{ENV['A']}:#{ENV["B"]}"`: Variable("A") + ":" + Variable("B"),
		"[1, # one\n \"#\"]":        `[1,"#"]`,
	} {
		root, err := parse("key " + written + "\nnext 1")
		if err != nil || root.Param("key").Text != want || root.Param("key").Ruby || root.Param("next") == nil {
			t.Errorf("%q gave %q, %v; want %q", written, outline(root), err, want)
		}
	}
}

func TestOtherRubyIsOnlyMarked(t *testing.T) {
	root, err := parse(`key "a#{%w[x].map { |s| "}#{s}" }.join}b"`)
	if err != nil || !root.Param("key").Ruby || root.Param("key").Text != "ab" {
		t.Errorf("got %q, %v", outline(root), err)
	}
}

func TestErrorsNameTheLineAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"\n<match>\n":               "case:2: <match> has no end tag",
		"<a>\n</b>":                 "case:2: </b> does not close the <a> of line 1",
		"\npassword 'hunter2":       "case:2: the single quote",
		`password "hunter2" x`:      "case:1: expected the end of the line",
		"password {hunter2}":        "case:1: a value that starts with",
		strings.Repeat("<a>\n", 99): "nest deeper",
	} {
		_, err := parse(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func randomText(random *rand.Rand, most int, pieces ...string) (text string) {
	for range 1 + random.IntN(most) {
		text += pieces[random.IntN(len(pieces))]
	}
	return text
}

func randomPatterns(count int) (words []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for range count {
		words = append(words, randomText(random, 5, "a", "b", ".", ".", "*", "**", ".**", "{a,b}", "{a.*,**}", "{,.b}", `\*`))
	}
	return words
}

var someTags = strings.Fields("a b ab * a.a a.b b.a a.ab ab.b a.b.a a.b.b a.a.b b.a.b.a a. a..b")

func fits(p Pattern, tag string) bool {
	return slices.ContainsFunc(p.Globs, func(glob Glob) bool { return glob.Covers(Glob(tag)) })
}

func TestOverlapsCoversAndTheIndexAgreeWithTags(t *testing.T) {
	var patterns []Pattern
	var index Index
	for id, word := range randomPatterns(150) {
		p, err := ParsePattern(word)
		if err != nil {
			t.Fatal(word, err)
		}
		patterns = append(patterns, p)
		index.Add(id, p)
	}
	for _, p := range patterns {
		candidates := index.Candidates(p)
		for id, other := range patterns {
			for _, tag := range someTags {
				if fits(p, tag) && fits(other, tag) && (!p.Overlaps(other) || !slices.Contains(candidates, id)) {
					t.Fatalf("%q and %q both fit %s, which was missed", p.Globs, other.Globs, tag)
				}
				if fits(other, tag) && !fits(p, tag) && p.Covers(other) {
					t.Fatalf("%q does not cover %q: see %s", p.Globs, other.Globs, tag)
				}
			}
		}
	}
}

func TestAgainstFluentdsOwnParser(t *testing.T) {
	fluentd := testenv.Program(t, "fluentd")
	t.Setenv("NAME", "value")
	random := rand.New(rand.NewPCG(3, 4))
	var files []string
	for range 3000 {
		value := func() string {
			return randomText(random, 3, "a", "a b", " ", "\t", "#", " # c", `"`, `"x y"`, `'`, `'p\'q'`, `\`, `"\n\."`, "\"l\\\nm\"", "\"l\nm\"",
				`"#{ENV['NAME']}"`, `["a", 1]`, "{\"k\": \"#\", # c\n\"l\": []}", "[", ">", "<", "é", "/^a$/")
		}
		files = append(files, randomText(random, 2,
			"key "+value()+"\n", "flag\n", "# c\n\n", "@key x\n",
			"<match "+value()+">\n @type x\n k "+value()+"\n</match>\n",
			"<label @A> # c\n<filter>\n k 1\n k "+value()+"\n</filter >\n</label>\n"))
	}
	words := randomPatterns(2000)
	folder := t.TempDir()
	cases, _ := json.Marshal(map[string]any{"files": files, "patterns": words, "tags": someTags})
	if err := os.WriteFile(filepath.Join(folder, "cases"), cases, 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.Command(fluentd, "--dry-run", "-c", os.DevNull, "-r", "./testdata/oracle.rb")
	command.Env = append(os.Environ(), "LANG=C.UTF-8", "CASES="+folder+"/cases", "ANSWERS="+folder+"/answers")
	output, err := command.CombinedOutput()
	text, _ := os.ReadFile(filepath.Join(folder, "answers"))
	var answers struct {
		Outlines [][]any
		Fits     [][]bool
	}
	if json.Unmarshal(text, &answers) != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	accepted := 0
	for i, file := range files {
		root, err := parse(file)
		want := answers.Outlines[i]
		if want == nil {
			continue // What Fluentd refuses is in no one's configuration.
		}
		accepted++
		if err != nil || fmt.Sprintf("%q", outline(root)) != fmt.Sprintf("%q", want) {
			t.Errorf("%q\n got %q, %v\nwant %q", file, outline(root), err, want)
		}
	}
	t.Logf("Fluentd accepts %d of %d files", accepted, len(files))
	for i, word := range words {
		p, _ := ParsePattern(word)
		for j, tag := range someTags {
			if fits(p, tag) != answers.Fits[i][j] {
				t.Errorf("%s on %s: Fluentd says %t", word, tag, answers.Fits[i][j])
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("<match a.{b,c}.** /x/>\n @type x # c\n k \"#{ENV['A'] || 'b'}\\n\"\n j {\"a\": [1]}\n<s>\nflag\n</s>\n</match>")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") {
			t.Skip("it would read this machine's files")
		}
		root, err := parse(text)
		if err != nil && !strings.HasPrefix(err.Error(), "case:") {
			t.Fatalf("an error without its place: %v", err)
		}
		for _, section := range root.Sections {
			if p, err := ParsePattern(section.Arg.Text); err == nil && len(p.Globs) < 20 && !p.Covers(p) {
				t.Fatalf("%q does not cover itself", section.Arg.Text)
			}
			for _, param := range section.Params {
				Pairs(param.Text)
				Regexp(param.Text)
			}
		}
	})
}
