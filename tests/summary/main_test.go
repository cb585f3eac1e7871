package main

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestSummary(t *testing.T) {
	passing := []event{
		{"output", "p", "TestA", "=== RUN   TestA\n"},
		{"output", "p", "TestA", "    a_test.go:3: chatter\n"},
		{"pass", "p", "TestA", ""},
		{"output", "p", "", "PASS\n"},
		{"output", "p", "", "ok  \tp\t0.1s\n"},
		{"pass", "p", "", ""},
	}
	const ok, count = "ok  \tp\t0.1s\n", "\n1 tests passed, subtests included.\n"
	for name, c := range map[string]struct {
		more   []event
		want   string
		passes bool
	}{
		"a package without tests": {[]event{{"output", "q", "", "? q [no test files]\n"}, {"skip", "q", "", ""}}, ok + count, true},
		"skips are grouped by reason": {[]event{
			{"output", "q", "TestB", "    b_test.go:1: chatter\n"},
			{"output", "q", "TestB", "    b_test.go:2: needs x\n"},
			{"output", "q", "TestC/sub", "        c_test.go:9: needs x\n"},
			{"output", "q", "TestB", "--- SKIP: TestB\n"},
			{"skip", "q", "TestB", ""}, {"skip", "q", "TestC/sub", ""}, {"skip", "q", "TestD", ""},
		}, ok + count + "Skipped:\n    2  needs x\n    1  no reason given\n", true},
		"a failed test": {
			[]event{{"output", "q", "TestB", "got 1\n"}, {"fail", "q", "TestB", ""}},
			ok + "got 1\n" + count + "Failed:\n  q TestB\n", false,
		},
		"a time-out": {
			[]event{{"output", "q", "TestB", "panic: timed out\n"}, {"output", "q", "", "FAIL q\n"}, {"fail", "q", "", ""}},
			ok + "--- UNFINISHED: TestB\npanic: timed out\nFAIL q\n" + count + "Failed:\n  q\n", false,
		},
		"a failed build": {
			[]event{{"build-output", "", "", "q.go:1: undefined: x\n"}, {"build-fail", "", "", ""}, {"fail", "q", "", ""}},
			ok + "q.go:1: undefined: x\n" + count + "Failed:\n  q\n", false,
		},
	} {
		var in, out strings.Builder
		for _, e := range append(passing, c.more...) {
			if err := json.NewEncoder(&in).Encode(e); err != nil {
				t.Fatal(err)
			}
		}
		passes := summarize(strings.NewReader(in.String()), &out)
		if passes != c.passes || out.String() != c.want {
			t.Errorf("%s: got %t and\n%s\nwant %t and\n%s", name, passes, &out, c.passes, c.want)
		}
	}
}

func TestARunWithoutTestsFails(t *testing.T) {
	var out strings.Builder
	if summarize(strings.NewReader("go: no such flag\n"), &out) || !strings.HasPrefix(out.String(), "go: no such flag\n") {
		t.Errorf("passed, or hid the message:\n%s", &out)
	}
}
