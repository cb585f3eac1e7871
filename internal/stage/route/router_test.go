package route

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

// decode reads each route's match list from YAML.
func decode(report *config.Report, matches ...string) (routes [][]Statement) {
	for _, match := range matches {
		var route struct {
			Match []Statement `key:"match"`
		}
		report.FileText("routes.yaml", []byte("match: "+match)).Decode(&route)
		routes = append(routes, route.Match)
	}
	return routes
}

func build(t testing.TB, sticky bool, matches ...string) *Router {
	t.Helper()
	var report config.Report
	router := New(decode(&report, matches...), sticky)
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	return router
}

func withApp(app string) string {
	return fmt.Sprintf(`{"log":"x","kubernetes":{"namespace_name":"prod","labels":{"app":%q}}}`, app)
}

// routed returns the routes of each body, as in "[0] [] [0 1]".
func routed(t *testing.T, router *Router, tag string, bodies ...string) string {
	var routes []string
	m := router.ForChunk(tag)
	for _, r := range recordtest.Tagged(t, tag, bodies...) {
		routes = append(routes, fmt.Sprint(m.Routes(r)))
	}
	return strings.Join(routes, " ")
}

const webPod = `{"status":503,"kubernetes":{"namespace_name":"shop-prod","host":"node-1","container_name":"nginx",
	"labels":{"app":"web","app.kubernetes.io/name":"store","version":"1.10","canary":"true","empty":"","replicas":3}},
	"kubernetes_namespace":{"labels":{"kubernetes.io/metadata.name":"shop-prod"}}}`

func TestStatements(t *testing.T) {
	check := func(match string, want bool) {
		t.Helper()
		if got := routed(t, build(t, false, match), "kube.var.log", webPod); (got == "[0]") != want || !want && got != "[]" {
			t.Errorf("%s: routes %s, want taken: %t", match, got, want)
		}
	}
	check(``, true)
	check(`[{}]`, true)
	check(`[{labels: {}, namespaces: [], namespaces_regex: "", hosts: "", if: ""}]`, true)
	check(`[{labels: {app: web}}]`, true)
	check(`[{labels: {app: store}}]`, false)
	check(`[{labels: {App: web}}]`, false)
	check(`[{labels: {app.kubernetes.io/name: store}}]`, true)
	check(`[{labels: {app.kubernetes.io/name: web}}]`, false)
	check(`[{labels: {version: 1.10, canary: true, replicas: 3}}]`, true)
	check(`[{labels: {version: 1.1}}]`, false)
	check(`[{labels: {empty: ""}}]`, true)
	check(`[{labels: {absent: ""}}]`, false)
	check(`[{labels: "app:web,canary:true"}]`, true)
	check(`[{labels: "app:web,canary:false"}]`, false)
	check(`[{namespace_labels: kubernetes.io/metadata.name=shop-prod}]`, true)
	check(`[{namespace_labels: app=web}]`, false)
	check(`[{namespaces: "dev, shop-prod"}]`, true)
	check(`[{namespaces: [shop]}]`, false)
	check(`[{namespaces_regex: [dev, "p-p"]}]`, true)
	check(`[{namespaces_regex: "^dev$, .*-prod$"}]`, true)
	check(`[{namespaces_regex: "^[a-z]{2,4}-prod$"}]`, true)
	check(`[{namespaces_regex: "[a-z]"}]`, true)
	check(`[{namespaces_regex: '\A(?!kube-)'}]`, true)
	check(`[{namespaces_regex: '^(?!shop-)'}]`, false)
	check(`[{hosts: [node-1], container_names: [nginx]}]`, true)
	check(`[{hosts: [node-1], container_names: [envoy]}]`, false)
	check(`[{hosts: [node-2], container_names: [nginx]}]`, false)
	check(`[{tags: [other, "kube.*"]}]`, true)
	check(`[{tags: [kube, "kube.???.log"]}]`, false)
	check(`[{tags: ["kube.var.log.**"]}]`, true)
	check(`[{tags: ["**.kube.**.var.log"]}]`, true)
	check(`[{tags: ["kub.**"]}]`, false)
	check(`[{namespaces: [dev, shop-*], hosts: ["*-1"], container_names: [n*x], labels: {app: w*, empty: "*"}}]`, true)
	check(`[{namespaces: [shop-*], negate: true}]`, false)
	check(`[{labels: {app: x*}}]`, false)
	check(`[{if: 'status >= 500 && $tag == "kube.var.log"'}]`, true)
	check(`[{if: status < 500, labels: {app: web}}]`, false)

	check(`[{labels: {app: web}}, {hosts: [node-1]}]`, true) // once, though both fit
	check(`[{hosts: [node-1], negate: true}, {labels: {app: web}}]`, false)
	check(`[{labels: {app: web}}, {hosts: [node-1], negate: true}]`, true)
	check(`[{hosts: [node-2], negate: true}, {labels: {app: db}}]`, false)
	check(`[{hosts: [node-2], negate: true}]`, true)
	check(`[{hosts: [node-2], negate: true}, {if: status == 503, negate: true}]`, false)
}

func TestMissingMetadataFitsNoSelector(t *testing.T) {
	router := build(t, false, `{namespaces_regex: ".*"}`, `{namespaces: ["*", "null"]}`, `{hosts: ["*"]}`, `{container_names: ["*"]}`,
		`{labels: {app: "*"}}`, `{namespace_labels: {app: ""}}`, `{namespaces_regex: "^", negate: true}`)
	for _, body := range []string{
		`{}`, `{"kubernetes":null}`, `{"kubernetes":"text"}`, `{"kubernetes":[]}`, `{"kubernetes":{}}`,
		`{"kubernetes":{"namespace_name":null,"host":"","container_name":{},"labels":{"app":null}},"kubernetes_namespace":7}`,
		`{"kubernetes":{"namespace_name":["a"],"labels":["app"]},"namespace_name":"a","labels":{"app":""}}`,
	} {
		if got := routed(t, router, "t", body); got != "[6]" {
			t.Errorf("%s takes %s, want only the route that excludes", body, got)
		}
	}
}

func TestLiftedKeysCountOnlyWithoutTheMap(t *testing.T) {
	router := build(t, false, `{namespaces: [a], labels: {app: web}}`)
	got := routed(t, router, "t",
		`{"kubernetes.namespace_name":"a","kubernetes.labels":{"app":"web"}}`,
		`{"kubernetes.namespace_name":"b","kubernetes.labels":{"app":"web"}}`,
		`{"kubernetes":{"namespace_name":"a"},"kubernetes.labels":{"app":"web"},"kubernetes.labels.app":"web"}`)
	if got != "[0] [] []" {
		t.Errorf("routes: %s", got)
	}
}

func TestOneTagTakesSeveralRoutes(t *testing.T) {
	router := build(t, false, `{labels: {app: a}}`, `{labels: {app: b}}`, `{namespaces: [prod]}`)
	for range 2 {
		if got := routed(t, router, "shared", withApp("a"), withApp("b"), withApp("a")); got != "[0 2] [1 2] [0 2]" {
			t.Errorf("routes: %s", got)
		}
	}
}

func TestEditedMetadataIsRead(t *testing.T) {
	padded := strings.Replace(withApp("a"), `"labels"`, `"pod_name":"`+strings.Repeat("p", 200)+`","labels"`, 1)
	records := recordtest.Records(t, padded, padded, padded)
	records[1].Set(record.KeyPath("kubernetes", "labels", "app"), records[1].Batch().NewText([]byte("b")))
	m := build(t, false, `{labels: {app: a}}`, `{labels: {app: b}}`).ForChunk("t")
	for i, want := range []int{0, 1, 0} {
		if got := m.Routes(records[i]); !slices.Equal(got, []int{want}) {
			t.Errorf("record %d takes %v, want %d", i, got, want)
		}
	}
}

func TestMorePodsThanTheCacheHolds(t *testing.T) {
	router := build(t, false, `{labels: {app: a}}`, `{labels: {app: b}}`, `{labels: {app: c}}`)
	records := recordtest.Read(podChunk(t, 2*maxCachedPods+5, 2*(2*maxCachedPods+5), 1, func(pod int) string { return "abc"[pod%3:][:1] }))
	m := router.ForChunk("t")
	for i, r := range records {
		if got, want := m.Routes(r), i%(2*maxCachedPods+5)%3; !slices.Equal(got, []int{want}) || m.pods.count > maxCachedPods {
			t.Fatalf("record %d takes %v, want %d; %d pods are cached", i, got, want, m.pods.count)
		}
	}
}

func TestStickyTags(t *testing.T) {
	router := build(t, true, `{labels: {app: a}}`, `{labels: {app: b}}`)
	check := func(tag, want string, bodies ...string) {
		t.Helper()
		if got := routed(t, router, tag, bodies...); got != want {
			t.Errorf("tag %s: routes %s, want %s", tag, got, want)
		}
	}
	check("one", "[0] [0]", withApp("a"), withApp("b"))
	check("one", "[0]", withApp("b"))
	check("two", "[1] [1]", withApp("b"), withApp("a"))
	check("none", "[] []", withApp("c"), withApp("a"))
	check("none", "[]", withApp("a"))

	decisions := router.Explain(recordtest.Records(t, withApp("b"))[0], "one")
	if !decisions[0].Taken || decisions[1].Taken || !strings.Contains(decisions[1].Reason, "sticky_tags") {
		t.Errorf("decisions: %+v", decisions)
	}
}

func TestARecordWithoutMetadataDecidesNothingForItsTag(t *testing.T) {
	for _, match := range []string{`{labels: {app: a}}`, `{if: kubernetes.labels.app == "a"}`} {
		router := build(t, true, match)
		namesAlone := `{"kubernetes":{"namespace_name":"prod"}}`
		if got := routed(t, router, "t", `{}`, namesAlone, withApp("a"), `{}`); got != "[] [] [0] [0]" {
			t.Errorf("%s: routes %s", match, got)
		}
	}
	if got := routed(t, build(t, true, `{if: n == 1}`), "t", `{"n":1}`, `{"n":2}`); got != "[0] [0]" {
		t.Errorf("where no route reads metadata: %s", got)
	}
}

func TestATrialDecidesNothingForItsTag(t *testing.T) {
	router := build(t, true, `{labels: {app: a}}`)
	router.ForTrial("t").Routes(recordtest.Records(t, withApp("a"))[0])
	if got := routed(t, router, "t", withApp("b")); got != "[]" {
		t.Errorf("routes %s", got)
	}
}

func TestSelectorsUseTheNamesInTheTag(t *testing.T) {
	router := build(t, false, `{namespaces: [shop], container_names: [nginx]}`, `{namespaces_regex: "^sh"}`, `{namespaces: [other]}`)
	tag := "kube.var.log.containers.web-0_shop_nginx-" + strings.Repeat("0a", 32) + ".log"
	got := routed(t, router, tag, `{"log":"x"}`, `{"kubernetes.namespace_name":"other"}`, `{"kubernetes":{}}`,
		`{"kubernetes":{"namespace_name":"other"}}`, `{"log":"x"}`)
	if got != "[0 1] [0 1] [0 1] [2] [0 1]" {
		t.Errorf("routes %s", got)
	}
}

func TestStatementPaths(t *testing.T) {
	statement := decode(new(config.Report), `{namespaces: [a], labels: {app: a}, if: status > 1}`)[0][0]
	if got := fmt.Sprint(statement.Paths()); got != "[status kubernetes.namespace_name kubernetes.labels.app]" {
		t.Errorf("got %s", got)
	}
}

func TestConcurrentChunksAgreeOnAStickyTag(t *testing.T) {
	router := build(t, true, `{labels: {app: a}}`, `{labels: {app: b}, namespaces_regex: prod, tags: ["t*"]}`)
	results := make([]string, 8)
	var workers sync.WaitGroup
	for i := range results {
		m, r := router.ForChunk("t"), recordtest.Records(t, withApp("ab"[i%2:][:1]))[0]
		workers.Go(func() { results[i] = fmt.Sprint(m.Routes(r)) })
	}
	workers.Wait()
	if distinct := slices.Compact(results); len(distinct) != 1 {
		t.Errorf("routes: %v", distinct)
	}
}

func TestTakesEverything(t *testing.T) {
	for match, want := range map[string]bool{
		``: true, `[]`: true, `[{}]`: true, `[{namespaces: []}]`: true, `[{tags: ["*"]}]`: true, `[{hosts: [a]}, {}]`: true,
		`[{}, {hosts: [a], negate: true}]`: true, `[{hosts: [a], negate: true}, {}]`: false, `[{hosts: [a], negate: true}]`: false,
		`[{negate: true}]`: false, `[{namespaces_regex: ".*"}]`: false, `[{if: a > 1}]`: false, `[{tags: ["a*"]}]`: false,
	} {
		if got := TakesEverything(decode(new(config.Report), match)[0]); got != want {
			t.Errorf("%s: %t, want %t", match, got, want)
		}
	}
}

func TestFindings(t *testing.T) {
	check := func(match string, warning bool, want string) {
		t.Helper()
		var report config.Report
		New(decode(&report, match), false)
		found := report.Findings()
		if want == "" && len(found) == 0 {
			return
		}
		if want == "" || len(found) != 1 || found[0].Warning != warning || !strings.Contains(found[0].String(), want) {
			t.Errorf("%s: found %v, want %q", match, found, want)
		}
	}
	check("\n- namespacs: [a]", false, `routes.yaml:2: match[0]: unknown key "namespacs"; did you mean "namespaces"`)
	check("\n- namespaces_regex:\n  - a\n  - (b", false, `routes.yaml:4: match[0].namespaces_regex[1]: "(b" is not a regular expression`)
	check(`{namespaces_regex: [""]}`, false, "is empty")
	check(`[{namespaces: [a, b]}, {namespaces: [a], labels: {x: y}, negate: true}]`, true, "match[1]: can never apply: statement 1 comes first")
	check(`[{}, {hosts: [a]}]`, true, "statement 1 comes first")
	check(`[{tags: ["a.*"]}, {tags: ["a.b*"]}]`, true, "statement 1 comes first")
	check(`[{namespaces_regex: ^kube-}, {namespaces: [kube-system]}]`, true, "statement 1 comes first")
	check(`[{labels: "a:1,a:2"}]`, true, "two values of the label a")
	check(`[{namespaces: [kube-*]}, {namespaces: [kube-system, kube-p*]}]`, true, "statement 1 comes first")
	check(`[{namespaces_regex: "^a-"}, {namespaces: [a-b, "*"]}, {tags: ["a.*"]}, {tags: ["a.**"]}]`, true, "")
	check(`[{namespaces_regex: "kube-*"}]`, true, "write namespaces: [kube-*]")
	check(`[{tags: ["a?"]}]`, true, "stands for itself")
	check(`[{hosts: [""]}]`, false, "write * for any name")
	check(`[{namespaces: [Shop]}]`, false, "write shop")
	check(`[{namespaces: ["!kube-system"]}]`, false, "negate: true")
	check(`[{namespaces: ["kube-.*"]}]`, false, "namespaces_regex")
	check(`[{namespaces: "a b"}]`, false, "[a, b]")
	check(`[{container_names: [side_car]}]`, false, "never be the name of a container")
	check(`[{hosts: ["node-.*"]}]`, false, "write * for any text")
	check(`[{namespaces_regex: /^kube-/}]`, false, "leave out the slashes")
	check(`[{labels: {"env!": prod}}]`, false, "negate: true")
	check(`[{labels: "env!=prod"}]`, false, "env!")
	check(`[{namespace_labels: {env: "dev|test"}}]`, false, "a statement for each")
	check(`[{tags: ["app.{a,b}"]}]`, false, "list each pattern")
	check(`[{tags: ["a.* b.*"]}]`, false, "list each pattern")
	check(`[{namespaces: [a], namespaces_regex: b}]`, true, "matches none of its namespaces")
	check(`[{labels: {x: y}}, {namespaces: [a], negate: true}]`, true, "excludes nothing")
	check(`[{negate: true}]`, true, "takes none")
	check(`[{namespaces: [a], negate: true}, {namespaces: [a, b]}]`, true, "")
	check(`[{tags: ["a.b*"]}, {tags: ["a.*"]}, {if: x > 1}, {if: x > 2}]`, true, "")
}

func TestExplain(t *testing.T) {
	router := build(t, false,
		"\n- {namespaces: [kube-system], negate: true}\n- labels: {app: web}",
		`[{labels: {app: db}}, {namespace_labels: {team: a}}, {if: status < 500}]`,
		`{hosts: [node-1], negate: true}`,
		`{tags: ["x.*"], negate: true}`)
	want := []Decision{
		{true, 2, config.Origin{File: "routes.yaml", Line: 3, Dir: "."},
			`statement 1 does not fit: namespaces wants one of ["kube-system"], and the record's namespace is "shop-prod"; statement 2 fits`},
		{false, 0, config.Origin{}, `statement 1 does not fit: labels wants app="db", and the record has app="web"; ` +
			`statement 2 does not fit: namespace_labels wants team="a", and the record has no such label; ` +
			`statement 3 does not fit: if "status < 500" does not hold`},
		{false, 1, config.Origin{File: "routes.yaml", Line: 1, Dir: "."}, `statement 1 fits and is negated`},
		{true, 0, config.Origin{}, `statement 1 does not fit: tags wants one of ["x.*"], and the record's tag is "t"; the route takes whatever no statement excludes`},
	}
	if got := router.Explain(recordtest.Records(t, webPod)[0], "t"); !slices.Equal(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestRoutesDoesNotAllocate(t *testing.T) {
	router := build(t, false, `{namespaces: [a]}`, `{labels: {app: a}, tags: ["t*"]}`, `{namespaces_regex: "^a"}`)
	records := recordtest.Read(append(podChunk(t, 20, 200, 1, func(int) string { return "a" }), recordtest.Chunk(t, `{"log":"x"}`)...))
	m := router.ForChunk("t")
	if allocations := testing.AllocsPerRun(5, func() {
		for _, r := range records {
			m.Routes(r)
		}
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// Each name needs more than a search's own share of steps, and together they need more than a chunk's reserve.
func TestHeavyCostlyNamespacesDoNotCostOthersTheirRoute(t *testing.T) {
	router := build(t, false, `[{namespaces_regex: ['^(?=(a|aa)+b)|^a+-\d+$']}]`)
	var pods []string
	for i := range 25 {
		pods = append(pods, fmt.Sprintf(`{"kubernetes":{"namespace_name":"%s-%d"}}`, strings.Repeat("a", 26), i))
	}
	if got := routed(t, router, "kube", pods...); strings.Count(got, "[0]") != len(pods) {
		t.Errorf("routes %s", got)
	}
}
