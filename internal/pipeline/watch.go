package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"sluice/internal/storage/state"
	"sluice/internal/telemetry"
	"sluice/internal/tick"
)

const (
	pollInterval = 500 * time.Millisecond
	// settleTime is how long files must stay the same, lest they be half written.
	settleTime = time.Second
	// retryInterval is for invalid files, whose fault may lie in another file that they name.
	retryInterval = 10 * time.Second
)

// watcher applies the changes of an instance's files, and keeps the last good ones.
// It asks for the files' versions rather than for events, which miss a ConfigMap's swapped link.
type watcher struct {
	instance *Instance
	source   source
	lastGood *lastGood
	saveLog  *telemetry.RateLimitedLog

	inForce *state.Snapshot
	quotas  map[string]string // the text of each quota file as it was last saved
	// onDisk is the latest load from the disk, and findings what was wrong with it.
	onDisk   *files
	findings string
	loadedAt time.Time
	// seen describes the files as they have been since seenAt.
	seen   string
	seenAt time.Time

	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (w *watcher) start() {
	w.saveLog = w.instance.scope.WarningLog("cannot keep the last good configuration in state_dir")
	w.quotas, w.loadedAt = map[string]string{}, time.Now()
	if len(w.onDisk.versions)+len(w.onDisk.read.Globs) == 0 {
		return // the section is all keys
	}
	w.save(w.source.name, w.inForce)
	w.saveQuotaFiles()
	ctx, cancel := context.WithCancel(context.Background())
	w.cancel = cancel
	w.running.Add(1)
	w.instance.scope.Go(func() {
		defer w.running.Done()
		for tick.Wait(ctx.Done(), pollInterval) {
			_ = w.instance.scope.Guard(w.poll) // Guard has logged a panic, and the watch goes on
		}
	})
}

func (w *watcher) stop() {
	if w.cancel != nil {
		w.cancel()
		w.running.Wait()
		w.saveQuotaFiles()
	}
}

// loader returns a function that loads the pipeline in force once more, and gives nil if that fails.
// It holds on to nothing of the instance.
func (w *watcher) loader() func() *Pipeline {
	section, inForce, kept, log := w.source, w.inForce, w.lastGood, w.instance.scope.Log
	return func() *Pipeline {
		from := newFiles()
		from.pipeline = inForce
		from.quotaFile = func(path string) *state.Snapshot { return kept.find(quotaFileName(path), nil) }
		l := section.load(from, Options{Log: func(string) *slog.Logger { return log }})
		if !l.valid() {
			l.pipeline.Close()
			return nil
		}
		return l.pipeline
	}
}

func (w *watcher) poll() error {
	w.saveQuotaFiles()
	now := w.onDisk.asNow()
	if now != w.seen {
		w.seen, w.seenAt = now, time.Now()
	}
	edited := now != w.onDisk.asRead()
	// The margin is for ticks that come a moment early.
	settled := time.Since(w.seenAt) >= settleTime-pollInterval/10
	if edited && settled || !edited && w.findings != "" && time.Since(w.loadedAt) >= retryInterval {
		w.reload(edited)
	}
	return nil
}

// reload loads the files twice. The first load counts in metrics of its own, so an invalid file leaves no trace.
func (w *watcher) reload(edited bool) {
	i := w.instance
	quiet := Options{DefaultID: i.id, Log: func(string) *slog.Logger { return slog.New(slog.DiscardHandler) }}
	onDisk := w.source.load(newFiles(), quiet)
	onDisk.pipeline.Close()
	if onDisk.files.changedWithin(settleTime) || onDisk.files.asNow() != onDisk.files.asRead() {
		return
	}
	w.onDisk, w.loadedAt = onDisk.files, time.Now()
	checked := onDisk
	if !checked.valid() {
		// A broken quota file is its throttle's to report, and holds up no other edit.
		checked = w.lastGood.fallBack(w.source, []state.Root{i.root}, quiet, false)
		if checked.pipeline == nil {
			w.reject(onDisk.report.Err(), edited)
			return
		}
		checked.pipeline.Close()
	}
	snapshot := checked.files.withoutQuotaFiles(checked.pipeline)
	if !sameSnapshot(snapshot, w.inForce) {
		if err := w.apply(checked); err != nil {
			w.reject(err, edited)
			return
		}
		w.inForce = snapshot
		w.save(w.source.name, snapshot)
	}
	if w.findings != "" {
		i.scope.Log.Info("the configuration is valid again")
	}
	w.findings = ""
	i.scope.Metrics.ConfigOK.Set(1)
}

func (w *watcher) apply(checked loaded) error {
	i := w.instance
	running := i.pipeline()
	if digest(checked.pipeline.settings.At.Key("kubernetes")) != digest(running.settings.At.Key("kubernetes")) {
		return errors.New("kubernetes cannot change while sluice runs, and the rest may depend on it; reload or restart Fluent Bit")
	}
	from := newFiles()
	from.pipeline = &checked.files.read
	next := w.source.load(from, Options{DefaultID: i.id, Scope: &i.scope, running: running})
	err := next.report.Err()
	if err == nil {
		err = i.replacePipeline(next.pipeline)
	}
	if err != nil {
		next.pipeline.Close()
		return err
	}
	next.report.Log(i.scope.Log)
	return nil
}

// reject logs the findings once for each edit.
func (w *watcher) reject(findings error, edited bool) {
	if edited || findings.Error() != w.findings {
		logFindings(w.instance.scope.Log, findings)
		w.instance.scope.Log.Error("the changed configuration is not applied; the last good one stays in force")
	}
	w.findings = findings.Error()
	w.instance.scope.Metrics.ConfigOK.Set(0)
}

func (w *watcher) saveQuotaFiles() {
	for _, t := range w.instance.pipeline().throttles {
		path, text := t.QuotaFile()
		if saved, ok := w.quotas[path]; path != "" && (!ok || saved != string(text)) {
			w.quotas[path] = string(text)
			w.save(quotaFileName(path), &state.Snapshot{Files: map[string]string{path: w.quotas[path]}})
		}
	}
}

func (w *watcher) save(name string, snapshot *state.Snapshot) {
	if err := w.lastGood.save(name, snapshot, w.instance.root); err != nil {
		w.saveLog.Fail(err)
	}
}

func logFindings(log *slog.Logger, findings error) {
	for line := range strings.SplitSeq(findings.Error(), "\n") {
		log.Error(line)
	}
}
