package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"sluice/internal/storage/disk"
	"sluice/internal/telemetry"
)

const snapshotVersion = 1

// Snapshot is a cache's pods with their namespaces, as they are stored.
type Snapshot struct {
	Version    int          `json:"version"`
	Pods       []storedPod  `json:"pods"`
	Namespaces []*Namespace `json:"namespaces"`
}

type storedPod struct {
	Pod
	Deleted bool   `json:"deleted,omitempty"`
	LastUse uint64 `json:"last_use"`
}

// Snapshot returns what a later run needs in order to start without the API server.
func (c *Cache) Snapshot() Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshot := Snapshot{Version: snapshotVersion}
	for _, entry := range c.podEntries() {
		snapshot.Pods = append(snapshot.Pods, storedPod{*entry.pod, entry.deleted, entry.lastUse})
	}
	for name := range c.usedNamespaces() {
		if namespace := c.namespaces[name].namespace; namespace != nil {
			snapshot.Namespaces = append(snapshot.Namespaces, namespace)
		}
	}
	return snapshot
}

// Restore fills an empty cache.
func (c *Cache) Restore(snapshot Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, stored := range snapshot.Pods {
		name := podName{stored.Namespace, stored.Name}
		c.pods[name] = append(c.pods[name], &podEntry{&stored.Pod, stored.Deleted, stored.LastUse})
		c.clock = max(c.clock, stored.LastUse)
	}
	for _, namespace := range snapshot.Namespaces {
		if namespace != nil {
			c.namespaces[namespace.Name] = namespaceEntry{namespace: namespace}
		}
	}
	c.version.Add(1)
}

// ReadSnapshot reads the file that KeepSaved writes. Without one, the snapshot is empty.
func ReadSnapshot(path string) (Snapshot, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Snapshot{}, nil
	}
	if err != nil {
		return Snapshot{}, err
	}
	var snapshot Snapshot
	if err := json.Unmarshal(text, &snapshot); err != nil {
		return Snapshot{}, fmt.Errorf("%s: %w", path, err)
	}
	if snapshot.Version != snapshotVersion {
		return Snapshot{}, fmt.Errorf("%s has format %d, and this release reads %d", path, snapshot.Version, snapshotVersion)
	}
	return snapshot, nil
}

// KeepSaved writes the cache to path after each change, until ctx ends, and once more then if need be.
func (c *Cache) KeepSaved(ctx context.Context, path string, scope telemetry.Scope) {
	// The pause after a write grows with the file, so that pods that come and go cost a bounded share of a core.
	const shortestPause, pausePerByte, pauseAfterError = 500 * time.Millisecond, 4 * time.Microsecond, 10 * time.Second
	failures := scope.WarningLog("cannot save the pods' labels; a restart would need the API server")
	for ctx.Err() == nil || len(c.unsaved) > 0 {
		select {
		case <-c.unsaved:
		case <-ctx.Done():
			continue
		}
		text, _ := json.Marshal(c.Snapshot()) // these types always encode
		pause := shortestPause + time.Duration(len(text))*pausePerByte
		err := disk.WriteFile(path, text)
		switch {
		case err == nil:
			failures.Recover("the pods' labels are saved again")
		case ctx.Err() == nil:
			failures.Fail(err)
			c.noteChange()
			pause = pauseAfterError
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}
