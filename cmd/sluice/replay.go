package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/pipeline"
	"sluice/internal/storage/disk"
	"sluice/internal/storage/queue"
)

// replay sends stored records to one output.
type replay struct {
	pipelineChoice
	outputName string
	timeout    time.Duration

	status   *status
	badLines int
	progress []*progress // of the files so far
}

func newReplayCommand() *cobra.Command {
	var r replay
	cmd := &cobra.Command{
		Use:   "replay -c FILE --output NAME INPUT...",
		Short: "Send a secondary's file, or a stored queue, to one output",
		Long: `Replay sends stored records to one output, with their own tags and times. An input is a file that
a file output wrote, or the folder of a queue. No quota, processor or route applies, and the output's
secondary is not used. A file is left as it is, and a queue is emptied.
If a replay stops early, the same command goes on from there. MongoDB stores no record twice.`,
		Example: `  mv spill.jsonl replaying.jsonl
  sluice replay -c pipeline.yaml --output archive replaying.jsonl && rm replaying.jsonl
  sluice replay -c pipeline.yaml --output archive /var/lib/fluent-bit/.sluice/id-agent/queues/old`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			r.status = newStatus(cmd.ErrOrStderr())
			if len(paths) == 0 {
				paths = []string{"-"}
			}
			return r.run(cmd.Context(), paths)
		},
	}
	r.addFlags(cmd)
	cmd.Flags().DurationVar(&r.timeout, "timeout", 30*time.Second, "how long to wait for an output that takes nothing")
	cmd.Flags().StringVar(&r.outputName, "output", "", "the `NAME` of the output to send to")
	_ = cmd.MarkFlagRequired("output") // it exists
	return cmd
}

func (r *replay) run(ctx context.Context, paths []string) error {
	// Every input is looked at before anything is sent.
	isQueue := make([]bool, len(paths))
	for i, path := range paths {
		var err error
		isQueue[i], err = isQueueFolder(path)
		if err != nil {
			return err
		}
	}
	// An output starts only once, so each input has a pipeline of its own. They share their counts.
	options := logTo(r.status)
	var err error
	for i := 0; i < len(paths) && err == nil; i++ {
		var p *pipeline.Pipeline
		p, err = r.load(r.status, options)
		if err != nil {
			return err
		}
		scope := p.Scope()
		options.Scope = &scope
		if isQueue[i] {
			err = r.sendQueue(ctx, p, paths[i])
		} else {
			err = r.sendFile(ctx, p, paths[i])
		}
		p.Close()
	}
	for i := 0; i < len(r.progress) && err == nil; i++ {
		r.progress[i].remove()
	}
	r.status.summarise(options.Scope.Metrics, nil)
	return errors.Join(err, skipped(r.badLines))
}

func isQueueFolder(path string) (bool, error) {
	if path == "-" {
		return false, nil
	}
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return false, err
	}
	var inside []string
	for _, pattern := range []string{"queues/*", "*/queues/*"} {
		found, _ := fs.Glob(os.DirFS(path), pattern) // the pattern is valid
		for _, name := range found {
			inside = append(inside, filepath.Join(path, name))
		}
	}
	if len(inside) > 0 {
		return false, fmt.Errorf("%s is not a queue, but it holds these: %q", path, inside)
	}
	err = disk.CheckVersion(path, queue.Version)
	if errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("%s is a folder, and not that of a queue", path)
	}
	return true, err
}

func (r *replay) sendQueue(ctx context.Context, p *pipeline.Pipeline, dir string) error {
	core, err := p.OpenOutput(r.outputName, dir)
	if errors.Is(err, disk.ErrLocked) {
		return fmt.Errorf("%w; an agent that runs sends its own queues", err)
	}
	if err != nil {
		return err
	}
	defer core.Close(false)
	r.status.records += core.AwaitLoaded()[r.outputName]
	if err := core.Drain(ctx, r.timeout); err != nil {
		return fmt.Errorf("%w; the rest stays in %s", err, dir)
	}
	if _, err := os.Stat(filepath.Join(dir, queue.DamagedFolder)); err == nil {
		return fmt.Errorf("some frames could not be read, and are in %s", filepath.Join(dir, queue.DamagedFolder))
	}
	return nil
}
