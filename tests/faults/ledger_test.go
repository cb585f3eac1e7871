package faults

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/testenv/forwardtest"
)

type object = map[string]any

// ledger numbers the records that go in. A record follows from its number alone, so whatever a
// destination holds can be judged without trusting anything that the plugin says.
type ledger struct {
	perChunk int  // records in a chunk
	textSize int  // bytes in a record's log field
	noisy    bool // the text does not compress
	tags     int  // chunks take so many tags in turn

	mutex  sync.Mutex
	chunks []issuedChunk
}

type issuedChunk struct {
	sent   time.Time
	stored bool // the host acknowledged it; if not, its records may arrive but are not owed
}

func newLedger() *ledger { return &ledger{perChunk: 20, textSize: 120, tags: 5} }

var epoch = time.Date(2024, 5, 17, 0, 0, 0, 456789, time.UTC)

func (l *ledger) record(n int) forwardtest.Record {
	word := strconv.FormatUint(uint64(n+1)*0x9e3779b97f4a7c15, 36) + " é "
	text := strings.Repeat(word, l.textSize/len(word)+1)
	if l.noisy {
		noise := make([]byte, l.textSize/2)
		_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(n >> 16)}).Read(noise)
		text = hex.EncodeToString(noise)
	}
	return forwardtest.Record{
		Tag:  fmt.Sprint("kube.", n/l.perChunk%l.tags),
		Time: epoch.Add(time.Duration(n) * time.Millisecond),
		Body: object{
			"n":          int64(n),
			"log":        text,
			"kubernetes": object{"namespace_name": fmt.Sprint("tenant-", n%7)},
		},
	}
}

// issue hands the next chunk to send, and notes whether that stored it.
func (l *ledger) issue(send func(tag string, entries []byte) error) (size int, err error) {
	l.mutex.Lock()
	index := len(l.chunks)
	l.chunks = append(l.chunks, issuedChunk{sent: time.Now()})
	l.mutex.Unlock()

	records := make([]forwardtest.Record, l.perChunk)
	for i := range records {
		records[i] = l.record(index*l.perChunk + i)
	}
	entries := forwardtest.Encode(records...)
	err = send(records[0].Tag, entries)

	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.chunks[index].stored = err == nil
	return len(entries), err
}

func (l *ledger) stored() int { return l.newTally().verdict().stored }

// tally is what one destination holds.
type tally struct {
	ledger    *ledger
	precision time.Duration // to which the destination keeps times

	// The ledger's mutex guards these.
	copies    map[int]int
	altered   int
	example   string // of an altered record
	worstWait time.Duration
}

func (l *ledger) newTally() *tally { return &tally{ledger: l, copies: map[int]int{}} }

func (c *tally) note(got forwardtest.Record) {
	number, numbered := got.Body["n"].(int64)
	n := int(number)
	want := c.ledger.record(n)
	intact := got.Tag == want.Tag && got.Time.Equal(want.Time.Truncate(c.precision)) && reflect.DeepEqual(got.Body, want.Body)

	c.ledger.mutex.Lock()
	defer c.ledger.mutex.Unlock()
	issued := numbered && n >= 0 && n < len(c.ledger.chunks)*c.ledger.perChunk
	if !issued || !intact {
		c.altered++
		c.example = fmt.Sprintf("%.400s", fmt.Sprint(got.Tag, " ", got.Time, " ", got.Body))
	}
	if !issued {
		return
	}
	if c.copies[n]++; c.copies[n] == 1 {
		c.worstWait = max(c.worstWait, time.Since(c.ledger.chunks[n/c.ledger.perChunk].sent))
	}
}

type verdict struct {
	stored, lost, repeated, altered int
	example                         string
	worstWait                       time.Duration // from sending to note, so only of use for a peer
}

func (c *tally) verdict() verdict {
	c.ledger.mutex.Lock()
	defer c.ledger.mutex.Unlock()
	v := verdict{altered: c.altered, example: c.example, worstWait: c.worstWait.Round(10 * time.Millisecond)}
	for n := range len(c.ledger.chunks) * c.ledger.perChunk {
		v.repeated += max(0, c.copies[n]-1)
		if c.ledger.chunks[n/c.ledger.perChunk].stored {
			v.stored++
			if c.copies[n] == 0 {
				v.lost++
			}
		}
	}
	return v
}

func TestLedgerSeesEachKindOfHarm(t *testing.T) {
	l := &ledger{perChunk: 6, textSize: 10, tags: 1}
	for _, outcome := range []error{nil, fmt.Errorf("not stored")} {
		_, _ = l.issue(func(string, []byte) error { return outcome })
	}
	retagged, late, edited := l.record(2), l.record(3), l.record(4)
	retagged.Tag += "x"
	late.Time = late.Time.Add(1)
	edited.Body["extra"] = true

	held := l.newTally()
	for _, record := range []forwardtest.Record{l.record(0), l.record(1), l.record(1), retagged, late, edited, l.record(6), l.record(99)} {
		held.note(record)
	}
	if v := held.verdict(); v.stored != 6 || v.lost != 1 || v.repeated != 1 || v.altered != 4 {
		t.Errorf("got %+v, want 6 stored, 1 lost, 1 repeated and 4 altered", v)
	}
}
