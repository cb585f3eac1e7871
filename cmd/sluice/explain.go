package main

import (
	"bufio"
	"errors"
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
			n := narrator{out: bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)}
			err = in.eachPreviewed(cmd.Context(), p, paths, cmd.ErrOrStderr(), func(e entry) error {
				n.story = p.Explain(e.tag, e.data)
				n.tell(e)
				return nil
			}, func(e entry) {
				n.say(0, e.at.String(), ": dropped by the pod's fluentbit.io/exclude annotation")
			}, n.out.Flush)
			return errors.Join(err, in.verdict())
		},
	}
	choice.addFlags(cmd)
	in.addFlags(cmd)
	return cmd
}

// narrator writes the records' stories.
type narrator struct {
	out   *bufio.Writer // its Flush reports errors
	story pipeline.Story

	comparer    comparer
	json        record.JSONWriter
	line, value []byte
}

// A story's lines are indented by topIndent, and each level below by levelIndent more.
const topIndent, levelIndent = 2, 4

// say writes a line that is made of parts.
func (n *narrator) say(indent int, parts ...string) {
	line := n.line[:0]
	for range indent {
		line = append(line, ' ')
	}
	for _, part := range parts {
		line = append(line, part...)
	}
	n.line = append(quoteUnprintable(line, indent), '\n')
	_, _ = n.out.Write(n.line)
}

func (n *narrator) shown(value record.Value) string {
	n.value = appendShown(n.value[:0], &n.json, value)
	return string(n.value)
}

func (n *narrator) tell(e entry) {
	n.say(0, e.at.String(), ", tag ", e.tag.Text, ": ", n.shown(n.story.Arrived))
	n.tellStage(topIndent, "")
	for _, route := range n.story.Routes {
		verdict := "not taken"
		if route.Taken {
			verdict = "taken"
		}
		if route.Statement > 0 {
			verdict += " (" + route.Origin.String() + ")"
		}
		n.say(topIndent, "route ", route.Name, ": ", verdict, ": ", route.Reason)
		n.tellStage(topIndent+levelIndent, route.Name)
	}
	if n.story.Unrouted {
		n.say(topIndent, "dropped: no route took it, and default_route is drop")
	} else if len(n.story.Deliveries) == 0 {
		n.say(topIndent, "goes to no output")
	}
	n.say(0)
}

// tellStage tells what happened on one route, or at the top level.
func (n *narrator) tellStage(indent int, route string) {
	for _, quota := range n.story.Quotas {
		if quota.Route == route {
			n.tellQuota(indent, quota)
		}
	}
	for _, step := range n.story.Steps {
		if step.Route == route {
			n.tellStep(indent, step)
		}
	}
	for _, delivery := range n.story.Deliveries {
		if delivery.Route == route {
			n.say(indent, "-> output ", delivery.Output, ", tag ", delivery.Tag, ": ", delivery.Place)
		}
	}
}

var quotaOutcomes = map[throttle.Verdict]string{throttle.Pass: "passes", throttle.Drop: "over quota, dropped", throttle.Reemit: "over quota, re-emitted"}

func (n *narrator) tellQuota(indent int, quota pipeline.QuotaStory) {
	if quota.Quota == "" {
		n.say(indent, "quota: none applies")
		return
	}
	group := "one group"
	if len(quota.GroupBy) > 0 {
		group = "group " + quota.Group + " by " + strings.Join(quota.GroupBy, ", ")
	}
	n.say(indent, "quota ", quota.Quota, " (", group, "; ", quota.Limit, "): ", quotaOutcomes[quota.Verdict])
}

func (n *narrator) tellStep(indent int, step pipeline.StepStory) {
	name := step.Label[strings.LastIndex(step.Label, "processors["):] + " " + step.Type
	changes := n.comparer.differences(step.Before, step.After)
	switch {
	case !step.Held:
		n.say(indent, name, ": skipped, its condition is false")
	case step.Dropped:
		n.say(indent, name, ": dropped")
		return
	case step.Failure != nil:
		n.say(indent, name, ": failed: ", step.Failure.Error())
	case len(changes) == 0 && step.TimeAfter.Equal(step.TimeBefore):
		n.say(indent, name, ": no change")
	default:
		n.say(indent, name, ":")
	}
	indent += levelIndent
	for _, change := range changes {
		switch {
		case change.before == nil:
			n.say(indent, "+ ", change.path, ": ", n.shown(change.after))
		case change.after == nil:
			n.say(indent, "- ", change.path)
		default:
			n.say(indent, "~ ", change.path, ": ", n.shown(change.before), " -> ", n.shown(change.after))
		}
	}
	if !step.TimeAfter.Equal(step.TimeBefore) {
		n.say(indent, "the record's time is now ", step.TimeAfter.UTC().Format(time.RFC3339Nano))
	}
}
