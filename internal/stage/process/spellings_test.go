package process

import (
	"strconv"
	"strings"
	"testing"

	"sluice/internal/record/recordtest"
	"sluice/internal/testenv/dnstest"
)

// The pipeline's test of spellings leaves out the steps that need a database or a server or are slow
// to load, and it cannot find the names inside a grok pattern.

// spellingsOf returns the ways to write the key in the map called user, each quoted for YAML.
func spellingsOf(key string) (spellings []string) {
	for _, form := range []string{"user.K", "$user['K']", "$.user.K", "[user][K]"} {
		spellings = append(spellings, strconv.Quote(strings.Replace(form, "K", key, 1)))
	}
	return spellings
}

func TestHeavyLookUpsReadEverySpellingOfAPath(t *testing.T) {
	server := dnstest.Start(t)
	server.SetPTR("192.0.2.1", "one.test")
	for _, c := range []struct{ step, value, want string }{
		{"type: geoip2, types: [city], database: " + strconv.Quote(cityDatabase(t)), "81.2.69.142", `{"city":"London"}`},
		{"type: name_resolver, timeout: 30s, resolver: " + strconv.Quote(server.Addr()), "192.0.2.1", `"one.test"`},
		{"type: user_agent", "curl/8.5.0", `{"userAgent":{"family":"curl"`},
	} {
		var steps []string
		for i, field := range spellingsOf("in") {
			destination := spellingsOf("out" + strconv.Itoa(i))[i]
			steps = append(steps, "{"+c.step+", fields: ["+field+"], destination: "+destination+"}")
		}
		records := newRig(t, "["+strings.Join(steps, ", ")+"]").run(`{"user":{"in":"` + c.value + `"}}`)
		got := recordtest.JSON(records[0])
		inUser := strings.TrimPrefix(got, `{"user":{"in":"`+c.value+`","out0":`)
		if inUser == got || strings.Count(inUser, c.want) != len(steps) || strings.Contains(inUser, "user.") || strings.Contains(inUser, "[") {
			t.Errorf("%s: got %s, want %s in user, once for each spelling", c.step, got, c.want)
		}
	}
}

func TestGrokCapturesTakeEverySpellingOfAPath(t *testing.T) {
	for _, name := range spellingsOf("name") {
		pattern := `"%{WORD:` + strings.Trim(name, `"`) + `}"`
		newRig(t, `{type: grok, field: log, pattern: `+pattern+`}`).check(`{"log":"ann"}`, `{"log":"ann","user":{"name":"ann"}}`)
	}
	checkLoadError(t, `{type: grok, field: log, pattern: "%{WORD:$TAG}"}`, "tag")
}
