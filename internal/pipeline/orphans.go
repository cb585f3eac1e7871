package pipeline

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/storage/disk"
	"sluice/internal/storage/queue"
	"sluice/internal/storage/state"
)

// report says where the state of instances that have just opened is, and what was found in it.
// State that belongs to no instance is reported by the first that shares its state_dir.
func (a *Agent) report(opened []*Instance) {
	warned, seen := false, map[state.Root]bool{}
	for _, i := range opened {
		if i.root == "" {
			if !warned {
				i.scope.Log.Warn("queues and quota counts are in memory, and end with the process; set storage.path or state_dir")
			}
			warned = true
			continue
		}
		orphans := keepBacklogs(slices.DeleteFunc(i.folder.Queues(), i.ownsQueue))
		if !seen[i.root] {
			orphans = append(orphans, a.orphanedFolders(i)...)
		}
		seen[i.root] = true
		for _, path := range orphans {
			i.reportOrphan(path)
		}
		i.scope.Go(i.logState)
	}
	a.reportCarried(opened[0])
}

func (i *Instance) ownsQueue(path string) bool {
	return slices.ContainsFunc(i.pipeline().OutputNames(), func(name string) bool { return i.folder.Queue(name) == path })
}

func (i *Instance) logState() {
	var found []string
	for name, records := range i.core.Load().AwaitLoaded() {
		if records > 0 {
			found = append(found, fmt.Sprintf("%d records for %s", records, name))
		}
	}
	slices.Sort(found)
	if found == nil {
		found = []string{"no backlog"}
	}
	i.scope.Log.Info("state is on disk", "state_dir", string(i.root), "folder", filepath.Base(string(i.folder)), "found", strings.Join(found, ", "))
}

// orphanedFolders returns the backlogs in the state_dir whose instance runs neither here nor in another agent.
func (a *Agent) orphanedFolders(i *Instance) (orphans []string) {
	for _, f := range i.root.Folders() {
		if a.uses(f) {
			continue
		}
		lock, err := disk.Lock(f.Path("lock"))
		if err != nil {
			continue
		}
		orphans = append(orphans, keepBacklogs(f.Queues())...)
		// Without the lock on all unnamed folders, this one's section may be about to start in another agent.
		if f.Unnamed() && a.unnamedLocks[i.root] != nil {
			if err := retire(f); err != nil {
				i.scope.Log.Warn("cannot tidy the state of a section that is gone", "error", err)
			}
		}
		lock.Close()
	}
	return orphans
}

// retire removes the folder of a section that is gone, or marks it if it still has records.
func retire(f state.Folder) error {
	if !f.HasBacklog() {
		return os.RemoveAll(string(f))
	}
	section := f.Section()
	section.Orphaned = true
	return f.SetSection(section)
}

// keepBacklogs removes those of some unowned queues that are empty, and returns the others.
func keepBacklogs(paths []string) (backlogs []string) {
	for _, path := range paths {
		if !queue.IsSpent(path) {
			backlogs = append(backlogs, path)
			continue
		}
		if lock, err := disk.Lock(filepath.Join(path, "lock")); err == nil {
			_ = os.RemoveAll(path) // it holds nothing, and the next start tries again
			lock.Close()
		}
	}
	return backlogs
}

func (i *Instance) reportOrphan(path string) {
	i.scope.Log.Warn("no output owns a stored queue; it is kept until you send it with sluice replay, or remove it",
		"queue", path, "bytes", queue.StoredBytes(path))
	i.mu.Lock()
	defer i.mu.Unlock()
	if !slices.Contains(i.orphans, path) {
		i.orphans = append(i.orphans, path)
	}
}

func (i *Instance) orphanedBytes() (total int64) {
	i.mu.Lock()
	orphans := slices.Clone(i.orphans)
	i.mu.Unlock()
	for _, path := range slices.DeleteFunc(orphans, i.ownsQueue) {
		total += queue.StoredBytes(path)
	}
	return total
}

// keepBacklog takes what is left for an output that a change removed: a queue in memory, or nil for one on disk.
func (i *Instance) keepBacklog(output string, inMemory *queue.Queue) {
	if inMemory == nil {
		i.reportOrphan(i.folder.Queue(output))
		return
	}
	room := i.roomForUnowned()
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, q := range i.unowned {
		room -= q.Stats().Bytes
	}
	held := i.holdUnowned(output, inMemory, &room)
	if held {
		i.unowned[output] = inMemory
	}
}

// roomForUnowned is in stored bytes, which take twice that in memory.
func (i *Instance) roomForUnowned() int64 { return int64(i.pipeline().settings.HoldLimit) / 2 }

// holdUnowned logs what becomes of a queue in memory that no output owns. If room is enough, it takes
// the queue's size off it and returns true.
func (i *Instance) holdUnowned(output string, q *queue.Queue, room *int64) bool {
	stats := q.Stats()
	if stats.Bytes > *room {
		i.scope.Log.Error("a queue in memory that no output owns has no room beside hold_limit, and is lost", "output", output, "records", stats.Records)
		i.scope.Metrics.OutputDropped.WithLabelValues(output, "lost").Add(float64(stats.Records))
		return false
	}
	*room -= stats.Bytes
	i.scope.Log.Warn("no output owns a queue in memory; it is sent if the output comes back, and lost at exit", "output", output, "records", stats.Records)
	return true
}

// reportCarried deals with the queues in memory that no section took after a reload. They wait for their
// section to come back, the newest first, as far as there is room.
func (a *Agent) reportCarried(i *Instance) {
	room := i.roomForUnowned()
	for _, c := range slices.Backward(a.carried) {
		c.section.Orphaned, c.throttles, c.kubernetes = true, nil, nil
		for name, q := range c.queues {
			held := i.holdUnowned(name, q, &room)
			if !held {
				delete(c.queues, name)
			}
		}
	}
	a.carried = slices.DeleteFunc(a.carried, func(c *carried) bool { return len(c.queues) == 0 })
}

func (i *Instance) takeUnowned(output string) *queue.Queue {
	i.mu.Lock()
	defer i.mu.Unlock()
	return take(i.unowned, output)
}

// take removes a queue from a map and returns it, or nil.
func take(queues map[string]*queue.Queue, output string) *queue.Queue {
	q := queues[output]
	delete(queues, output)
	return q
}
