package pipeline

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"sluice/internal/config"
	"sluice/internal/storage/state"
)

// source is an [OUTPUT] section, from which its pipeline can be loaded again and again.
type source struct {
	keys       config.Keys
	configFile string // "" if the section has none
	// name is what its last good pipeline is kept under.
	name string
}

// newSource copies a section's keys, which the host lends only while the section starts.
func newSource(keys config.Keys) source {
	type value struct {
		text   string
		origin config.Origin
	}
	values := map[string]value{}
	var report config.Report
	report.Files = noFiles{}
	FromKeys(&report, config.Origin{}, func(name string) (string, config.Origin, bool) {
		text, origin, ok := keys(name)
		if ok {
			values[name] = value{text, origin}
		}
		return text, origin, ok
	})
	s := source{name: fmt.Sprintf("keys %x", sha256.Sum256(fmt.Append(nil, values)))}
	s.keys = func(name string) (string, config.Origin, bool) {
		found, ok := values[name]
		return found.text, found.origin, ok
	}
	for _, entry := range report.FromKeys(s.keys, []string{"config_file"}) {
		s.configFile = entry.Value.Text()
		s.name = "pipeline " + state.Absolute(s.configFile)
	}
	return s
}

type noFiles struct{}

func (noFiles) ReadText(string) ([]byte, error) { return nil, nil }
func (noFiles) Glob(string) ([]string, error)   { return nil, nil }

// loaded is the outcome of one load.
type loaded struct {
	pipeline *Pipeline
	report   *config.Report
	files    *files
}

func (s source) load(from *files, options Options) loaded {
	report := &config.Report{Files: from}
	return loaded{Load(FromKeys(report, config.Origin{}, s.keys), options), report, from}
}

func (l loaded) valid() bool { return l.report.Err() == nil }

// lastGood keeps the latest valid pipeline and quota files of a process, in memory and in state_dir.
// The zero lastGood is ready, and it is safe for concurrent use.
type lastGood struct {
	mu        sync.Mutex
	snapshots map[string]*state.Snapshot
}

func quotaFileName(path string) string { return "quotas " + state.Absolute(path) }

// find returns the snapshot of that name from memory, or else from the first root that has one, or nil.
func (g *lastGood) find(name string, roots []state.Root) *state.Snapshot {
	g.mu.Lock()
	defer g.mu.Unlock()
	snapshot := g.snapshots[name]
	for _, root := range roots {
		if snapshot == nil && root != "" {
			snapshot = root.LastGood(name)
		}
	}
	return snapshot
}

// save keeps a snapshot. The root may be "".
func (g *lastGood) save(name string, snapshot *state.Snapshot, root state.Root) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.snapshots == nil {
		g.snapshots = map[string]*state.Snapshot{}
	}
	g.snapshots[name] = snapshot
	if root == "" || sameSnapshot(root.LastGood(name), snapshot) {
		return nil
	}
	return root.SaveLastGood(name, snapshot)
}

// fallBack loads a section whose files on disk are invalid, with the last good quota files, the last
// good pipeline, or both. The result has no pipeline if none of that is valid.
func (g *lastGood) fallBack(s source, roots []state.Root, options Options, pipelineToo bool) loaded {
	quotaFile := func(path string) *state.Snapshot { return g.find(quotaFileName(path), roots) }
	attempts := []files{{quotaFile: quotaFile}}
	if snapshot := g.find(s.name, roots); snapshot != nil && pipelineToo {
		attempts = append(attempts, files{pipeline: snapshot}, files{pipeline: snapshot, quotaFile: quotaFile})
	}
	for _, attempt := range attempts {
		from := newFiles()
		from.pipeline, from.quotaFile = attempt.pipeline, attempt.quotaFile
		l := s.load(from, options)
		if l.valid() {
			return l
		}
		l.pipeline.Close()
	}
	return loaded{}
}

// likelyRoots returns where the last good files of an invalid pipeline may be.
func (s source) likelyRoots(invalid loaded, storagePath string) []state.Root {
	dirs := []string{string(invalid.pipeline.settings.StateDir)}
	var report config.Report
	for _, entry := range report.FromKeys(s.keys, []string{"state_dir"}) {
		dirs = append(dirs, entry.Value.Text())
	}
	dirs = append(dirs, string(readLine(stateDirLine, s.configFile, invalid.files.read.Files[s.configFile]).StateDir))
	var roots []state.Root
	for _, dir := range slices.DeleteFunc(dirs, func(dir string) bool { return dir == "" }) {
		roots = append(roots, state.RootFor(dir, storagePath))
	}
	return append(roots, state.RootFor("", storagePath))
}
