package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/inspect"
)

const (
	// reloadPatience is how long a tap waits for an agent that said that it was reloading.
	reloadPatience = time.Minute
	redialInterval = 100 * time.Millisecond
)

type tapCommand struct {
	choice  agentChoice
	filter  inspect.Filter
	printer tapPrinter
}

func newTapCommand() *cobra.Command {
	var t tapCommand
	var condition string
	cmd := &cobra.Command{
		Use:   "tap",
		Short: "Print the records that pass through a running agent",
		Long: `Tap prints a running agent's records as JSON lines: each once, after the top-level processors,
with its routes and what became of it. It never slows the agent: if it cannot keep up, it skips
records and says how many. Values that a redact step would remove are masked, also for --if.`,
		Example: `  sluice tap -c fluent-bit.conf --if 'kubernetes.namespace_name == "shop"' -n 10
  sluice tap -c fluent-bit.conf --dropped`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if t.printer.limit < 0 {
				return errors.New("-n cannot be negative")
			}
			if err := t.printer.condition.UnmarshalText([]byte(condition)); err != nil {
				return fmt.Errorf("--if: %w", err)
			}
			t.printer.out, t.printer.notes = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return t.run(cmd.Context())
		},
	}
	t.choice.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&condition, "if", "", "only records for which the condition `EXPR` holds")
	flags.StringVar(&t.filter.Route, "route", "", "only records that took the route `NAME`")
	flags.StringVar(&t.filter.Output, "output", "", "only records that were queued for the output `NAME`")
	flags.BoolVar(&t.filter.Dropped, "dropped", false, "only records that were dropped, with the reason")
	flags.BoolVar(&t.filter.Raw, "raw", false, "show values that a redact step has yet to remove")
	flags.IntVarP(&t.printer.limit, "count", "n", 0, "stop after `N` records")
	return cmd
}

func (t *tapCommand) run(ctx context.Context) error {
	defer t.printer.reportSkipped()
	clients, err := t.start(ctx)
	for err == nil {
		err = t.follow(ctx, clients)
		if !errors.Is(err, errReloading) {
			break
		}
		t.printer.note("the agent is reloading; its first records afterwards may be missed")
		clients, err = t.restart(ctx, len(clients))
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// start taps the chosen instances. It passes over those that refuse, as for a route of another
// instance, unless all do.
func (t *tapCommand) start(ctx context.Context) ([]*inspect.Client, error) {
	clients, refusal := t.choice.connect(ctx)
	var tapped []*inspect.Client
	var notes []string
	for _, client := range clients {
		if err := client.Tap(t.filter); err != nil {
			refusal = cmp.Or(refusal, err)
			notes = append(notes, fmt.Sprintf("%s is not tapped: %v", client.ID, err))
			client.Close()
			continue
		}
		tapped = append(tapped, client)
	}
	if tapped == nil {
		return nil, refusal
	}
	for _, note := range notes {
		t.printer.note(note)
	}
	return tapped, nil
}

// restart waits for the instances to come back. They do so one by one, and the reload may remove some.
func (t *tapCommand) restart(ctx context.Context, instances int) ([]*inspect.Client, error) {
	const lastInstancePatience = 3 * time.Second
	deadline := time.Now().Add(reloadPatience)
	for {
		time.Sleep(redialInterval)
		clients, err := t.start(ctx)
		if len(clients) >= instances || time.Now().After(deadline) || err != nil && !errors.Is(err, inspect.ErrNotRunning) {
			return clients, err
		}
		if err == nil && time.Until(deadline) > lastInstancePatience {
			deadline = time.Now().Add(lastInstancePatience)
		}
		closeClients(clients)
	}
}

var errReloading = errors.New("the agent is reloading")

// tapMessage is what one instance said, or how its connection ended.
type tapMessage struct {
	inspect.Message
	id  string
	err error
}

// follow prints records until there are enough or every instance has stopped, and closes the clients.
func (t *tapCommand) follow(ctx context.Context, clients []*inspect.Client) error {
	defer closeClients(clients)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	messages := make(chan tapMessage)
	for _, client := range clients {
		go relay(ctx, client, messages)
	}
	if columnsOf(t.printer.notes) > 0 {
		t.printer.note("waiting for records; Ctrl-C ends")
	}
	end := errors.New("the agent has stopped")
	reports := time.Tick(time.Second)
	for running := len(clients); running > 0; {
		var m tapMessage
		select {
		case <-ctx.Done():
			return nil
		case <-reports:
			t.printer.reportSkipped()
			continue
		case m = <-messages:
		}
		switch {
		case m.Reloading:
			end = errReloading
		case errors.Is(m.err, inspect.ErrNotRunning):
			running--
		case m.err != nil:
			return m.err
		}
		if err := t.printer.print(m.id, m.Message); err != nil || t.printer.hasEnough() {
			return err
		}
	}
	return end
}

func relay(ctx context.Context, client *inspect.Client, messages chan<- tapMessage) {
	for {
		message, err := client.Next()
		select {
		case <-ctx.Done():
			return
		case messages <- tapMessage{message, client.ID, err}:
		}
		if err != nil {
			return
		}
	}
}
