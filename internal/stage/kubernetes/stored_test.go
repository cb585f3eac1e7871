package kubernetes

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv/kubetest"
	"sluice/internal/testenv/property"
)

func TestStoredPiecesArePrivateAndErasedOnceJoined(t *testing.T) {
	r := newRig(t, withoutCluster(t))
	r.flush(cri(web, "stdout", "P", "password=hunter2"), cri(api, "stdout", "P", "still waiting"))
	info, err := os.Stat(filepath.Join(r.folder, piecesFile))
	must(t, err)
	if info.Mode().Perm() != 0o600 || !strings.Contains(r.storedPieces(), "hunter2") {
		t.Fatalf("the file has mode %v and holds %q", info.Mode(), r.storedPieces())
	}
	r.expect(r.flush(printed(web, "!")), "password=hunter2!")
	if stored := r.storedPieces(); strings.Contains(stored, "hunter2") || !strings.Contains(stored, "still waiting") {
		t.Fatalf("the file holds %q", stored)
	}
}

func TestPiecesOutliveAReloadWithoutAFolder(t *testing.T) {
	r := startRig(t, withoutCluster(t)+", multiline: [java]", "")
	r.flush(printed(web, "a.Error: x"), cri(web, "stdout", "P", "\tat a"))
	r.restart()
	defer r.Close()
	r.expect(r.flush(printed(web, ".B", "next")), "a.Error: x\n\tat a.B", "next")
}

func TestChunksThatReturnLateAreJoinedInTheirPlace(t *testing.T) {
	r := newRig(t, withoutCluster(t))
	readAt := func(second int, line []byte) []byte {
		body := recordtest.Read(line)[0].View().AppendBody(nil)
		return record.AppendEntry(nil, lineTime.Add(time.Duration(second)*time.Second), body)
	}
	r.flush(readAt(1, cri(web, "stdout", "P", "old ")))
	r.chunksReturn = true
	r.restart()
	r.expect(r.flush(readAt(9, printed(web, "new line")), readAt(9, cri(web, "stdout", "P", "last "))))
	r.expect(r.flush(readAt(2, printed(web, "line"))))
	r.elapsed.Add(int64(startGrace))
	r.expect(r.flush(readAt(12, printed(web, "line"))), "old line", "new line", "last line")
}

func TestPiecesLeaveWhenTheSettingIsRemoved(t *testing.T) {
	for _, folder := range []string{t.TempDir(), ""} {
		r := startRig(t, withoutCluster(t), folder)
		r.flush(cri(web, "stdout", "P", "left "), cri(web, "stdout", "P", "over"))
		r.Close()
		storage := Storage{Folder: folder, Previous: r.Stage, Aborted: func(uint64) bool { return false }}
		must(t, ReleaseLeft(storage, r.scope, r.emit))
		r.expect(r.take(), "left over")
		if hasPieces(folder) {
			t.Errorf("the file holds %q", r.storedPieces())
		}
	}
}

func TestPiecesThatCannotBeStoredLeaveAtOnce(t *testing.T) {
	r := newRig(t, withoutCluster(t))
	r.flush(cri(web, "stdout", "P", "a"))
	r.spool.Close()
	r.expect(r.flush(cri(web, "stdout", "P", "b"), cri(api, "stdout", "P", "c")), "ab", "c")
	if !strings.Contains(r.logged(), "cannot store the pieces") {
		t.Errorf("the log is:\n%s", r.logged())
	}
}

// However lines are cut into chunks, and wherever the process ends, each stream gives the same records.
func TestChunksAndCrashesChangeNoRecord(t *testing.T) {
	settings := withoutCluster(t) + ", multiline: [java, python, go, {start: ^START, match: {container_names: dated}}]"
	pods := []kubetest.Pod{web, {Namespace: "shop", Name: "web-1", Container: "dated"}}
	texts := []string{"plain", "", "START", "a.Error: x", "\tat a.B", "Traceback (most recent call last):", "  File x", "KeyError: 1", "panic: x", "goroutine 1 [running]:"}
	line := rapid.Custom(func(t *rapid.T) []byte {
		return cri(rapid.SampledFrom(pods).Draw(t, "pod"), rapid.SampledFrom([]string{"stdout", "stdout", "stderr"}).Draw(t, "stream"),
			rapid.SampledFrom([]string{"F", "F", "P"}).Draw(t, "flag"), rapid.SampledFrom(texts).Draw(t, "text"))
	})
	byStream := func(results []result) []string {
		origin := func(r result) string { return r.Stream + r.JSON[strings.Index(r.JSON, `"kubernetes"`):] }
		slices.SortStableFunc(results, func(a, b result) int { return strings.Compare(origin(a), origin(b)) })
		return logsOf(results)
	}
	property.Check(t, func(p *rapid.T) {
		r := startRig(p, settings, t.TempDir())
		defer func() { r.Close() }()
		chunks := rapid.SliceOfN(rapid.SliceOfN(line, 1, 6), 1, 10).Draw(p, "chunks")
		var whole record.Batch
		whole.Read(slices.Concat(slices.Concat(chunks...)...), recordtest.Time)
		r.Trial(&whole, "kube")
		for _, chunk := range chunks {
			end := rapid.SampledFrom([]fate{completed, completed, queuedButNotErased, cutOff}).Draw(p, "fate")
			r.flushAs("kube", end, chunk...)
			if end != completed {
				r.restart()
			}
			if end == cutOff {
				r.flushAs("kube", completed, chunk...)
			}
		}
		r.ReleaseAll(r.emit)
		got, want := byStream(r.take()), byStream(resultsOf(&whole, "kube"))
		if !slices.Equal(got, want) || r.storedPieces() != "" || r.waitingBytes != 0 {
			p.Fatalf("got %q, want %q; the file holds %q", got, want, r.storedPieces())
		}
	})
}

func FuzzStoredPieces(f *testing.F) {
	f.Add(appendPieces(nil, containerKey{"kube", pathOf(web)}, []piece{{time: lineTime, text: []byte("a"), extra: record.Value("\x81\xa1a\x01")}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		key, pieces, err := readPieces(data)
		if err != nil {
			return
		}
		againKey, again, err := readPieces(appendPieces(nil, key, pieces))
		if err != nil || againKey != key || len(again) != len(pieces) {
			t.Fatalf("%d pieces came back as %d: %v", len(pieces), len(again), err)
		}
	})
}
