package cluster

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"sluice/internal/record"
)

// deletedPodBytes bounds what is remembered of deleted pods: some 3,000 of the usual size. Nothing tells
// when a pod's last line has been read, so they stay until those whose logs were seen later need the room.
const deletedPodBytes = 4 << 20

// Cache holds the pods of a node, deleted ones included, and the namespaces. It is safe for concurrent use.
type Cache struct {
	version atomic.Uint64
	// unsaved has a token when something that a Snapshot holds has changed.
	unsaved chan struct{}

	mu         sync.Mutex
	pods       map[podName][]*podEntry // those that have had the name, the newest last
	namespaces map[string]namespaceEntry
	clock      uint64 // orders podEntry.lastUse
}

type podName struct{ namespace, name string }

type podEntry struct {
	pod     *Pod
	deleted bool
	lastUse uint64
}

type namespaceEntry struct {
	namespace *Namespace
	deleted   bool
}

// NewCache returns an empty cache.
func NewCache() *Cache {
	return &Cache{unsaved: make(chan struct{}, 1), pods: map[podName][]*podEntry{}, namespaces: map[string]namespaceEntry{}}
}

// Version rises at each change. While it stays the same, so do the answers of Pod and Namespace.
func (c *Cache) Version() uint64 { return c.version.Load() }

// IsEmpty reports whether the cache knows no pod.
func (c *Cache) IsEmpty() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pods) == 0
}

// Pod returns the pod that wrote a log file, or nil if no pod is known to have had its container.
func (c *Cache) Pod(file record.ContainerLog) *Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range slices.Backward(c.pods[podName{file.Namespace, file.Pod}]) {
		if entry.pod.wrote(file) {
			c.markUsed(entry)
			return entry.pod
		}
	}
	return nil
}

func (p *Pod) wrote(file record.ContainerLog) bool {
	if file.PodID != "" {
		return file.PodID == p.UID || file.PodID == p.StaticUID
	}
	return p.Container(file.ContainerID).ID != ""
}

// Adopt gives a log file whose container no status lists to the newest pod of its name, if that pod lists
// no other run of the container. If it does, the file may well be that of another pod of the same name.
func (c *Cache) Adopt(file record.ContainerLog) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries := c.pods[podName{file.Namespace, file.Pod}]
	if len(entries) == 0 || file.ContainerID == "" {
		return
	}
	entry := entries[len(entries)-1]
	if entry.pod.LatestContainer(file.Container).ID != "" || entry.pod.wrote(file) {
		return
	}
	adopting := *entry.pod
	adopting.Containers = []Container{{ID: file.ContainerID}}
	adopting.inherit(entry.pod)
	entry.pod = &adopting
	c.noteChange()
}

// Namespace returns the namespace with that name, or nil.
func (c *Cache) Namespace(name string) *Namespace {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.namespaces[name].namespace
}

func (c *Cache) markUsed(entry *podEntry) {
	c.clock++
	entry.lastUse = c.clock
}

func (c *Cache) noteChange() {
	c.version.Add(1)
	select {
	case c.unsaved <- struct{}{}:
	default:
	}
}

// setPod adds or updates a pod. The cache takes it over.
func (c *Cache) setPod(pod *Pod, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.storePod(pod, deleted)
	if deleted {
		c.forgetOldest()
	}
}

// replacePods takes a full list. The pods that it lacks were deleted while nobody watched.
func (c *Cache) replacePods(pods []*Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := map[string]bool{}
	for _, pod := range pods {
		listed[pod.UID] = true
		c.storePod(pod, false)
	}
	for _, entry := range c.podEntries() {
		if !entry.deleted && !listed[entry.pod.UID] {
			entry.deleted = true
			c.markUsed(entry)
			c.noteChange()
		}
	}
	c.forgetOldest()
}

func (c *Cache) storePod(pod *Pod, deleted bool) {
	name := podName{pod.Namespace, pod.Name}
	at := slices.IndexFunc(c.pods[name], func(e *podEntry) bool { return e.pod.UID == pod.UID })
	if at < 0 {
		at = len(c.pods[name])
		c.pods[name] = append(c.pods[name], &podEntry{pod: new(Pod)})
	}
	entry := c.pods[name][at]
	pod.inherit(entry.pod)
	// Most updates are of conditions and probes, which no record shows.
	if entry.deleted == deleted && reflect.DeepEqual(pod, entry.pod) {
		return
	}
	entry.pod, entry.deleted = pod, deleted
	c.markUsed(entry)
	c.noteChange()
}

// podEntries returns all entries, those of one name in the order in which they appeared.
func (c *Cache) podEntries() []*podEntry {
	return slices.Concat(slices.Collect(maps.Values(c.pods))...)
}

// forgetOldest keeps the deleted pods within their bound, and a deleted namespace only for its pods.
func (c *Cache) forgetOldest() {
	deleted := slices.DeleteFunc(c.podEntries(), func(e *podEntry) bool { return !e.deleted })
	slices.SortFunc(deleted, func(a, b *podEntry) int { return cmp.Compare(b.lastUse, a.lastUse) })
	size := 0
	for _, entry := range deleted {
		size += entry.pod.size()
		if size > deletedPodBytes {
			c.forget(entry)
		}
	}
	used := c.usedNamespaces()
	maps.DeleteFunc(c.namespaces, func(name string, e namespaceEntry) bool { return e.deleted && !used[name] })
}

func (c *Cache) forget(entry *podEntry) {
	name := podName{entry.pod.Namespace, entry.pod.Name}
	c.pods[name] = slices.DeleteFunc(c.pods[name], func(e *podEntry) bool { return e == entry })
	if len(c.pods[name]) == 0 {
		delete(c.pods, name)
	}
}

func (c *Cache) usedNamespaces() map[string]bool {
	used := map[string]bool{}
	for name := range c.pods {
		used[name.namespace] = true
	}
	return used
}

// setNamespace adds or updates a namespace. The cache takes it over.
func (c *Cache) setNamespace(namespace *Namespace, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	used := c.usedNamespaces()[namespace.Name]
	if deleted && !used {
		delete(c.namespaces, namespace.Name)
		return
	}
	c.storeNamespace(namespace, deleted, used)
}

// replaceNamespaces takes a full list.
func (c *Cache) replaceNamespaces(namespaces []*Namespace) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, entry := range c.namespaces {
		c.namespaces[name] = namespaceEntry{entry.namespace, true}
	}
	used := c.usedNamespaces()
	for _, namespace := range namespaces {
		c.storeNamespace(namespace, false, used[namespace.Name])
	}
	c.forgetOldest()
}

func (c *Cache) storeNamespace(namespace *Namespace, deleted, used bool) {
	earlier := c.namespaces[namespace.Name].namespace
	switch {
	case earlier != nil && maps.Equal(earlier.Labels, namespace.Labels):
		namespace = earlier
	case used:
		c.noteChange()
	default:
		// Every agent of a cluster sees this change, and only those with a pod there need to save it.
		c.version.Add(1)
	}
	c.namespaces[namespace.Name] = namespaceEntry{namespace, deleted}
}
