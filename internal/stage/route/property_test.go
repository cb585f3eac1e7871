package route

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"sluice/internal/config"
	"sluice/internal/record/recordtest"
)

// plainRoutes is the routing rules as the manual states them, on a decoded record, with no index.
func plainRoutes(t *testing.T, routes [][]Statement, body, tag string) (taken []int) {
	var fields map[string]any
	if err := json.Unmarshal([]byte(body), &fields); err != nil {
		t.Fatal(err)
	}
	for route, statements := range routes {
		in := !slices.ContainsFunc(statements, func(s Statement) bool { return !s.Negate })
		for _, s := range statements {
			if plainFits(s, fields, tag) {
				in = !s.Negate
				break
			}
		}
		if in {
			taken = append(taken, route)
		}
	}
	return taken
}

func plainFits(s Statement, fields map[string]any, tag string) bool {
	dig := func(keys ...string) (value any) {
		value = fields
		for _, key := range keys {
			inner, _ := value.(map[string]any)
			value = inner[key]
		}
		return value
	}
	oneOf := func(wanted []string, value any, test func(want, text string) bool) bool {
		text, _ := value.(string)
		return len(wanted) == 0 || text != "" && slices.ContainsFunc(wanted, func(want string) bool { return test(want, text) })
	}
	found := func(want, text string) bool { return regexp.MustCompile(want).MatchString(text) }
	hasLabels := func(wanted config.Pairs, key string) bool {
		return !slices.ContainsFunc(wanted, func(p config.Pair) bool {
			value, present := dig(key, "labels", p.Key).(string)
			return !present || !plainGlob(p.Value, value)
		})
	}
	return hasLabels(s.Labels, "kubernetes") && hasLabels(s.NamespaceLabels, "kubernetes_namespace") &&
		oneOf(s.Namespaces, dig("kubernetes", "namespace_name"), plainGlob) &&
		oneOf(s.NamespacesRegex, dig("kubernetes", "namespace_name"), found) &&
		oneOf(s.Hosts, dig("kubernetes", "host"), plainGlob) &&
		oneOf(s.ContainerNames, dig("kubernetes", "container_name"), plainGlob) &&
		oneOf(s.Tags, tag, plainGlob) &&
		(s.If.IsZero() || s.If.String() == fmt.Sprintf("level == %v", fields["level"]))
}

func plainGlob(glob, tag string) bool {
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*") + `$`).MatchString(tag)
}

// dice draws from few values, so that selectors often hold and often just miss.
type dice struct{ *rand.Rand }

func (d dice) one(values ...string) string { return values[d.IntN(len(values))] }
func (d dice) name() string                { return d.one("a", "b", "ab", "") }
func (d dice) wanted() string              { return d.one("a", "b", "ab", "a*", "*b") }
func (d dice) labelKey() string            { return d.one("app", "app.kubernetes.io/name", "env") }

// sometimes fills a key of into, one time in n.
func (d dice) sometimes(n int, into map[string]any, key string, value any) {
	if d.IntN(n) == 0 {
		into[key] = value
	}
}

func (d dice) labels() map[string]string {
	return map[string]string{d.labelKey(): d.name(), d.labelKey(): d.name()}
}

func (d dice) statement() map[string]any {
	s := map[string]any{}
	for _, key := range []string{"namespaces", "hosts", "container_names"} {
		d.sometimes(4, s, key, []string{d.wanted(), d.wanted()}[:d.IntN(3)])
	}
	d.sometimes(8, s, "labels", d.labels())
	d.sometimes(4, s, "labels", map[string]string{d.labelKey(): d.wanted()})
	d.sometimes(6, s, "namespace_labels", map[string]string{d.labelKey(): d.name()})
	d.sometimes(5, s, "namespaces_regex", []string{d.one("^a", "b$", ".*", "^b"), d.one("^a$", "c")})
	d.sometimes(5, s, "tags", []string{d.one("*", "x.*", "*.y", "x"), d.one("z", "x*y")})
	d.sometimes(5, s, "if", d.one("level == 0", "level == 1"))
	d.sometimes(3, s, "negate", true)
	return s
}

func (d dice) pod() map[string]any {
	// Long enough for a batch to give the pod's records one address.
	kubernetes := map[string]any{"labels": d.labels(), "pod_name": strings.Repeat("p", 100)}
	for _, key := range []string{"namespace_name", "host", "container_name"} {
		kubernetes[key] = d.name()
	}
	delete(kubernetes, d.one("labels", "namespace_name", "host", "container_name", "pod_name", "", ""))
	d.sometimes(10, kubernetes, d.one("labels", "namespace_name"), nil)
	body := map[string]any{"kubernetes": kubernetes}
	d.sometimes(10, body, "kubernetes", nil)
	if d.IntN(10) == 0 {
		delete(body, "kubernetes")
	}
	return body
}

func asJSON(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestHeavyRouterAgreesWithPlainEvaluator(t *testing.T) {
	taken, asked := 0, 0
	for seed := range uint64(300) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		matches := make([]string, 1+d.IntN(8))
		for i := range matches {
			matches[i] = asJSON(t, []any{d.statement(), d.statement(), d.statement(), d.statement()}[:d.IntN(5)])
		}
		routes, router := decode(new(config.Report), matches...), build(t, false, matches...)
		pods := []map[string]any{d.pod(), d.pod(), d.pod(), d.pod()}
		for range 3 {
			tag, bodies := d.one("x", "x.y", "w.y"), make([]string, 12)
			for i := range bodies {
				body := pods[d.IntN(len(pods))]
				body["level"] = d.IntN(2)
				d.sometimes(3, body, "kubernetes_namespace", map[string]any{"labels": d.labels(), "name": strings.Repeat("n", 100)})
				bodies[i] = asJSON(t, body)
			}
			m := router.ForChunk(tag)
			for i, r := range recordtest.Records(t, bodies...) {
				want := plainRoutes(t, routes, bodies[i], tag)
				if got := m.Routes(r); !slices.Equal(got, want) {
					t.Fatalf("seed %d: %s tagged %s takes %v, want %v, of\n%s", seed, bodies[i], tag, got, want, strings.Join(matches, "\n"))
				}
				for route, decision := range router.Explain(r, tag) {
					if decision.Taken != slices.Contains(want, route) || !decision.Taken && TakesEverything(routes[route]) {
						t.Fatalf("seed %d: %s on %s: %+v", seed, matches[route], bodies[i], decision)
					}
				}
				taken, asked = taken+len(want), asked+len(routes)
			}
		}
	}
	if taken < asked/4 || taken > asked*3/4 {
		t.Errorf("%d of %d routes were taken: the cases are too one-sided to show much", taken, asked)
	}
}

func FuzzGlob(f *testing.F) {
	for _, glob := range []string{"", "*", "a**", "a*a", "*.b.*", "a*b*b", "a?", "[a]"} {
		for _, tag := range []string{"", "a", "aa", "ab", "abb", "a.b.c", "[a]"} {
			f.Add(glob, tag)
		}
	}
	f.Fuzz(func(t *testing.T, glob, tag string) {
		got := globMatches(glob, tag)
		if utf8.ValidString(glob) && utf8.ValidString(tag) && got != plainGlob(glob, tag) {
			t.Errorf("%q on %q: %t", glob, tag, got)
		}
	})
}

func FuzzSplitExpressions(f *testing.F) {
	f.Add(`a{1,2}, [,]b,\,c,(d,e),\`)
	f.Fuzz(func(t *testing.T, text string) {
		squeeze := func(s string) string { return strings.Join(strings.Fields(strings.ReplaceAll(s, ",", " ")), "") }
		if parts := splitExpressions(text); squeeze(strings.Join(parts, ",")) != squeeze(text) || slices.Contains(parts, "") {
			t.Errorf("%q became %q", text, parts)
		}
	})
}
