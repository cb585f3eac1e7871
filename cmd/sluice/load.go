package main

import (
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/config"
	"sluice/internal/fluentbit/hostcheck"
	"sluice/internal/pipeline"
	"sluice/internal/telemetry"
)

// pipelineChoice names one pipeline.
type pipelineChoice struct {
	path, id string
}

func (c *pipelineChoice) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&c.path, "config", "c", "", "the pipeline `FILE`, or a Fluent Bit configuration")
	cmd.Flags().StringVar(&c.id, "id", "", "which instance, if the Fluent Bit configuration has several")
	_ = cmd.MarkFlagRequired("config") // it exists
}

func logTo(w io.Writer) pipeline.Options {
	return pipeline.Options{Log: func(id string) *slog.Logger { return telemetry.NewLog(w, id, slog.LevelInfo) }}
}

// load builds the pipeline, or prints what is wrong with it. Warnings are left to the check command.
func (c *pipelineChoice) load(stderr io.Writer, options pipeline.Options) (*pipeline.Pipeline, error) {
	var report config.Report
	pipelines := hostcheck.Load(&report, c.path, options).Pipelines
	if err := report.Err(); err != nil {
		fmt.Fprintln(stderr, err)
		return nil, fmt.Errorf("cannot load %s", c.path)
	}
	var ids []string
	for _, p := range pipelines {
		ids = append(ids, p.ID())
		if p.ID() == c.id || c.id == "" && len(pipelines) == 1 {
			return p, nil
		}
	}
	if ids == nil {
		return nil, fmt.Errorf("%s has no output named sluice", c.path)
	}
	return nil, fmt.Errorf("choose an instance of %s by its id: %s", c.path, strings.Join(ids, ", "))
}
