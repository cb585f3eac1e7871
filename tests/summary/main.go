// Command summary reads the output of go test -json. It prints each package's result and the output of
// failed tests, and ends with what was skipped and why. It exits with status 1 if anything failed.
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

func main() {
	if !summarize(os.Stdin, os.Stdout) {
		os.Exit(1)
	}
}

// event is one line of go test -json. Test is empty where it is about a whole package.
type event struct {
	Action, Package, Test, Output string
}

type testID struct{ pkg, name string }

type summary struct {
	out     io.Writer
	running map[testID][]string // what each unfinished test or package has printed
	passed  int
	failed  []string
	skipped map[string]int // by reason
}

// summarize reports whether tests ran and none failed.
func summarize(in io.Reader, out io.Writer) bool {
	s := summary{out: out, running: map[testID][]string{}, skipped: map[string]int{}}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			fmt.Fprintln(out, lines.Text())
			continue
		}
		s.add(e)
	}
	if err := lines.Err(); err != nil {
		s.failed = append(s.failed, "reading the results: "+err.Error())
	}
	s.print()
	return s.passed > 0 && len(s.failed) == 0
}

func (s *summary) add(e event) {
	id := testID{e.Package, e.Test}
	switch e.Action {
	case "build-output":
		fmt.Fprint(s.out, e.Output)
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") {
			s.running[id] = append(s.running[id], e.Output)
		}
	case "pass", "skip", "fail":
		printed := s.running[id]
		delete(s.running, id)
		s.finish(id, e.Action, printed)
	}
}

func (s *summary) finish(id testID, result string, printed []string) {
	isPackage := id.name == ""
	switch {
	case result == "fail" && isPackage:
		s.printUnfinished(id.pkg)
		fmt.Fprint(s.out, strings.Join(printed, ""))
		s.failed = append(s.failed, id.pkg)
	case result == "fail":
		fmt.Fprint(s.out, strings.Join(printed, ""))
		s.failed = append(s.failed, id.pkg+" "+id.name)
	case result == "pass" && isPackage && len(printed) > 0:
		fmt.Fprint(s.out, printed[len(printed)-1]) // the line that starts with "ok"
	case result == "pass" && !isPackage:
		s.passed++
	case result == "skip" && !isPackage:
		s.skipped[skipReason(printed)]++
	}
}

// printUnfinished prints the output of the tests that a crash or a time-out cut short. It holds the stack traces.
func (s *summary) printUnfinished(pkg string) {
	for id, printed := range s.running {
		if id.pkg == pkg {
			fmt.Fprintf(s.out, "--- UNFINISHED: %s\n%s", id.name, strings.Join(printed, ""))
			delete(s.running, id)
		}
	}
}

var logLine = regexp.MustCompile(`^\s+\S+\.go:\d+: (.+)`)

// skipReason returns the last thing that a test logged, which is its argument to Skip.
func skipReason(printed []string) string {
	for _, line := range slices.Backward(printed) {
		if match := logLine.FindStringSubmatch(line); match != nil {
			return match[1]
		}
	}
	return "no reason given"
}

func (s *summary) print() {
	fmt.Fprintf(s.out, "\n%d tests passed, subtests included.\n", s.passed)
	if len(s.skipped) > 0 {
		fmt.Fprintln(s.out, "Skipped:")
	}
	commonestFirst := func(a, b string) int { return cmp.Or(s.skipped[b]-s.skipped[a], cmp.Compare(a, b)) }
	for _, reason := range slices.SortedFunc(maps.Keys(s.skipped), commonestFirst) {
		fmt.Fprintf(s.out, "%5d  %s\n", s.skipped[reason], reason)
	}
	if len(s.failed) > 0 {
		fmt.Fprintf(s.out, "Failed:\n  %s\n", strings.Join(s.failed, "\n  "))
	}
}
