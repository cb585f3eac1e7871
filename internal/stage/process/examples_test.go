package process

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/internal/record/recordtest"
	"sluice/internal/testenv"
	"sluice/internal/testenv/dnstest"
)

// localise points an example's files and servers at ones that the test has.
func localise(t *testing.T, yaml string) string {
	if strings.Contains(yaml, "geoip2") {
		yaml = strings.ReplaceAll(yaml, "GeoLite2-City.mmdb", strconv.Quote(cityDatabase(t)))
	}
	if strings.Contains(yaml, "name_resolver") {
		const inTheDocs = `resolver: "127.0.0.1:5353"`
		if !strings.Contains(yaml, inTheDocs) {
			t.Fatalf("the example must have %s, or it would ask real DNS", inTheDocs)
		}
		server := dnstest.Start(t)
		server.SetPTR("192.0.2.1", "gateway.example.com")
		yaml = strings.ReplaceAll(yaml, inTheDocs, "timeout: 30s, resolver: "+strconv.Quote(server.Addr()))
	}
	return yaml
}

// TestExamplesInTheDocs runs each `processors` fragment of the page. Two json blocks follow it:
// the records that go in, and those that come out, each starting at the margin.
func TestExamplesInTheDocs(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "processors.md"))
	if err != nil {
		t.Fatal(err)
	}
	const fence = "```"
	example := regexp.MustCompile(fence + "yaml fragment\nprocessors:\n((?s:.*?))" + fence + `(?:\s*` + fence + "json\n([^`]*)" + fence + `\s*` + fence + "json\n([^`]*)" + fence + ")?")
	var shown []string
	for section := range strings.SplitSeq(string(page), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, blocks := range example.FindAllStringSubmatch(section, -1) {
			shown = append(shown, heading)
			t.Run(heading, func(t *testing.T) { runExample(t, blocks[1], bodiesIn(blocks[2]), bodiesIn(blocks[3])) })
		}
	}
	for _, name := range Types().Names() {
		if _, isFault := faultTypes()[name]; !isFault && !slices.Contains(shown, name) {
			t.Errorf("%s has no section with an example", name)
		}
	}
}

func bodiesIn(block string) (bodies []string) {
	for _, rest := range strings.Split("\n"+block, "\n{")[1:] {
		bodies = append(bodies, "{"+rest)
	}
	return bodies
}

func runExample(t *testing.T, yaml string, in, out []string) {
	if len(in) == 0 {
		t.Fatal("two json blocks must follow the configuration")
	}
	var got, want []string
	for _, r := range newRig(t, localise(t, yaml)).run(in...) {
		got = append(got, recordtest.JSON(r))
	}
	for _, r := range recordtest.Records(t, out...) {
		want = append(want, recordtest.JSON(r))
	}
	if !slices.Equal(got, want) {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
