package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"sluice/internal/config"
	"sluice/internal/pipeline"
	"sluice/internal/record"
	"sluice/internal/stage/kubernetes"
)

// addPodFlags adds the flags that stand in for the API server of a pipeline with the kubernetes setting.
func addPodFlags(cmd *cobra.Command, pod *kubernetes.Example) {
	flags := cmd.Flags()
	flags.StringVar(&pod.Namespace, "namespace", "", "the `NAME` of the namespace, for lines that name no container")
	flags.StringVar(&pod.Name, "pod", "", "the `NAME` of the pod, for such lines")
	flags.StringVar(&pod.Container, "container", "", "the `NAME` of the container, for such lines")
	flags.Var((*pairsFlag)(&pod.Labels), "labels", "every pod's labels, such as app=web,tier=front")
	flags.Var((*pairsFlag)(&pod.NamespaceLabels), "namespace-labels", "every namespace's labels")
	flags.Var((*pairsFlag)(&pod.Annotations), "annotations", "every pod's annotations")
}

// pairsFlag takes pairs as a setting does, and may be repeated.
type pairsFlag config.Pairs

func (f *pairsFlag) Set(text string) error {
	var report config.Report
	*f = append(*f, report.Scalar(config.Origin{}, text).Pairs()...)
	return report.Err()
}

func (*pairsFlag) String() string { return "" }

func (*pairsFlag) Type() string { return "PAIRS" }

// eachPreviewed is each for a command that sends nothing. Container lines come as the records that they
// make, each at the line that showed it to be complete. excluded is called where an annotation drops one.
func (in *input) eachPreviewed(ctx context.Context, p *pipeline.Pipeline, paths []string, stderr io.Writer, visit func(entry) error, excluded func(entry), idle func() error) error {
	if err := p.AssumePod(in.pod); err != nil {
		return err
	}
	in.tagLikeTail = p.ReadsContainerLines()
	var at position
	var visitErr error
	visitRecord := func(tag record.Tag, data []byte) {
		if visitErr == nil {
			visitErr = visit(entry{at, tag, data})
		}
	}
	err := in.each(ctx, paths, stderr, func(e entry) error {
		at = e.at
		if p.PreviewLines(e.tag, e.data, visitRecord) > 0 {
			excluded(e)
		}
		return visitErr
	}, idle)
	if err != nil {
		return err
	}
	p.PreviewLastLines(visitRecord)
	return errors.Join(visitErr, idle())
}
