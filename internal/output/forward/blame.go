package forward

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"sluice/internal/output"
)

const (
	// recently is longer than the pause between two tries of a chunk.
	recently = 30 * time.Second
	// strikesToBlame is how often a record must be refused while others with its tag are taken.
	strikesToBlame = 3
	// halvingPause is how long a tag is left alone after halving, if peers are full or took none of it since.
	halvingPause = 5 * time.Second
	// remembered bounds each table. Forgetting only puts off the blame.
	remembered = 4096
)

// occurrence is when something last happened.
type occurrence struct{ unixNano atomic.Int64 }

func (o *occurrence) note() { o.unixNano.Store(time.Now().UnixNano()) }

func (o *occurrence) isRecent() bool { return time.Since(time.Unix(0, o.unixNano.Load())) < recently }

// blame tells a record that peers will never take from peers that are full. Fluentd hangs up on
// either, and may acknowledge a probe in between, so one refusal proves nothing.
type blame struct {
	delivered, refused occurrence
	// relented is when peers took, unchanged, what they had refused: the mark of a full buffer.
	relented occurrence

	mu       sync.Mutex
	tags     *simplelru.LRU[string, *tagHistory]
	suspects *simplelru.LRU[[12]byte, *suspect] // by Event.ID
}

type tagHistory struct{ taken, halved time.Time }

type suspect struct {
	strikes     int
	lastRefused time.Time
}

func newBlame() *blame {
	b := new(blame)
	b.tags, _ = simplelru.NewLRU[string, *tagHistory](remembered, nil) // these fail only for a size below 1
	b.suspects, _ = simplelru.NewLRU[[12]byte, *suspect](remembered, nil)
	return b
}

// observe learns from a finished Write. While nothing is refused, it takes no lock.
func (b *blame) observe(w batch, err error) {
	if err == nil || slices.ContainsFunc(w.results, func(r output.Result) bool { return r != output.Pending }) {
		b.delivered.note()
	}
	if !b.refused.isRecent() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	for i, result := range w.results {
		if result != output.Pending {
			b.history(w.events[i].Tag.Text).taken = now
		}
	}
	// A Write is known again by its first pending event, with which the next try begins.
	if first := slices.Index(w.results, output.Pending); first >= 0 && isRefusal(err) {
		b.suspect(w.events[first].ID)
	} else if err == nil && b.suspects.Remove(w.events[0].ID) && !slices.Contains(w.results, output.SetAside) {
		b.relented.note()
	}
}

// mayHalve reports whether it is worth looking for the culprit among a tag's refused records.
func (b *blame) mayHalve(tag string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	h := b.history(tag)
	promising := h.taken.After(h.halved) && !b.relented.isRecent()
	if !promising && time.Since(h.halved) < halvingPause {
		return false
	}
	h.halved = time.Now()
	return true
}

// refusedAlone notes that an event was refused in a message of its own, and reports whether it is now blamed.
func (b *blame) refusedAlone(event *output.Event) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.suspect(event.ID)
	othersWereTaken := b.history(event.Tag.Text).taken.After(s.lastRefused)
	s.lastRefused = time.Now()
	switch {
	case b.relented.isRecent():
		s.strikes = 0
	case othersWereTaken:
		s.strikes++
	}
	return othersWereTaken && s.strikes >= strikesToBlame
}

func (b *blame) history(tag string) *tagHistory {
	h, known := b.tags.Get(tag)
	if !known {
		h = new(tagHistory)
		b.tags.Add(strings.Clone(tag), h)
	}
	return h
}

func (b *blame) suspect(id [12]byte) *suspect {
	s, known := b.suspects.Get(id)
	if !known {
		s = &suspect{lastRefused: time.Now()}
		b.suspects.Add(id, s)
	}
	return s
}
