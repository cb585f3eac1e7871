package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"

	"sluice/internal/delivery"
	"sluice/internal/record"
	"sluice/internal/stage/kubernetes"
	"sluice/internal/storage/state"
	"sluice/internal/telemetry"
)

// buildKubernetes builds the stage that goes before all others, if the settings have one. It holds
// waiting lines and a watch, so a pipeline that replaces a running one goes on with that one's.
func (p *Pipeline) buildKubernetes(running *Pipeline) {
	settings := p.settings.Kubernetes
	if settings == nil {
		return
	}
	if running != nil {
		p.kubernetes = running.kubernetes
	} else {
		p.kubernetes = kubernetes.New(settings, p.scope, telemetry.NewKubernetesMetrics(p.scope.Metrics, p.ID()))
	}
	if settings.PathKey == "" {
		return
	}
	if p.settings.StickyTags {
		p.settings.At.Key("sticky_tags").Errorf("would send all pods' records the way of the first, since with kubernetes.path_key they share a tag; remove it")
	}
	namesFile := func(glob string) bool {
		return strings.Contains(glob, "containers.") || strings.Contains(glob, "*_") || strings.Contains(glob, "_*")
	}
	for _, r := range p.settings.Routes {
		for _, statement := range r.Match {
			if slices.ContainsFunc(statement.Tags, namesFile) {
				statement.At.Key("tags").Warnf("sees tail's Tag, which with kubernetes.path_key need not name the file; select by namespaces, container_names or if")
			}
		}
	}
}

// openKubernetes restores the pieces and labels that the run before left. It follows openFolder.
func (i *Instance) openKubernetes(inherited *carried) error {
	if i.kubernetes == nil {
		return nil
	}
	if i.root != "" {
		i.journal.SyncBeginnings()
	}
	return i.kubernetes.Open(i.kubernetesStorage(inherited))
}

func (i *Instance) kubernetesStorage(inherited *carried) kubernetes.Storage {
	if i.root == "" {
		return kubernetes.Storage{Previous: inherited.kubernetes}
	}
	return kubernetes.Storage{
		Folder: i.folder.Path("kubernetes"), Sync: i.host.SyncFull, Aborted: i.journal.Aborted,
		ChunksReturn: i.host.StoragePath != "" && state.HostChunks(i.host.StoragePath) == state.SomeStored,
	}
}

// startKubernetes follows the opening of the queues. If the setting has been removed, the pieces that still wait leave now.
func (i *Instance) startKubernetes(inherited *carried) {
	storage := i.kubernetesStorage(inherited)
	inherited.kubernetes = nil
	if i.kubernetes != nil {
		i.kubernetes.Start(i.emit)
		return
	}
	if err := kubernetes.ReleaseLeft(storage, i.scope, i.emit); err != nil {
		i.scope.Log.Error("cannot read the container lines that an earlier run left waiting", "error", err)
	}
}

// emit is the way into the queues for records that leave between flushes.
func (i *Instance) emit(tag string, fill func(batch *record.Batch, number uint64)) {
	g := i.acquire()
	defer g.users.Done()
	g.outputs.Submit(func(ctx context.Context, number uint64, _ bool) delivery.Processed {
		w := g.pipeline.read(ctx, record.Tag{Text: tag}, nil)
		w.number = number
		fill(&w.batch, number)
		i.showToTaps(w)
		w.run()
		return w
	})
}

// closeKubernetes comes before the queues close. Pieces that neither a folder nor a reload will keep leave now.
func (i *Instance) closeKubernetes(reloading bool) {
	stage := i.kubernetes
	if stage == nil {
		return
	}
	if i.root == "" && !reloading {
		i.EndLines()
	}
	stage.Close()
}

// EndLines queues the container lines that still wait for their end or their pod, for when no more will come.
func (i *Instance) EndLines() {
	if stage := i.kubernetes; stage != nil && i.core.Load() != nil {
		stage.ReleaseAll(i.emit)
	}
}

// readContainerLines turns the lines of the chunk with that number into records.
func (w *pass) readContainerLines(number uint64) {
	switch stage := w.pipeline.kubernetes; {
	case stage == nil:
	case w.trial:
		stage.Trial(&w.batch, w.tag.Text)
	default:
		w.number = number
		stage.Process(&w.batch, w.tag.Text, number)
	}
}

// WhenSafe implements delivery.SafetyWatcher.
func (w *pass) WhenSafe() func() {
	stage, number := w.pipeline.kubernetes, w.number
	if stage == nil {
		return nil
	}
	return func() { stage.Queued(number) }
}

// ReadsContainerLines reports whether the pipeline has the kubernetes setting.
func (p *Pipeline) ReadsContainerLines() bool { return p.kubernetes != nil }

// ReadsContainerLines reports whether the instance has the kubernetes setting, and so needs its chunks in order.
func (i *Instance) ReadsContainerLines() bool { return i.kubernetes != nil }

// AssumePod has the pipeline ask no API server, and take every pod to be like the example.
func (p *Pipeline) AssumePod(example kubernetes.Example) error {
	if p.kubernetes != nil {
		return p.kubernetes.Assume(example)
	}
	if !example.IsZero() {
		return errors.New("a pod is given, but the pipeline has no kubernetes setting; put the metadata in the records")
	}
	return nil
}

// PreviewLines gives visit the entries that Preview and Explain are to get for a chunk: its own, with
// container lines turned into records. Lines that wait for their end come with a later chunk, or with
// PreviewLastLines. It returns the number of records that their pod's annotation left out.
func (p *Pipeline) PreviewLines(tag record.Tag, chunk []byte, visit func(tag record.Tag, entry []byte)) (excluded int) {
	if p.kubernetes == nil {
		visit(tag, chunk)
		return 0
	}
	w := p.read(context.Background(), tag, chunk)
	defer w.Release()
	excluded = p.kubernetes.Process(&w.batch, tag.Text, 0)
	visitEntries(&w.batch, tag, visit)
	return excluded
}

// PreviewLastLines ends the input of PreviewLines.
func (p *Pipeline) PreviewLastLines(visit func(tag record.Tag, entry []byte)) {
	if p.kubernetes == nil {
		return
	}
	p.kubernetes.ReleaseAll(func(tag string, fill func(*record.Batch, uint64)) {
		var batch record.Batch
		fill(&batch, 0)
		visitEntries(&batch, record.Tag{Text: tag}, visit)
	})
}

func visitEntries(batch *record.Batch, tag record.Tag, visit func(tag record.Tag, entry []byte)) {
	for _, r := range batch.Records {
		visit(tag, record.AppendEntry(nil, r.Time, r.View().AppendBody(nil)))
	}
}
