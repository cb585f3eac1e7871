package state

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func openJournal(t *testing.T, path string, returning Returning) *Journal {
	t.Helper()
	j, err := OpenJournal(path, false, returning)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { j.file.Close() })
	return j
}

func TestWhichChunksTheNextRunRecognises(t *testing.T) {
	for _, c := range []struct {
		clean              bool
		returning          Returning
		queued, unanswered int
	}{
		{false, MayReturn, 2, 1}, {false, SomeStored, 2, 1}, {false, NoneStored, 0, 0},
		{true, MayReturn, 0, 1}, {true, SomeStored, 2, 1}, {true, NoneStored, 0, 0},
	} {
		path := filepath.Join(t.TempDir(), "journal")
		j := openJournal(t, path, MayReturn)
		var numbers []uint64
		for _, progress := range []Progress{Queued, Queued, Unanswered, Begun} {
			numbers = append(numbers, j.Next())
			if err := j.Note(numbers[len(numbers)-1], Fingerprint{byte(progress)}, progress); err != nil {
				t.Fatal(err)
			}
		}
		if c.clean {
			j.Close()
		}
		j = openJournal(t, path, c.returning)
		claims := func(progress Progress) (count int) {
			for j.Claim(Fingerprint{byte(progress)}) {
				count++
			}
			return count
		}
		if got := []int{claims(Queued), claims(Unanswered), claims(Begun)}; !slices.Equal(got, []int{c.queued, c.unanswered, 0}) {
			t.Errorf("%+v: recognised %v", c, got)
		}
		if j.Aborted(numbers[0]) || !j.Aborted(numbers[3]) || j.Next() <= numbers[3] {
			t.Errorf("%+v: the wrong chunks are aborted, or numbers fell", c)
		}
	}
}

func TestADamagedJournalAbortsNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	if err := os.WriteFile(path, []byte(strings.Repeat("\x01", 1000)), 0o600); err != nil {
		t.Fatal(err)
	}
	if j := openJournal(t, path, SomeStored); len(j.aborted)+len(j.expected) > 0 {
		t.Errorf("found %v and %v", j.aborted, j.expected)
	}
}

// Each section is written as its Match, outputs and stages, and a fourth letter marks an orphan.
func TestAssign(t *testing.T) {
	sections := func(text string) (list []Section) {
		for _, s := range strings.Fields(text) {
			list = append(list, Section{Match: s[:1], Outputs: s[1:2], Stages: s[2:3], Orphaned: len(s) > 3})
		}
		return list
	}
	for name, c := range map[string]struct {
		stored, running string
		want            []int
	}{
		"moved":                             {"a1x b1x", "b1x a1x", []int{1, 0}},
		"an address corrected":              {"*1x", "*2x", []int{0}},
		"moved, with both corrected":        {"a1x b2x", "b3x a4x", []int{1, 0}},
		"addresses or Matches swapped":      {"a1x b2x", "b1x a2x", []int{-1, -1}},
		"its Match given to a new one":      {"a1x", "b1x a2x", []int{-1, -1}},
		"one of two corrected":              {"*1x *2x", "*3x *1x", []int{1, 0}},
		"both corrected, nothing to tell":   {"*1x *2x", "*3x *4x", []int{-1, -1}},
		"one removed, the other corrected":  {"*1x *2x", "*3x", []int{-1}},
		"one added in front":                {"*1x", "*2x *1x", []int{-1, 0}},
		"the Match edited":                  {"a1x", "b1x", []int{0}},
		"replaced by a stranger":            {"a1x", "b2x", []int{-1}},
		"twins":                             {"*1x *1x", "*1x *1x", []int{-1, -1}},
		"an orphan and a similar stranger":  {"*1x!", "*2x", []int{-1}},
		"an orphan whose section came back": {"*1x!", "*1x", []int{0}},
	} {
		if got := Assign(sections(c.running), sections(c.stored), func(int) bool { return false }); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
	for _, names := range [][2]Section{{{Alias: "a"}, {Alias: "b"}}, {{ConfigFile: "a"}, {ConfigFile: "b"}}} {
		renamed := Assign(names[:1], names[1:], nil)
		names[0].Outputs = "other"
		if replaced := Assign(names[:1], names[1:], nil); renamed[0] != 0 || replaced[0] != -1 {
			t.Errorf("%+v: renamed gives %v, and replaced %v", names, renamed, replaced)
		}
	}
	twins := sections("*1x *1x")
	if got := Assign(twins, twins, func(int) bool { return true }); !slices.Equal(got, []int{0, 1}) {
		t.Errorf("interchangeable twins got %v", got)
	}
}

func TestNamesStayInsideTheFolderAndApart(t *testing.T) {
	long := strings.Repeat("é", 300)
	seen := map[string]bool{}
	for _, name := range []string{"a", "..", ".", "../a", "a/b", "a%2Fb", "a b", "a+b", "\x00", long, long + "x"} {
		got := FileName(name)
		if seen[got] || len(got) > 200 || !filepath.IsLocal(got) || strings.ContainsAny(got, "/\x00") || got[0] == '.' {
			t.Errorf("%q became %q", name, got)
		}
		seen[got] = true
	}
}

func TestStateStaysOutOfTheHostsSight(t *testing.T) {
	for want, c := range map[Root][2]string{
		"": {"", ""}, "/state": {"/state", ""}, "/s/.sluice": {"", "/s"}, "/t/.sluice": {"/t/", "/t"},
		"/s/own/.sluice": {"/s/own", "/s"}, "/s/.own": {"/s/.own", "/s"}, "/storage2": {"/storage2", "/storage"},
	} {
		if got := RootFor(c[0], c[1]); got != want {
			t.Errorf("%q gave %q, want %q", c, got, want)
		}
	}
}
