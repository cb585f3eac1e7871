package hostcheck_test

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/fluentbit/hostcheck"
	"sluice/internal/pipeline"
)

const (
	classic = "[OUTPUT]\n    Name sluice\n    Match *\n    Type file\n    Path out\n    State_Dir s\n"
	asYAML  = "pipeline:\n  outputs:\n    - {name: sluice, match: '*', state_dir: s, type: file, path: 'a # b'}\n"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Chdir(t.TempDir())
	save := func(name, text string) {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// Each file yields its pipeline, with one warning that starts with want, or none.
	check := func(name, text, want string) {
		t.Helper()
		save(name, text)
		var report config.Report
		d := hostcheck.Load(&report, name, pipeline.Options{Log: func(string) *slog.Logger { return slog.New(slog.DiscardHandler) }})
		findings := report.Findings()
		if len(d.Pipelines) != 1 || report.Err() != nil || len(findings) != min(len(want), 1) || !strings.HasPrefix(fmt.Sprint(findings), "["+want) {
			t.Errorf("%q gave %d pipelines and %v, want %q", text, len(d.Pipelines), findings, want)
		}
	}
	save("part.conf", classic)
	check("f.conf", classic, "")
	check("f.conf", strings.TrimSpace(strings.ReplaceAll(classic, "\n", " \r\n\r\n")), "")
	check("f.conf", strings.ReplaceAll(classic, "    ", "\t"), "")
	check("f.conf", classic+"    \n# a\n    # b\n    [group] \n        # c\n", "")
	check("f.conf", classic+"    Processor.1 {type: modify, set: {a: ' # '}}\n", "")
	check("f.conf", strings.ReplaceAll(classic, "Type ", "Type\t \t"), "")
	check("f.YML", "\ufeff"+asYAML, "")

	check("f.conf", "\ufeff"+classic, "f.conf:1: Fluent Bit will not start: the file has a byte order mark")
	check("f.conf", classic+"  Id a\n", "f.conf:7: Fluent Bit will not start: this line is indented unlike")
	check("f.conf", classic+"\tId a\n", "f.conf:7: Fluent Bit will not start: this line is indented unlike")
	check("f.conf", classic+"     # a\n", "f.conf:7: Fluent Bit will not start: this line is indented unlike")
	check("f.conf", classic+" \n", "f.conf:7: Fluent Bit will not start: this blank line")
	check("f.conf", "[INPUT]\n    Name dummy\n    "+classic, "f.conf:3: Fluent Bit knows a section or @ command only")
	check("f.conf", "  @INCLUDE part.conf\n", "f.conf:1: Fluent Bit knows a section or @ command only")
	check("f.conf", "@INCLUDE part.conf \n", "f.conf:1: Fluent Bit takes the spaces")
	check("f.conf", classic+"    Id a # the first\n", "f.conf:7: Fluent Bit takes the # and what follows for part of id")
	check("f.conf", asYAML, "f.conf:1: Fluent Bit will not start: it reads a file as YAML if")
	check("f.yaml", classic, "f.yaml:1: Fluent Bit will not start: it reads a file as YAML if")
}
