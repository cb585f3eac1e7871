package tests

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/fluentbit/hostcheck"
	"sluice/internal/pipeline"
	"sluice/internal/testenv"
)

// silentMisreads are the only errors that check may give for a file which Fluent Bit runs.
// In each case Fluent Bit drops or changes something that the file says, without stopping.
var silentMisreads = regexp.MustCompile(strings.Join([]string{
	"Fluent Bit ignores", "ends in CR alone", "never reaches sluice", "would leave it blank", "garbles a value",
	"no-break space", "not a tab", "only at the start of a line", "is empty, or a variable", "has no output named sluice",
	"a key must be indented", // It takes the first letter of such a key for the indentation.
}, "|"))

// otherPlugin is Fluent Bit's refusal of a section that is not sluice's, which check leaves alone.
const otherPlugin = "tried to instance a plugin name that doesn't exist"

// save writes a configuration to a new folder, and returns the main file's path.
func (f files) save(t *testing.T) (main string) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range f {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if strings.HasPrefix(name, "main.") {
			main = path
		}
	}
	return main
}

// checkFile returns the errors that the check command gives, and the ids of the instances that it finds.
func checkFile(path string) (errors, ids []string) {
	var report config.Report
	found := hostcheck.Load(&report, path, pipeline.Options{Log: func(string) *slog.Logger { return slog.New(slog.DiscardHandler) }})
	for _, finding := range report.Findings() {
		if !finding.Warning || finding.HostOnly {
			errors = append(errors, finding.String())
		}
	}
	for _, p := range found.Pipelines {
		ids = append(ids, p.ID())
	}
	return errors, ids
}

// runInFluentBit reports whether Fluent Bit starts with the file.
func runInFluentBit(t *testing.T, path string) (runs bool, log string) {
	t.Helper()
	output, err := built.Plugin()
	must(t, err)
	arguments := []string{"-e", output, "-c", path}
	if text, _ := os.ReadFile(path); strings.Contains(string(text), "mongo_tail") {
		input, err := built.InputPlugin()
		must(t, err)
		arguments = append([]string{"-e", input}, arguments...)
	}
	command := exec.Command("fluent-bit", arguments...)
	command.Dir = filepath.Dir(path)
	process, err := testenv.StartProcess(command)
	must(t, err)
	defer process.Kill()
	must(t, process.Await("its start or its end", func() bool {
		return strings.Contains(process.Log(), "[engine] Shutdown Grace Period") || !process.Running()
	}))
	return process.Running(), process.Log()
}

// expectAgreement gives a file to both, and returns whether Fluent Bit runs it.
func expectAgreement(t *testing.T, f files) bool {
	t.Helper()
	path := f.save(t)
	errors, ids := checkFile(path)
	runs, log := runInFluentBit(t, path)
	switch {
	case !runs && errors == nil && !strings.Contains(log, otherPlugin):
		t.Errorf("check passes what Fluent Bit refuses: %q\n%s", f, regexp.MustCompile(`\[error\].{0,200}`).FindAllString(log, -1))
	case runs && errors != nil && !slices.ContainsFunc(errors, silentMisreads.MatchString):
		t.Errorf("check refuses what Fluent Bit runs: %q\n%s", f, errors)
	case runs && errors == nil:
		for _, id := range ids {
			loggedAsItIs := strconv.Quote(id) == `"`+id+`"`
			if loggedAsItIs && !strings.Contains(log, "[output:sluice:"+id+"] started") {
				t.Errorf("only check finds an instance %q in %q", id, f)
			}
		}
		if started := strings.Count(log, "] started version="); started < len(ids) || started > len(ids)+strings.Count(log, "[input:mongo_tail") {
			t.Errorf("check finds %q and Fluent Bit starts %d in %q", ids, started, f)
		}
	}
	return runs
}

func TestCheckOnFormsOfFile(t *testing.T) {
	t.Parallel()
	for name, form := range checkCorpus {
		errors, _ := checkFile(form.files.save(t))
		if (errors == nil) != (form.error == "") || !strings.Contains(strings.Join(errors, "\n"), form.error) {
			t.Errorf("%s: got %q, want %q", name, errors, form.error)
		}
	}
}

func TestCheckAgreesWithFluentBit(t *testing.T) {
	t.Parallel()
	needFluentBit511(t)
	for name, form := range checkCorpus {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectAgreement(t, form.files)
		})
	}
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("SLUICE_SEED"), "1"), 10, 64)
	count, _ := strconv.Atoi(cmp.Or(os.Getenv("SLUICE_MUTATIONS"), "40"))
	for number, original := range toMutate {
		if !expectAgreement(t, original) {
			t.Fatalf("Fluent Bit refuses %q", original)
		}
		random := rand.New(rand.NewPCG(seed, uint64(number)))
		for i := range count {
			mutant := mutate(random, original)
			t.Run(fmt.Sprintf("mutation %d of %d", i, number), func(t *testing.T) {
				t.Parallel()
				expectAgreement(t, mutant)
			})
		}
	}
}

// mutate makes one slip of the kind that people make, mostly in the main file.
func mutate(random *rand.Rand, original files) files {
	names := slices.Sorted(maps.Keys(original))
	name := names[random.IntN(4)/3]
	lines := strings.Split(original[name], "\n")
	i := random.IntN(len(lines))
	line := lines[i]
	place := random.IntN(len(line) + 1)
	strays := []string{" ", "  ", "\t", "\r", "#", ":", "-", "[", "]", "{", "}", "*", "&", "@", "\"", "$", "x", "\u00a0"}
	stray := strays[random.IntN(len(strays))]
	edits := []string{
		"", line + "\n" + line, line + "\n" + stray, stray + line, line + stray,
		line[:place] + stray + line[place:], line[:place] + line[min(place+1, len(line)):], line[:place],
		strings.ToUpper(line), strings.TrimLeft(line, " "), strings.Replace(line, "  ", "", 1), "  " + line,
	}
	lines[i] = edits[random.IntN(len(edits))]
	mutant := maps.Clone(original)
	mutant[name] = strings.Join(lines, "\n")
	return mutant
}
