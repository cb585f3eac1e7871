package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/config"
	"sluice/internal/output"
	"sluice/internal/pipeline"
	"sluice/internal/record"
	"sluice/internal/stage/kubernetes"
)

// caseFile is a file of a user's tests.
type caseFile struct {
	Config config.File `key:"config,required"`
	ID     string      `key:"id"`
	Cases  []testCase  `key:"cases,required" alias:"tests"`
}

type testCase struct {
	At config.Node

	Name    string             `key:"name,required"`
	Tag     string             `key:"tag" default:"sluice"`
	Time    time.Time          `key:"time" default:"2026-01-01T00:00:00Z"`
	Pod     kubernetes.Example `key:"pod"`
	Records []config.Node      `key:"records,required"`
	Repeat  int                `key:"repeat,positive" default:"1" max:"1000000"`
	Expect  config.Node        `key:"expect,required"`
}

func newTestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test FILE...",
		Short: "Run your test cases for a pipeline",
		Long: `Test runs each case through a fresh copy of the pipeline, sending nothing, and compares what
each output would get with what the case expects. An output that is not named must get nothing.

  config: pipeline.yaml
  cases:
    - name: shop logs are parsed and archived
      records:
        - {log: '{"level":"warn"}', kubernetes: {namespace_name: shop}}
      expect:
        archive:
          - {tag: shop, contains: {level: warn}}
        peers: none`,
		Example: "  sluice test pipeline.test.yaml",
		Args:    needsFiles,
		RunE: func(cmd *cobra.Command, paths []string) error {
			run := caseRun{stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr()}
			var err error
			for _, path := range paths {
				err = errors.Join(err, run.file(path))
			}
			fmt.Fprintf(run.stdout, "%d passed, %d failed\n", run.passed, run.failed)
			if run.failed > 0 {
				err = errors.Join(err, fmt.Errorf("%s failed", counted(run.failed, "case")))
			}
			return err
		},
	}
}

type caseRun struct {
	stdout, stderr io.Writer
	passed, failed int
}

func (r *caseRun) file(path string) error {
	var report config.Report
	var file caseFile
	root := report.File(path)
	if root.Decode(&file); root.Has("cases") && len(file.Cases) == 0 {
		root.Key("cases").Errorf("is empty")
	}
	for _, c := range file.Cases {
		if report.Err() != nil {
			break
		}
		options := logTo(io.Discard)
		options.Now = func() time.Time { return c.Time }
		p, err := (&pipelineChoice{string(file.Config), file.ID}).load(r.stderr, options)
		if err != nil {
			return err
		}
		if err := p.AssumePod(c.Pod); err != nil {
			c.At.Key("pod").Errorf("%v", err)
		}
		if chunk, expected := c.chunk(), readExpectations(c.Expect, p.OutputNames()); report.Err() == nil {
			r.judge(c, c.run(p, chunk, expected))
		}
		p.Close()
	}
	return report.Err()
}

func (r *caseRun) judge(c testCase, complaints []string) {
	if complaints == nil {
		r.passed++
		fmt.Fprintf(r.stdout, "ok    %s\n", c.Name)
		return
	}
	r.failed++
	fmt.Fprintf(r.stdout, "FAIL  %s (%s)\n", c.Name, c.At.Origin())
	const mostComplaints = 20
	for _, complaint := range complaints[:min(len(complaints), mostComplaints)] {
		fmt.Fprintf(r.stdout, "      %s\n", printable(complaint))
	}
	if len(complaints) > mostComplaints {
		fmt.Fprintf(r.stdout, "      and %d more\n", len(complaints)-mostComplaints)
	}
}

func (c testCase) chunk() (chunk []byte) {
	for _, body := range c.Records {
		if body.Kind() != config.Map {
			body.Errorf("expected a record, found %s", body.Kind())
		}
		chunk = record.AppendEntry(chunk, c.Time, body.AppendMsgpack(nil))
	}
	return slices.Repeat(chunk, c.Repeat)
}

func (c testCase) run(p *pipeline.Pipeline, chunk []byte, expected map[string][]expectation) (complaints []string) {
	got := map[string][]outcome{}
	tag := record.Tag{Text: c.Tag}
	var records []byte
	gather := func(_ record.Tag, entries []byte) { records = append(records, entries...) }
	p.PreviewLines(tag, chunk, gather)
	p.PreviewLastLines(gather)
	p.Preview(tag, records, func(name string, event output.Event) {
		got[name] = append(got[name], outcome{event.Tag.Text, event.Record.Time, event.Record.AppendBody(nil)})
	})
	for _, name := range p.OutputNames() {
		complaints = append(complaints, compare(name, expected[name], got[name])...)
	}
	return complaints
}
