package grok

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"reflect"
	"regexp"
	"testing"

	"sluice/internal/match/regex"
	"sluice/internal/testenv"
)

// groupsByRuby returns, for each expression and text, the groups that Ruby's own engine finds.
func groupsByRuby(t *testing.T, expressions, texts []string) (groups [][][]any) {
	const script = `expressions, texts = JSON.parse(STDIN.read)
puts JSON.generate(expressions.map { |e| r = Regexp.new(e); texts.map { |text| r.match(text)&.to_a } })`
	input, _ := json.Marshal([][]string{expressions, texts})
	ruby := exec.Command(testenv.Program(t, "ruby"), "-W0", "-Eutf-8", "-rjson", "-e", script)
	ruby.Stdin = bytes.NewReader(input)
	output, err := ruby.Output()
	if err == nil {
		err = json.Unmarshal(output, &groups)
	}
	if err != nil {
		t.Fatal(err)
	}
	return groups
}

func groupsOf(r *regex.Regex, text string) (groups []any) {
	match, _ := new(regex.Matcher).Find(r, []byte(text))
	for number := range len(match) / 2 {
		if group, tookPart := match.Group([]byte(text), number); tookPart {
			groups = append(groups, string(group))
		} else {
			groups = append(groups, nil)
		}
	}
	return groups
}

func checkPatternsInRuby(t *testing.T) {
	samples := lines(t, "testdata/samples.log")
	texts := append([]string{"héllo wörld 12 日本語 /home/josé"}, samples...)
	random := rand.New(rand.NewPCG(1, 1))
	for _, sample := range samples {
		texts = append(texts, string([]rune(damaged(random, sample))))
	}
	namedGroup := regexp.MustCompile(`\(\?<[^=!][^>]*>`)

	forEachEdition(t, func(t *testing.T, e edition) {
		library := logstash(t, e.folder)
		names := library.Names()
		var expressions []string
		for _, name := range names {
			expanded, count := expansion{library: library}, 0
			if err := expanded.reference(name + ":whole"); err != nil {
				t.Fatal(err)
			}
			expressions = append(expressions, namedGroup.ReplaceAllStringFunc(expanded.String(), func(string) string {
				count++
				return fmt.Sprintf("(?<g%d>", count) // Ruby takes no brackets in a name
			}))
		}
		for i, wanted := range groupsByRuby(t, expressions, texts) {
			compiled, err := regex.Compile(expressions[i], regex.Ruby)
			if err != nil {
				t.Fatal(err)
			}
			for j, want := range wanted {
				if got := groupsOf(compiled, texts[j]); !reflect.DeepEqual(got, want) {
					t.Fatalf("%s on %q:\n got %q\nwant %q", names[i], texts[j], got, want)
				}
			}
		}
	})
}
