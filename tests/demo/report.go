package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

func printIntroduction(out io.Writer, host agent.Host) {
	if host == agent.FluentBit {
		fmt.Fprintln(out, "Loading the plugin in Fluent Bit, with this pipeline:")
	} else {
		fmt.Fprintln(out, "Loading the plugin in the stand-in host (tests/host) for want of Fluent Bit, with this pipeline:")
	}
	fmt.Fprintln(out)
	for line := range strings.Lines(pipeline) {
		fmt.Fprint(out, "    ", line)
	}
	fmt.Fprintf(out, "\nSending %d log lines from %d pods. The two peers received:\n\n", totalLines(), len(pods))
}

// printArrivals counts what the peers hold; only the reasons for drops come from the plugin.
func printArrivals(out io.Writer, peers [2][]forwardtest.Record, metrics agent.Metrics) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "    NAMESPACE\tAPP\tSENT\tROUTE\tPEER-A\tPEER-B\tDROPPED")
	for _, p := range pods {
		atA, atB := from(p, peers[0]), from(p, peers[1])
		route := ""
		for _, record := range append(atA, atB...) {
			route = record.Tag
		}
		fmt.Fprintf(table, "    %s\t%s\t%d\t%s\t%d\t%d\t%d\n",
			p.namespace, p.app, p.lines, cmp.Or(route, "none"), len(atA), len(atB), p.lines-len(atA)-len(atB))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nThe plugin's metrics: %d in = %d delivered + %d over quota + %d on no route.\n",
		metrics.Sum("sluice_records_in_total"), metrics.Sum("sluice_output_delivered_records_total"),
		metrics.Sum("sluice_records_dropped_total", "reason=quota"), metrics.Sum("sluice_records_dropped_total", "reason=default_route"))

	parsed := from(pods[0], append(peers[0], peers[1]...))
	if len(parsed) == 0 {
		return fmt.Errorf("no record of %s arrived", pods[0].namespace)
	}
	fmt.Fprint(out, "\nThe field log of the first record on the route web:\n\n")
	encoder := json.NewEncoder(out)
	fmt.Fprint(out, "    sent as text    ")
	if err := encoder.Encode(pods[0].line(0)); err != nil {
		return err
	}
	fmt.Fprint(out, "    arrived parsed  ")
	return encoder.Encode(parsed[0].Body["log"])
}

func from(p pod, records []forwardtest.Record) (own []forwardtest.Record) {
	for _, record := range records {
		if kubernetes, _ := record.Body["kubernetes"].(map[string]any); kubernetes["namespace_name"] == p.namespace {
			own = append(own, record)
		}
	}
	return own
}
