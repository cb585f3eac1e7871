package state

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
)

// Fingerprint recognises a chunk that Fluent Bit brings back, since a retry carries no identifier.
type Fingerprint [16]byte

// FingerprintOf returns the fingerprint of a chunk.
func FingerprintOf(tag string, chunk []byte) Fingerprint {
	return xxh3.Hash128Seed(chunk, xxh3.HashString(tag)).Bytes()
}

// Progress is how far a chunk has come.
type Progress uint8

// The stages of a chunk. They are stored.
const (
	// Begun: some queues may have its records. If the process ends here, they are discarded.
	Begun Progress = iota + 1
	// Queued: every queue has its records, and Fluent Bit is being told so.
	Queued
	// Unanswered: every queue has its records, but Fluent Bit was told to retry.
	Unanswered
	// stopped marks a clean stop, in a slot of its own.
	stopped
)

const (
	// journalSlots is the number of chunks that Fluent Bit can have in progress.
	journalSlots = 16384
	// A slot is a chunk's number (8 bytes), fingerprint (16), progress (1, then 3 unused) and a CRC-32 of these (4).
	slotSize = 32
	// recognitionTime is how long after a start a chunk may still come back.
	recognitionTime = time.Hour
)

// Journal numbers the chunks of one instance, and notes the progress of the latest in a file of fixed
// size. That makes a chunk's appends to several queues one step, and lets the next run know a chunk
// that was queued just before a crash. It is safe for concurrent use.
type Journal struct {
	file           *os.File // nil if nothing is stored
	sync           bool
	syncBeginnings bool
	aborted        map[uint64]bool

	mu       sync.Mutex
	last     uint64
	expected map[Fingerprint]int
	opened   time.Time
}

// Returning says whether Fluent Bit can bring back chunks of the run before.
type Returning uint8

// What is known of Fluent Bit's storage at the start.
const (
	MayReturn  Returning = iota // nothing
	SomeStored                  // it holds chunks
	NoneStored                  // it holds none
)

// NewJournal returns a journal that only numbers chunks.
func NewJournal() *Journal {
	j := new(Journal)
	j.skipToNow()
	return j
}

// OpenJournal reads and opens the journal at path. With sync, what it notes survives a power cut.
func OpenJournal(path string, sync bool, returning Returning) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	slots := make([]byte, journalSlots*slotSize)
	length, err := file.ReadAt(slots, 0)
	if errors.Is(err, io.EOF) {
		// The space is taken now, so that a full disk cannot fail a note. Without it, notes may still succeed.
		_, _ = file.WriteAt(slots[length:], int64(length))
	} else if err != nil {
		file.Close()
		return nil, err
	}
	j := &Journal{file: file, sync: sync, aborted: map[uint64]bool{}, expected: map[Fingerprint]int{}, opened: time.Now()}
	j.read(slots, returning)
	j.skipToNow()
	return j, nil
}

func (j *Journal) read(slots []byte, returning Returning) {
	var queued []Fingerprint
	var cleanStop bool
	for ; len(slots) > 0; slots = slots[slotSize:] {
		if binary.LittleEndian.Uint32(slots[28:]) != crc32.ChecksumIEEE(slots[:28]) {
			continue
		}
		number, fingerprint, progress := binary.LittleEndian.Uint64(slots), Fingerprint(slots[8:24]), Progress(slots[24])
		switch progress {
		case Begun:
			j.aborted[number] = true
		case Queued:
			queued = append(queued, fingerprint)
		case Unanswered:
			j.expected[fingerprint]++
		}
		if number > j.last {
			j.last, cleanStop = number, progress == stopped
		}
	}
	// An answered chunk comes back only after a crash, or if another of Fluent Bit's outputs still
	// needs it. Where neither can be, an equal chunk is a new one.
	if returning == SomeStored || returning == MayReturn && !cleanStop {
		for _, fingerprint := range queued {
			j.expected[fingerprint]++
		}
	}
	if returning == NoneStored {
		clear(j.expected)
	}
}

// skipToNow keeps numbers rising even if the journal was lost, without moving on in the ring.
func (j *Journal) skipToNow() {
	if now := uint64(time.Now().UnixNano()); now > j.last {
		j.last += (now - j.last) / journalSlots * journalSlots
	}
}

// Stored reports whether the journal has a file, and so needs fingerprints.
func (j *Journal) Stored() bool { return j.file != nil }

// SyncBeginnings makes Aborted exact after a power cut too, for a stage that stores changes under a
// chunk's number. It comes before the first Note.
func (j *Journal) SyncBeginnings() { j.syncBeginnings = true }

// Aborted reports whether an earlier run ended while the chunk with that number was being queued.
func (j *Journal) Aborted(number uint64) bool { return j.aborted[number] }

// Claim reports whether an earlier run queued this chunk. Each of them is claimed once.
func (j *Journal) Claim(fingerprint Fingerprint) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.expected != nil && time.Since(j.opened) > recognitionTime {
		j.expected = nil
	}
	if j.expected[fingerprint] == 0 {
		return false
	}
	j.expected[fingerprint]--
	return true
}

// Next returns a number higher than any before.
func (j *Journal) Next() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.last++
	return j.last
}

// Note stores a chunk's progress.
func (j *Journal) Note(number uint64, fingerprint Fingerprint, progress Progress) error {
	if j.file == nil {
		return nil
	}
	var slot [slotSize]byte
	binary.LittleEndian.PutUint64(slot[:], number)
	copy(slot[8:], fingerprint[:])
	slot[24] = byte(progress)
	binary.LittleEndian.PutUint32(slot[28:], crc32.ChecksumIEEE(slot[:28]))
	if _, err := j.file.WriteAt(slot[:], int64(number%journalSlots*slotSize)); err != nil {
		return err
	}
	// If a power cut takes only the note of the beginning, the chunk is repeated and not lost.
	if j.sync && (progress != Begun || j.syncBeginnings) {
		return j.file.Sync()
	}
	return nil
}

// Close notes a clean stop.
func (j *Journal) Close() {
	if j.file != nil {
		_ = j.Note(j.Next(), Fingerprint{}, stopped) // the next run then takes the stop for a crash, which is safe
		j.file.Close()
	}
}
