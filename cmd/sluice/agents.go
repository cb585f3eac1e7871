package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/fluentbit/hostcheck"
	"sluice/internal/inspect"
	"sluice/internal/pipeline"
	"sluice/internal/storage/state"
)

// agentChoice names the running instances that a command looks into.
type agentChoice struct {
	path, id, socket string
}

func (c *agentChoice) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&c.path, "config", "c", "", "the agent's Fluent Bit configuration, or a pipeline `FILE` that sets state_dir")
	cmd.Flags().StringVar(&c.id, "id", "", "only this instance, if the agent has several")
	cmd.Flags().StringVar(&c.socket, "socket", "", "in place of --config: the `PATH` of an instance's socket")
	cmd.MarkFlagsOneRequired("config", "socket")
	cmd.MarkFlagsMutuallyExclusive("config", "socket")
}

// connect returns a client for each chosen instance, in the order of their ids. The caller closes them.
func (c *agentChoice) connect(ctx context.Context) ([]*inspect.Client, error) {
	clients, err := c.connectToAll(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(clients, func(a, b *inspect.Client) int { return strings.Compare(a.ID, b.ID) })
	var ids []string
	for _, client := range clients {
		ids = append(ids, client.ID)
	}
	clients = keepClients(clients, func(client *inspect.Client) bool { return c.id == "" || client.ID == c.id })
	if len(clients) == 0 {
		return nil, fmt.Errorf("%w with the id %q; there is %s", inspect.ErrNotRunning, c.id, strings.Join(ids, ", "))
	}
	return clients, nil
}

func (c *agentChoice) connectToAll(ctx context.Context) ([]*inspect.Client, error) {
	if c.socket != "" {
		client, err := inspect.Dial(ctx, c.socket)
		return []*inspect.Client{client}, err
	}
	locations, err := hostcheck.Locate(c.path)
	if err != nil {
		return nil, err
	}
	var roots []string
	for _, location := range locations {
		if location.StateDir != "" && !slices.Contains(roots, location.StateDir) {
			roots = append(roots, location.StateDir)
		}
	}
	if roots == nil {
		return nil, fmt.Errorf("%s names no state folder, where a running agent has its socket; set storage.path in Fluent Bit's "+
			"[SERVICE] or state_dir in the pipeline, and give -c the file that has it", c.path)
	}
	clients, failure := dialAll(ctx, roots)
	clients = keepDescribed(clients, locations)
	switch {
	case len(clients) > 0:
		return clients, nil
	case failure != nil:
		return nil, failure
	}
	return nil, fmt.Errorf("%w with its state in %s", inspect.ErrNotRunning, strings.Join(roots, " or "))
}

// dialAll connects to each instance that runs in some state_dirs. failure is for any that may be running too.
func dialAll(ctx context.Context, roots []string) (clients []*inspect.Client, failure error) {
	for _, root := range roots {
		if _, err := os.ReadDir(root); errors.Is(err, os.ErrPermission) {
			failure = fmt.Errorf("%w; run this as the agent's user", err)
		}
		for _, folder := range state.Root(root).Folders() {
			client, err := inspect.Dial(ctx, folder.Socket())
			if err == nil {
				clients = append(clients, client)
			} else if !errors.Is(err, inspect.ErrNotRunning) {
				failure = err
			}
		}
	}
	return clients, failure
}

// keepDescribed leaves out the instances of other agents that share a state_dir.
func keepDescribed(clients []*inspect.Client, locations []pipeline.Location) []*inspect.Client {
	isDescribed := func(client *inspect.Client) bool {
		for number, location := range locations {
			// An id that was edited keeps its old value while the agent runs, so the file counts too.
			if client.ID == cmp.Or(location.ID, pipeline.DefaultID(number)) || isSameFile(client.ConfigFile, location.ConfigFile) {
				return true
			}
		}
		return false
	}
	// A pipeline file alone does not say which section is its own, so the default id is the last resort.
	if len(locations) == 1 && locations[0].ID == "" && locations[0].ConfigFile != "" {
		hasTheFile := func(client *inspect.Client) bool { return isSameFile(client.ConfigFile, locations[0].ConfigFile) }
		if slices.ContainsFunc(clients, hasTheFile) {
			return keepClients(clients, hasTheFile)
		}
	}
	return keepClients(clients, isDescribed)
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// keepClients closes the others.
func keepClients(clients []*inspect.Client, keep func(*inspect.Client) bool) (kept []*inspect.Client) {
	for _, client := range clients {
		if keep(client) {
			kept = append(kept, client)
		} else {
			client.Close()
		}
	}
	return kept
}

func closeClients(clients []*inspect.Client) {
	for _, client := range clients {
		client.Close()
	}
}
