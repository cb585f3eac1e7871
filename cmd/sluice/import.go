package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"sluice/internal/fluentd/convert"
)

func newImportCommand() *cobra.Command {
	var outputPath string
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Turn a Fluentd configuration into a pipeline file",
		Long: `Import reads a Fluentd configuration with its includes, and prints a pipeline that does the same.
It runs no Ruby and uses no network. Notes on standard error say what to set in Fluent Bit, and what differs.
What it cannot convert is named there too, is marked in the pipeline, and makes the exit status 1.`,
		Example: `  sluice import fluent.conf
  sluice import /etc/fluent/fluent.conf -o pipeline.yaml`,
		Args: cobra.MatchAll(needsFiles, cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return importFile(cmd.OutOrStdout(), cmd.ErrOrStderr(), paths[0], outputPath)
		},
	}
	cmd.Flags().StringVarP(&outputPath, "output", "o", "-", "write the pipeline to this `FILE`")
	return cmd
}

func importFile(stdout, stderr io.Writer, path, outputPath string) error {
	if isSameFile(path, outputPath) {
		return fmt.Errorf("%s is the file to import; name another for the pipeline", outputPath)
	}
	result, err := convert.File(path)
	if err != nil {
		return err
	}
	if outputPath == "-" {
		_, err = stdout.Write(result.Pipeline)
	} else {
		// The pipeline may hold passwords.
		err = os.WriteFile(outputPath, result.Pipeline, 0o600)
	}
	if err != nil {
		return err
	}
	errorCount := 0
	for _, finding := range result.Findings {
		if finding.Warning {
			fmt.Fprintln(stderr, "note:", finding)
		} else {
			fmt.Fprintln(stderr, "error:", finding)
			errorCount++
		}
	}
	if errorCount > 0 {
		return fmt.Errorf("the pipeline is incomplete: %s, marked NOT CONVERTED in it", counted(errorCount, "error"))
	}
	return nil
}
