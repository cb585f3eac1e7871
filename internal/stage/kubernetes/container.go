package kubernetes

import (
	"os"
	"slices"
	"time"

	"sluice/internal/record"
	"sluice/internal/stage/kubernetes/cluster"
)

// containerKey names a log file. The same file under two tags is read twice, and so counts as two.
type containerKey struct{ tag, file string }

// container is the state of one log file.
type container struct {
	containerKey
	names record.ContainerLog
	// linkedPodID is the pod whose folder the file links to, as the kubelet's do. It is empty for any other file.
	linkedPodID string

	streams [2]stream
	used    bool // a line has come since the last sweep

	// lastLine is the file's last line so far, and points into a batch. After the pass only its digest is
	// kept, and only while pieces wait.
	lastLine   []byte
	lastDigest lineDigest
	lastHeard  time.Time
	// readUntil is the offset after the line that arrived last, or 0 if none has come with an offset.
	readUntil int64

	// awaitedUntil ends the wait for the pod, during which pieces are only kept. It is zero afterwards.
	awaitedUntil time.Time

	// The encoded maps are made of pod and namespace, which are the cache's answers at cacheVersion.
	cacheVersion         uint64
	pod                  *cluster.Pod
	namespace            *cluster.Namespace
	podMap, namespaceMap record.Value
}

// newContainer returns nil if the key's file is not a container's log.
func newContainer(key containerKey, awaitedUntil time.Time) *container {
	names, ok := record.ParseContainerLog(key.file)
	if !ok {
		return nil
	}
	c := &container{containerKey: key, names: names, awaitedUntil: awaitedUntil}
	target, _ := os.Readlink(c.path()) // a file that is gone or is no link names no pod
	linked, _ := record.ParseContainerLog(target)
	c.linkedPodID = linked.PodID
	for id := range c.streams {
		c.streams[id] = stream{container: c, id: streamID(id)}
	}
	return c
}

func (c *container) awaited() bool { return !c.awaitedUntil.IsZero() }

func (c *container) hasPieces() bool {
	return len(c.streams[stdout].pieces)+len(c.streams[stderr].pieces) > 0
}

// clone returns a copy that a trial may change.
func (c *container) clone() *container {
	clone := *c
	for id := range clone.streams {
		clone.streams[id].container = &clone
		clone.streams[id].pieces = slices.Clone(c.streams[id].pieces)
	}
	return &clone
}

// stillAwaited reports whether the container's pieces should go on waiting for news from the API server.
func (s *Stage) stillAwaited(c *container, now time.Time) bool {
	if now.Before(s.unorderedUntil) {
		return true
	}
	if s.watch == nil || !now.Before(c.awaitedUntil) {
		return false
	}
	if s.expectsNews(s.watch.Pods) && s.cache.Pod(c.names) == nil {
		return true
	}
	return s.expectsNews(s.watch.Namespaces) && s.cache.Namespace(c.names.Namespace) == nil
}

func (s *Stage) expectsNews(resource *cluster.Resource) bool {
	if resource == nil || resource.Failing() {
		return false
	}
	select {
	case <-resource.Answered():
		return true
	default:
		// A start without saved labels has waited for the first answer already.
		return s.answerDeadline.IsZero()
	}
}

// refresh brings a container's metadata up to date, and ends the wait for it if that is due.
func (p *pass) refresh(c *container) {
	switch {
	case !c.awaited():
		if c.cacheVersion != p.stage.cache.Version() {
			p.describe(c)
		}
	case p.trial || !p.stage.stillAwaited(c, p.now):
		p.endWait(c)
	}
}

// endWait goes on with whatever is known of the pod, and joins the pieces that were kept meanwhile.
func (p *pass) endWait(c *container) {
	c.awaitedUntil = time.Time{}
	p.describe(c)
	for id := range c.streams {
		c.streams[id].replay(p)
	}
}

// describe encodes the container's metadata, and decides what depends on it, unless nothing has changed.
func (p *pass) describe(c *container) {
	settings := p.stage.settings
	c.cacheVersion = p.stage.cache.Version()
	pod, namespace := p.lookUp(c)
	if c.podMap != nil && pod == c.pod && namespace == c.namespace {
		return
	}
	c.pod, c.namespace = pod, namespace
	c.podMap = encodePod(c.names, pod, settings.Annotations)
	if settings.NamespaceLabels {
		c.namespaceMap = encodeNamespace(c.names.Namespace, namespace)
	}
	for id := range c.streams {
		s := &c.streams[id]
		s.excluded = settings.AllowExclude && pod != nil && asksExclusion(pod.Annotations, c.names.Container, s.id)
		s.rules = p.stage.multiline.rulesFor(p.newRecord(s, new(piece), p.batch.NewText(nil)), c.tag)
	}
}

func (p *pass) lookUp(c *container) (*cluster.Pod, *cluster.Namespace) {
	if assumed := p.stage.assumed; assumed != nil {
		return assumed.pod, assumed.namespace
	}
	cache, names := p.stage.cache, c.names
	pod := cache.Pod(names)
	switch {
	case pod != nil:
	case c.linkedPodID != "":
		names.PodID = c.linkedPodID
		pod = cache.Pod(names)
	case !p.trial:
		cache.Adopt(names)
		pod = cache.Pod(names)
	}
	return pod, cache.Namespace(names.Namespace)
}
