package kubernetes

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
	"sluice/internal/stage/kubernetes/cluster"
	"sluice/internal/stage/kubernetes/spool"
	"sluice/internal/telemetry"
)

// Storage says where the stage's state is.
type Storage struct {
	// Folder is made if need be. If it is empty, the state is in memory.
	Folder string
	// Sync makes waiting pieces survive a power cut.
	Sync bool
	// Aborted reports whether an earlier run ended before it had queued the chunk with that number.
	Aborted func(number uint64) bool
	// ChunksReturn says that Fluent Bit has chunks of an earlier run. It brings them after the first new ones.
	ChunksReturn bool
	// Previous is the closed stage from before a reload, whose state is taken over if there is no folder. It may be nil.
	Previous *Stage
}

// The files in Storage.Folder.
const (
	podsFile   = "pods.json"
	piecesFile = "pieces"
)

// Open restores the state of an earlier run. It comes before Start, and a second call starts afresh.
func (s *Stage) Open(storage Storage) error {
	s.closeSpool()
	clear(s.containers)
	clear(s.waiting)
	s.cache, s.waitingBytes, s.folder = cluster.NewCache(), 0, storage.Folder
	if storage.ChunksReturn {
		s.unorderedUntil = s.scope.Now().Add(startGrace)
	}
	var found spool.Found
	if storage.Folder != "" {
		var err error
		found, err = s.openFolder(storage)
		if err != nil {
			return err
		}
	} else if storage.Previous != nil {
		s.cache.Restore(storage.Previous.cache.Snapshot())
		found.Entries = storage.Previous.waitingEntries()
	}
	for _, entry := range found.Entries {
		err := s.restore(entry, s.scope.Now())
		if err != nil {
			found.Damaged++
		}
	}
	if found.Damaged > 0 {
		s.scope.Log.Error("stored pieces of lines are damaged, and are left out", "folder", storage.Folder, "entries", found.Damaged)
	}
	s.metrics.WaitingBytes.Set(float64(s.waitingBytes))
	return nil
}

// ReleaseLeft emits the pieces that an earlier run left, for an instance that no longer has the stage.
func ReleaseLeft(storage Storage, scope telemetry.Scope, emit Emit) error {
	if storage.Previous == nil && !hasPieces(storage.Folder) {
		return nil
	}
	unused := telemetry.NewKubernetesMetrics(telemetry.Discard().Metrics, "")
	s := New(&Settings{NamespaceLabels: true}, scope, unused)
	defer s.Close()
	if err := s.Open(storage); err != nil {
		return err
	}
	s.ReleaseAll(func(tag string, fill func(*record.Batch, uint64)) {
		var chunk uint64
		emit(tag, func(batch *record.Batch, number uint64) {
			chunk = number
			fill(batch, number)
		})
		s.Queued(chunk)
	})
	return nil
}

func hasPieces(folder string) bool {
	info, err := os.Stat(filepath.Join(folder, piecesFile))
	return folder != "" && err == nil && info.Size() > 0
}

func (s *Stage) openFolder(storage Storage) (found spool.Found, err error) {
	if err := os.MkdirAll(storage.Folder, 0o700); err != nil {
		return found, err
	}
	pods, err := cluster.ReadSnapshot(filepath.Join(storage.Folder, podsFile))
	if err != nil {
		s.scope.Log.Warn("cannot read the saved labels; they will come from the API server", "error", err)
	}
	s.cache.Restore(pods)
	s.spool, found, err = spool.Open(filepath.Join(storage.Folder, piecesFile), storage.Sync, storage.Aborted)
	return found, err
}

func (s *Stage) closeSpool() {
	if s.spool != nil {
		s.spool.Close()
		s.spool = nil
	}
}

func (s *Stage) waitingEntries() (entries []spool.Entry) {
	for st := range s.waiting {
		entries = append(entries, spool.Entry{Data: appendPieces(nil, st.container.containerKey, st.pieces)})
	}
	return entries
}

// appendPieces encodes a run of one stream's pieces as a sequence of msgpack values: the tag and the
// file, and then for each piece its time, span, stream, whether it is partial, text, extra fields and metadata.
func appendPieces(dst []byte, key containerKey, pieces []piece) []byte {
	dst = msgp.AppendString(msgp.AppendString(dst, key.tag), key.file)
	for i := range pieces {
		p := &pieces[i]
		dst = record.AppendDate(dst, p.time)
		dst = msgp.AppendInt64(msgp.AppendInt64(dst, p.span.start), p.span.end)
		dst = msgp.AppendString(dst, p.stream.String())
		dst = msgp.AppendBool(dst, p.partial)
		dst = msgp.AppendStringFromBytes(dst, p.text)
		for _, optional := range []record.Value{p.extra, p.metadata} {
			if optional == nil {
				dst = msgp.AppendNil(dst)
			}
			dst = append(dst, optional...)
		}
	}
	return dst
}

var errBadPieces = errors.New("stored pieces cannot be read")

// readPieces decodes what appendPieces wrote. The pieces point into data.
func readPieces(data []byte) (key containerKey, pieces []piece, err error) {
	next := func() (value record.Value) {
		value, data = record.Cut(data)
		return value
	}
	optionalMap := func() record.Value {
		if value := next(); value.Kind() == record.Map {
			return value
		}
		return nil
	}
	key = containerKey{tag: string(next().AsText()), file: string(next().AsText())}
	for len(data) > 0 {
		var p piece
		var valid [6]bool
		p.time, valid[0] = next().Date()
		p.span.start, valid[1] = next().Int()
		p.span.end, valid[2] = next().Int()
		p.stream, valid[3] = parseStream(next().AsText())
		p.partial, valid[4] = next().Bool()
		p.text, valid[5] = next().Text()
		p.extra, p.metadata = optionalMap(), optionalMap()
		if slices.Contains(valid[:], false) {
			return key, nil, errBadPieces
		}
		pieces = append(pieces, p)
	}
	return key, pieces, nil
}

// restore puts stored pieces back to wait. They are joined again when their pod has been looked up.
func (s *Stage) restore(entry spool.Entry, now time.Time) error {
	key, pieces, err := readPieces(entry.Data)
	if err != nil {
		return err
	}
	c := s.containers[key]
	if c == nil {
		c = newContainer(key, now.Add(podWait))
	}
	if c == nil || len(pieces) == 0 {
		return errBadPieces
	}
	s.containers[key] = c
	st := &c.streams[pieces[0].stream]
	for i := range pieces {
		st.keep(&pieces[i])
	}
	st.saved, st.lastHeard = len(st.pieces), now
	st.entries = append(st.entries, entry.ID)
	s.account(st)
	s.restored = true
	return nil
}
