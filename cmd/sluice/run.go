package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/pipeline"
)

// runner is the arguments of run.
type runner struct {
	pipelineChoice
	input   input
	timeout time.Duration
}

func (r *runner) addFlags(cmd *cobra.Command) {
	r.pipelineChoice.addFlags(cmd)
	cmd.Flags().DurationVar(&r.timeout, "timeout", 30*time.Second, "how long to wait for a failing output; a secondary steps in after half of it at most")
}

func (r *runner) options(status *status) pipeline.Options {
	options := logTo(status)
	options.Saved = r.input.format == formatEvents
	return options
}

func newRunCommand() *cobra.Command {
	var r runner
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
			p, err := r.load(status, r.options(status))
			if err != nil {
				return err
			}
			if dryRun {
				return r.preview(cmd, p, status, paths)
			}
			return r.send(cmd, p, status, paths)
		},
	}
	r.addFlags(cmd)
	r.input.addFlags(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "send nothing; print what each output would get")
	return cmd
}

func (r *runner) send(cmd *cobra.Command, p *pipeline.Pipeline, status *status, paths []string) error {
	p.HurrySecondaries(r.timeout / 2)
	r.input.tagLikeTail = p.ReadsContainerLines()
	if !r.input.pod.IsZero() {
		if err := p.AssumePod(r.input.pod); err != nil {
			return err
		}
	}
	instance, err := p.Start()
	if err != nil {
		return err
	}
	s := sender{ctx: cmd.Context(), instance: instance, patience: r.timeout}
	err = r.input.each(cmd.Context(), paths, status, func(e entry) error {
		status.advance(e.at)
		return s.add(e)
	}, s.flush)
	if err == nil {
		instance.EndLines()
		err = s.drain()
	}
	err = errors.Join(err, undelivered(instance.Close()))
	status.summarise(p.Scope().Metrics, nil)
	return errors.Join(err, r.input.verdict())
}

func undelivered(records int) error {
	if records == 0 {
		return nil
	}
	return fmt.Errorf("could not deliver %s", counted(records, "record"))
}
