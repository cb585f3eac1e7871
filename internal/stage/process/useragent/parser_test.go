package useragent

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ua-parser/uap-go/uaparser"
	"go.yaml.in/yaml/v3"

	"sluice/internal/testenv"
)

type publicCase struct {
	Header                      string `yaml:"user_agent_string"`
	Family, Major, Minor, Patch string
	PatchMinor                  string `yaml:"patch_minor"`
}

func readData(t testing.TB, elements ...string) []byte {
	text, err := os.ReadFile(testenv.Data(t, elements...))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func publicCases(t testing.TB, name string) []publicCase {
	var file struct {
		Cases []publicCase `yaml:"test_cases"`
	}
	if err := yaml.Unmarshal(readData(t, "ua-parser", name), &file); err != nil {
		t.Fatal(err)
	}
	return file.Cases
}

// publicHeaders returns the distinct headers of the public cases and of the access log.
func publicHeaders(t testing.TB) (headers []string) {
	for _, c := range slices.Concat(publicCases(t, "test_ua.yaml"), publicCases(t, "test_os.yaml")) {
		headers = append(headers, c.Header)
	}
	for line := range strings.Lines(string(readData(t, "access-log", "access.log"))) {
		quoted := strings.Split(line, `"`)
		headers = append(headers, quoted[len(quoted)-2])
	}
	slices.Sort(headers)
	return slices.Compact(headers)
}

func mustNew(t testing.TB, rules []byte) *Parser {
	t.Helper()
	parser, err := New(rules)
	if err != nil {
		t.Fatal(err)
	}
	return parser
}

func mustParse(t testing.TB, parser *Parser, header string) Client {
	t.Helper()
	client, err := parser.Parse([]byte(header), new(Scratch))
	if err != nil {
		t.Fatalf("%.200s: %v", header, err)
	}
	return client
}

// TestHeavyPublicData is the conformance run over uap-core's cases.
func TestHeavyPublicData(t *testing.T) {
	headers := publicHeaders(t)
	t.Run("uap-core's own rules", checkPublicCases)
	t.Run("the built-in rules", func(t *testing.T) { checkAgainstUapGo(t, headers) })
}

func checkPublicCases(t *testing.T) {
	parser := mustNew(t, readData(t, "ua-parser", "regexes.yaml"))
	agents, systems := publicCases(t, "test_ua.yaml"), publicCases(t, "test_os.yaml")
	if len(agents) != 1601 || len(systems) != 483 {
		t.Errorf("read %d and %d cases", len(agents), len(systems))
	}
	for _, c := range agents {
		if got, want := mustParse(t, parser, c.Header).Agent, (Product{c.Family, c.Major, c.Minor, c.Patch, ""}); got != want {
			t.Errorf("%s: got %q, want %q", c.Header, got, want)
		}
	}
	for _, c := range systems {
		if got, want := mustParse(t, parser, c.Header).OS, (Product{c.Family, c.Major, c.Minor, c.Patch, c.PatchMinor}); got != want {
			t.Errorf("%s: got %q, want %q", c.Header, got, want)
		}
	}
}

func TestSameAnswersAsUapGo(t *testing.T) {
	checkAgainstUapGo(t, []string{
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.6478.57 Safari/537.36 Edg/126.0.2592.61",
		"Mozilla/5.0 (X11; Ubuntu; Linux x86_64; rv:127.0) Gecko/20100101 Firefox/127.0",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 17_5_1 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1",
		"Mozilla/5.0 (Linux; Android 14; SM-S918B) AppleWebKit/537.36 (KHTML, like Gecko) SamsungBrowser/25.0 Chrome/121.0.0.0 Mobile Safari/537.36",
		"Mozilla/5.0 (Linux; Android 13; Pixel 7 Build/TQ3A.230805.001; wv) AppleWebKit/537.36 Version/4.0 Chrome/116.0.0.0 Mobile Safari/537.36",
		"Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1; Trident/4.0)",
		"Mozilla/5.0 (compatible; ShopCrawlerBot/3.2; +https://example.com/bot)",
		"Shop/412 CFNetwork/1496.0.7 Darwin/23.5.0",
		"python-requests/2.32.3", "curl/8.5.0", "Go-http-client/2.0", "kube-probe/1.34",
	})
}

func checkAgainstUapGo(t *testing.T, headers []string) {
	parser := mustNew(t, DefaultRules())
	plain, err := uaparser.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%d headers", len(headers))
	for _, header := range headers {
		agent, system := plain.ParseUserAgent(header), plain.ParseOs(header)
		want := Client{
			Agent:  Product{agent.Family, agent.Major, agent.Minor, agent.Patch, ""},
			OS:     Product(*system),
			Device: plain.ParseDevice(header).Family,
		}
		if got := mustParse(t, parser, header); got != want {
			t.Errorf("%s:\n got %q\nwant %q", header, got, want)
		}
	}
}

func TestOddHeaders(t *testing.T) {
	parser := mustNew(t, DefaultRules())
	other := Product{Family: "Other"}
	for _, header := range []string{"", "-", "\xff\x00", strings.Repeat("é; ", 20_000)} {
		if got := mustParse(t, parser, header); got != (Client{other, other, "Other"}) {
			t.Errorf("%.20q: got %q", header, got)
		}
	}
	if got := mustParse(t, parser, "\xe6\x97 日本 Firefox/128.0").Agent; got != (Product{Family: "Firefox", Major: "128", Minor: "0"}) {
		t.Errorf("got %q", got)
	}
}

func TestOwnRules(t *testing.T) {
	parser := mustNew(t, []byte(`
user_agent_parsers:
  - {regex: '(x?)shop'}
  - {regex: 'shop(app)/(\d+)', regex_flag: i, family_replacement: '$1_for $9$', v2_replacement: 10}
`))
	want := Client{Product{Family: "App_for $", Major: "7", Minor: "10"}, Product{Family: "Other"}, "Other"}
	if got := mustParse(t, parser, "shopApp/7"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadRules(t *testing.T) {
	for rules, want := range map[string]string{
		"":                "no rules",
		"os_parsers: [":   "line 1",
		"os_parsers: [~]": "os_parsers, rule 1: regex is missing",
		"os_parsers: [{regex: a}, {regex: '(a'}]": "os_parsers, rule 2: missing closing )",
	} {
		if _, err := New([]byte(rules)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rules, err, want)
		}
	}
}

func FuzzPrefilterChangesNothing(f *testing.F) {
	filtered, plain := mustNew(f, DefaultRules()), mustNew(f, DefaultRules())
	for _, rules := range [][]rule{plain.agents, plain.systems, plain.devices} {
		for i := range rules {
			rules[i].needs = nil
		}
	}
	f.Add("Mozilla/5.0 (Linux; Android 4.4; SM-G900F Build/KOT49H) Chrome/33.0.0.0 Mobile Safari/537.36")
	f.Add("\u017fpider No\u212aia\xff")
	f.Fuzz(func(t *testing.T, header string) {
		want, err := plain.Parse([]byte(header), new(Scratch))
		if err == nil && mustParse(t, filtered, header) != want {
			t.Errorf("got %q, want %q", mustParse(t, filtered, header), want)
		}
	})
}

// BenchmarkParse is the cost of a cache miss, beside that of uap-go.
func BenchmarkParse(b *testing.B) {
	headers := publicHeaders(b)
	const stride = 997 // spreads even a short run over all kinds of header
	b.Run("sluice", func(b *testing.B) {
		parser := mustNew(b, DefaultRules())
		var scratch Scratch
		for i := 0; b.Loop(); i++ {
			if _, err := parser.Parse([]byte(headers[i*stride%len(headers)]), &scratch); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("uap-go", func(b *testing.B) {
		parser, err := uaparser.New(uaparser.WithCacheSize(1))
		if err != nil {
			b.Fatal(err)
		}
		for i := 0; b.Loop(); i++ {
			parser.Parse(headers[i*stride%len(headers)])
		}
	})
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		mustNew(b, DefaultRules())
	}
}
