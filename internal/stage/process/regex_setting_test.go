package process

import "testing"

func TestPatternsThatWouldNeverMatchAreRefused(t *testing.T) {
	checkLoadError(t, `{type: redact, patterns: ['/EMP-\d+/']}`, "without the slashes")
	checkLoadError(t, `{type: redact, patterns: ["\bEMP"]}`, "backspace")
	checkLoadError(t, `{type: replace, field: a, pattern: /error/i, with: x}`, "without the slashes")
	checkLoadError(t, `{type: replace, field: a, pattern: "\bid", with: x}`, "backspace")
	newRig(t, `{type: replace, field: a, pattern: '/\d+/', with: '/:id$&'}`).check(`{"a":"/u/7/x"}`, `{"a":"/u/:id/7/x"}`)
}

func TestTheLineBreakOfABlockIsNoPartOfAPattern(t *testing.T) {
	newRig(t, "type: redact\npatterns:\n- |\n  EMP-\\d+\n").check(`{"a":"EMP-1 left"}`, `{"a":"[REDACTED] left"}`)
	newRig(t, `{type: replace, field: a, pattern: "\n", with: " "}`).check(`{"a":"b\nc"}`, `{"a":"b c"}`)
}

func TestRegularExpressionsCannotNameFields(t *testing.T) {
	for _, text := range []string{`^pass`, `_id$`, `/^pass/`, `/password/`, `.*password.*`, `x-.+`, `key\d`, `(a|b)`, `!level`, `^x-.*`} {
		checkLoadError(t, `{type: modify, remove: ['`+text+`']}`, "take globs")
		checkLoadError(t, `{type: redact, fields: ['`+text+`']}`, "take globs")
	}
	newRig(t, `{type: modify, remove: ["$['^a']", "/b/c", ".*_id"]}`).check(`{"^a":1,"/b/c":2,"d_id":3,"e":4}`, `{"e":4}`)
}

func TestGlobsTakeEveryItemOfAList(t *testing.T) {
	for _, text := range []string{"users[*].password", "users[].password", "$.users[*].password"} {
		newRig(t, `{type: modify, remove: ["`+text+`"]}`).check(`{"users":[{"password":1,"n":2}]}`, `{"users":[{"n":2}]}`)
	}
}
