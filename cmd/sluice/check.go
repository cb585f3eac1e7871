package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"sluice/internal/config"
	"sluice/internal/fluentbit/hostcheck"
)

func newCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE...",
		Short: "Validate a pipeline file or a Fluent Bit configuration",
		Long: `Check validates a pipeline file, or the sluice and mongo_tail sections of a Fluent Bit
configuration (classic or YAML) with its includes and variables. It uses no network.
The exit status is 1 if there is an error; warnings do not change it.`,
		Example: `  sluice check pipeline.yaml
  MONGO_URI=mongodb://db/logs sluice check /fluent-bit/etc/fluent-bit.conf`,
		Args: needsFiles,
		RunE: func(cmd *cobra.Command, paths []string) error {
			errorCount := 0
			for _, path := range paths {
				errorCount += check(cmd.OutOrStdout(), cmd.ErrOrStderr(), path)
			}
			if errorCount > 0 {
				return fmt.Errorf("found %s", counted(errorCount, "error"))
			}
			return nil
		},
	}
}

func check(stdout, stderr io.Writer, path string) (errorCount int) {
	var report config.Report
	hostcheck.Load(&report, path, logTo(io.Discard))
	findings := report.Findings()
	for _, finding := range findings {
		if finding.Warning && !finding.HostOnly {
			fmt.Fprintln(stderr, "warning:", finding)
		} else {
			fmt.Fprintln(stderr, "error:", finding)
			errorCount++
		}
	}
	if len(findings) == 0 {
		fmt.Fprintf(stdout, "%s: ok\n", path)
	} else if errorCount == 0 {
		fmt.Fprintf(stdout, "%s: ok, with %s\n", path, counted(len(findings), "warning"))
	}
	return errorCount
}
