package kubernetes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"
	"pgregory.net/rapid"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv/kubetest"
	"sluice/internal/testenv/property"
)

// tailedFile makes the entries that tail gives with Path_Key and Offset_Key.
type tailedFile struct {
	path string
	size int64
}

func (f *tailedFile) line(stream, flag, text string) []byte {
	line := kubetest.CRILine(lineTime, stream, flag, text)
	body := msgp.AppendMapHeader(nil, 3)
	body = msgp.AppendString(msgp.AppendString(body, "file"), f.path)
	body = msgp.AppendUint64(msgp.AppendString(body, "offset"), uint64(f.size))
	body = msgp.AppendString(msgp.AppendString(body, "log"), strings.TrimSuffix(line, "\r"))
	f.size += int64(len(line) + 1)
	return record.AppendEntry(nil, recordtest.Time, body)
}

func TestChunksInAnyOrderSpliceNoLine(t *testing.T) {
	settings := withoutCluster(t) + ", offset_key: offset"
	property.Check(t, func(p *rapid.T) {
		r := startRig(p, settings, t.TempDir())
		defer func() { r.Close() }()
		file, written := tailedFile{path: pathOf(web)}, map[string]string{}
		var chunks [][]byte
		var texts []string
		for range rapid.IntRange(1, 8).Draw(p, "chunks") {
			var chunk []byte
			for range rapid.IntRange(1, 3).Draw(p, "lines") {
				stream := rapid.SampledFrom([]string{"stdout", "stderr"}).Draw(p, "stream")
				flag := rapid.SampledFrom([]string{"P", "P", "F"}).Draw(p, "flag")
				text := fmt.Sprintf("<%d>", len(texts))
				texts = append(texts, text)
				chunk = append(chunk, file.line(stream, flag, text)...)
				written[stream] += text + map[string]string{"F": "\n"}[flag]
			}
			chunks = append(chunks, chunk)
		}
		repeated := chunks[:rapid.IntRange(0, 1).Draw(p, "repeated")]
		for _, chunk := range rapid.Permutation(slices.Concat(chunks, repeated)).Draw(p, "order") {
			r.flushAs("kube", completed, chunk)
			if rapid.IntRange(0, 4).Draw(p, "restart") == 0 {
				r.chunksReturn = rapid.Bool().Draw(p, "chunks return")
				r.restart()
			}
		}
		r.ReleaseAll(r.emit)
		results := r.take()
		for _, got := range results {
			if !strings.Contains(written[got.Stream], got.Log) || strings.Contains(got.JSON, "offset") {
				p.Fatalf("got %s from %q", got.JSON, written)
			}
		}
		for _, text := range texts {
			if !strings.Contains(strings.Join(logsOf(results), ""), text) {
				p.Fatalf("%s is missing from %q", text, logsOf(results))
			}
		}
	})
}

func TestNeighboursAreJoinedAcrossTheOtherStreamAndARestart(t *testing.T) {
	r := newRig(t, withoutCluster(t)+", offset_key: offset, multiline: [java]")
	file := tailedFile{path: pathOf(web), size: 1000}
	r.expect(r.flush(file.line("stdout", "F", "a.Error: x\r"), file.line("stdout", "P", "\tat "), file.line("stderr", "F", "one")), "one")
	r.restart()
	r.expect(r.flush(file.line("stdout", "P", "a.")))
	r.expect(r.flush(file.line("stderr", "F", "two")), "two")
	r.expect(r.flush(file.line("stdout", "F", "B"), file.line("stdout", "F", "next")), "a.Error: x\n\tat a.B", "next")
}

func TestANewFileContinuesOnlyTheEndOfTheRotatedOne(t *testing.T) {
	for unread, want := range map[int64][]string{0: {"old new"}, 50: {"old ", "new"}} {
		r, dir := newRig(t, withoutCluster(t)+", offset_key: offset"), t.TempDir()
		file := tailedFile{path: filepath.Join(dir, "containers", web.FileName())}
		must(t, os.Mkdir(filepath.Dir(file.path), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, "0.log"), nil, 0o600))
		must(t, os.Symlink(filepath.Join(dir, "0.log"), file.path))
		r.flush(file.line("stdout", "P", "old "))
		must(t, os.WriteFile(filepath.Join(dir, "0.log.20260304-050607"), make([]byte, file.size+unread), 0o600))
		file.size = 0
		r.expect(r.flush(file.line("stdout", "F", "new")), want...)
	}
}

func TestWithoutOffsetsALatePieceEndsNoLaterLine(t *testing.T) {
	r := newRig(t, withoutCluster(t))
	r.flush(cri(web, "stdout", "P", "later"))
	body := recordtest.Read(printed(web, "earlier"))[0].View().AppendBody(nil)
	r.expect(r.flush(record.AppendEntry(nil, recordtest.Time.Add(-time.Second), body)), "later", "earlier")
}
