package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/pipeline"
	"sluice/internal/record"
	"sluice/internal/stage/throttle"
)

func newExplainCommand() *cobra.Command {
	var choice pipelineChoice
	var in input
	cmd := &cobra.Command{
		Use:   "explain -c FILE [INPUT...]",
		Short: "Show why each record goes where it does",
		Long: `Explain tells, for each record, which quota judged it, what each processor changed, which
statement decided each route, and the peer, collection or file that it would reach. Nothing is sent.`,
		Example: `  echo '{"log":"hi","kubernetes":{"namespace_name":"shop"}}' | sluice explain -c pipeline.yaml`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			p, err := choice.load(cmd.ErrOrStderr(), logTo(io.Discard))
			if err != nil {
				return err
			}
			out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
			var batch record.Batch
			err = in.eachPreviewed(cmd.Context(), p, paths, cmd.ErrOrStderr(), func(e entry) error {
				story := p.Explain(e.tag, e.data)
				batch.Read(e.data, time.Now())
				narrator{out: out, story: &story}.tell(e, batch.Records[0].View())
				batch.Reset()
				return nil
			}, func(e entry) {
				narrator{out: out}.say("%s: dropped by the pod's fluentbit.io/exclude annotation", e.at)
			}, out.Flush)
			return errors.Join(err, in.verdict())
		},
	}
	choice.addFlags(cmd)
	in.addFlags(cmd)
	return cmd
}

// narrator writes one record's story.
type narrator struct {
	out    *bufio.Writer // its Flush reports errors
	story  *pipeline.Story
	indent string
}

func (n narrator) say(format string, args ...any) {
	_, _ = n.out.WriteString(n.indent + printable(fmt.Sprintf(format, args...)) + "\n")
}

func (n narrator) deeper() narrator {
	n.indent += "    "
	return n
}

func (n narrator) tell(e entry, arrived *record.View) {
	n.say("%s, tag %s: %s", e.at, e.tag.Text, shown(arrived.AppendBody(nil)))
	n.indent = "  "
	n.tellStage("")
	for _, route := range n.story.Routes {
		verdict := "not taken"
		if route.Taken {
			verdict = "taken"
		}
		if route.Statement > 0 {
			verdict += fmt.Sprintf(" (%s)", route.Origin)
		}
		n.say("route %s: %s: %s", route.Name, verdict, route.Reason)
		n.deeper().tellStage(route.Name)
	}
	if n.story.Unrouted {
		n.say("dropped: no route took it, and default_route is drop")
	} else if len(n.story.Deliveries) == 0 {
		n.say("goes to no output")
	}
	fmt.Fprintln(n.out)
}

// tellStage tells what happened on one route, or at the top level.
func (n narrator) tellStage(route string) {
	for _, quota := range n.story.Quotas {
		if quota.Route == route {
			n.tellQuota(quota)
		}
	}
	for _, step := range n.story.Steps {
		if step.Route == route {
			n.tellStep(step)
		}
	}
	for _, delivery := range n.story.Deliveries {
		if delivery.Route == route {
			n.say("-> output %s, tag %s: %s", delivery.Output, delivery.Tag, delivery.Place)
		}
	}
}

func (n narrator) tellQuota(quota pipeline.QuotaStory) {
	if quota.Quota == "" {
		n.say("quota: none applies")
		return
	}
	group := "one group"
	if len(quota.GroupBy) > 0 {
		group = fmt.Sprintf("group %s by %s", quota.Group, strings.Join(quota.GroupBy, ", "))
	}
	outcome := map[throttle.Verdict]string{throttle.Pass: "passes", throttle.Drop: "over quota, dropped", throttle.Reemit: "over quota, re-emitted"}
	n.say("quota %s (%s; %s): %s", quota.Quota, group, quota.Limit, outcome[quota.Verdict])
}

func (n narrator) tellStep(step pipeline.StepStory) {
	name := fmt.Sprintf("%s %s", step.Label[strings.LastIndex(step.Label, "processors["):], step.Type)
	changes := differences("", step.Before, step.After)
	switch {
	case !step.Held:
		n.say("%s: skipped, its condition is false", name)
	case step.Dropped:
		n.say("%s: dropped", name)
		return
	case step.Failure != nil:
		n.say("%s: failed: %v", name, step.Failure)
	case changes == nil && step.TimeAfter.Equal(step.TimeBefore):
		n.say("%s: no change", name)
	default:
		n.say("%s:", name)
	}
	for _, change := range changes {
		switch {
		case change.before == nil:
			n.deeper().say("+ %s: %s", change.path, shown(change.after))
		case change.after == nil:
			n.deeper().say("- %s", change.path)
		default:
			n.deeper().say("~ %s: %s -> %s", change.path, shown(change.before), shown(change.after))
		}
	}
	if !step.TimeAfter.Equal(step.TimeBefore) {
		n.deeper().say("the record's time is now %s", step.TimeAfter.UTC().Format(time.RFC3339Nano))
	}
}
