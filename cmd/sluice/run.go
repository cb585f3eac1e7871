package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/pipeline"
)

// job is what run and replay have in common.
type job struct {
	pipelineChoice
	input   input
	timeout time.Duration
}

func (j *job) addFlags(cmd *cobra.Command) {
	j.pipelineChoice.addFlags(cmd)
	cmd.Flags().DurationVar(&j.timeout, "timeout", 30*time.Second, "how long to wait for a failing output; a secondary steps in after half of it at most")
}

func (j *job) options(status *status) pipeline.Options {
	options := logTo(status)
	options.Saved = j.input.format == formatEvents
	return options
}

func newRunCommand() *cobra.Command {
	var j job
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "run -c FILE [INPUT...]",
		Short: "Run a pipeline over files or standard input",
		Long: `Run sends the lines of files, or of standard input, through a pipeline to its outputs.
A bad line is named and skipped. The exit status is 1 if a line was skipped or a record stays undelivered.`,
		Example: `  sluice run -c pipeline.yaml --tag kube.web records.jsonl
  sluice run -c pipeline.yaml --format text --dry-run < access.log`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			status := newStatus(cmd.ErrOrStderr())
			p, err := j.load(status, j.options(status))
			if err != nil {
				return err
			}
			if dryRun {
				return j.preview(cmd, p, status, paths)
			}
			return j.send(cmd, p, status, paths)
		},
	}
	j.addFlags(cmd)
	j.input.addFlags(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "send nothing; print what each output would get")
	return cmd
}

func newReplayCommand() *cobra.Command {
	j := job{input: input{format: formatEvents}}
	var outputName string
	cmd := &cobra.Command{
		Use:   "replay -c FILE --output NAME INPUT...",
		Short: "Send a secondary's file to one output, unprocessed",
		Long: `Replay sends the lines that a file output wrote to one output, with their own tags and times.
No quota, processor or route applies, and the output's secondary is not used. The input is left as it is.`,
		Example: `  mv spill.jsonl replaying.jsonl
  sluice replay -c pipeline.yaml --output archive replaying.jsonl && rm replaying.jsonl`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			status := newStatus(cmd.ErrOrStderr())
			p, err := j.load(status, j.options(status))
			if err != nil {
				return err
			}
			if err := p.SendOnlyTo(outputName); err != nil {
				return err
			}
			return j.send(cmd, p, status, paths)
		},
	}
	j.addFlags(cmd)
	cmd.Flags().StringVar(&outputName, "output", "", "the `NAME` of the output to send to")
	_ = cmd.MarkFlagRequired("output") // it exists
	return cmd
}

func (j *job) send(cmd *cobra.Command, p *pipeline.Pipeline, status *status, paths []string) error {
	p.HurrySecondaries(j.timeout / 2)
	p.Start()
	s := sender{ctx: cmd.Context(), pipeline: p, patience: j.timeout}
	err := j.input.each(cmd.Context(), paths, status, func(e entry) error {
		status.advance(e.at)
		return s.add(e)
	}, s.flush)
	if undelivered := p.Close(); undelivered > 0 {
		err = errors.Join(err, fmt.Errorf("could not deliver %s", counted(undelivered, "record")))
	}
	status.summarise(p.Scope().Metrics, nil)
	return errors.Join(err, j.input.verdict())
}
