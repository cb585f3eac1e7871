package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/pipeline"
)

// job is the arguments of run.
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

func (j *job) send(cmd *cobra.Command, p *pipeline.Pipeline, status *status, paths []string) error {
	p.HurrySecondaries(j.timeout / 2)
	j.input.tagLikeTail = p.ReadsContainerLines()
	if !j.input.pod.IsZero() {
		if err := p.AssumePod(j.input.pod); err != nil {
			return err
		}
	}
	instance, err := p.Start()
	if err != nil {
		return err
	}
	s := sender{ctx: cmd.Context(), instance: instance, patience: j.timeout}
	err = j.input.each(cmd.Context(), paths, status, func(e entry) error {
		status.advance(e.at)
		return s.add(e)
	}, s.flush)
	if err == nil {
		instance.EndLines()
		err = s.drain()
	}
	err = errors.Join(err, undelivered(instance.Close()))
	status.summarise(p.Scope().Metrics, nil)
	return errors.Join(err, j.input.verdict())
}

func undelivered(records int) error {
	if records == 0 {
		return nil
	}
	return fmt.Errorf("could not deliver %s", counted(records, "record"))
}
