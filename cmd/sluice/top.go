package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/inspect"
)

const (
	topInterval = time.Second
	// rateReadings is how many intervals the live table's rates cover. Chunks come in bursts, one for each Flush.
	rateReadings = 10
)

func newTopCommand() *cobra.Command {
	var meter meter
	var once, asJSON bool
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show what flows through a running agent, and what is stuck",
		Long: `Top shows a live table of a running agent: records and bytes for each namespace, route and
output, the namespaces that no route took, who is over quota, the queues, and the last errors.
The arrow keys scroll, and q ends it. With --json, or without a terminal, it prints once.`,
		Example: `  sluice top -c fluent-bit.conf
  kubectl exec POD -- sluice top -c /etc/sluice/fluent-bit.conf --once`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			statuses, err := meter.read(ctx)
			if err != nil {
				return err
			}
			if !once && !asJSON && columnsOf(out) > 0 && columnsOf(os.Stdin) > 0 {
				return showLive(ctx, &meter, statuses)
			}
			time.Sleep(topInterval)
			statuses, err = meter.read(ctx)
			if err != nil {
				return err
			}
			return printStatuses(out, statuses, asJSON)
		},
	}
	meter.choice.addFlags(cmd)
	cmd.Flags().BoolVar(&once, "once", false, "print the table once")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print once, as one line of JSON for each instance")
	return cmd
}

// meter reads statuses, and works out their rates from those before.
type meter struct {
	choice  agentChoice
	history map[string][]*inspect.Status // by id, the oldest first
}

// read connects anew each time, and so follows the agent through reloads and restarts.
func (m *meter) read(ctx context.Context) (statuses []*inspect.Status, err error) {
	clients, err := m.choice.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer closeClients(clients)
	history := map[string][]*inspect.Status{}
	for _, client := range clients {
		status, err := client.Status()
		if err != nil {
			return nil, err
		}
		earlier := m.history[status.ID]
		if len(earlier) > 0 && !earlier[0].Started.Equal(status.Started) {
			earlier = nil
		}
		if len(earlier) > 0 {
			status.SetRates(earlier[0])
		}
		history[status.ID] = append(earlier[max(len(earlier)+1-rateReadings, 0):], status)
		statuses = append(statuses, status)
	}
	m.history = history
	return statuses, nil
}

func printStatuses(out io.Writer, statuses []*inspect.Status, asJSON bool) error {
	var text strings.Builder
	if asJSON {
		for _, status := range statuses {
			line, err := json.Marshal(status)
			if err != nil {
				return err
			}
			fmt.Fprintf(&text, "%s\n", escapeUnprintable(line))
		}
	} else {
		for _, line := range statusLines(statuses) {
			fmt.Fprintln(&text, line.text)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}
