package file_test

import (
	"bytes"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/internal/config"
	"sluice/internal/output"
	"sluice/internal/output/file"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
)

func write(t *testing.T, dir, path string, records ...*record.Record) ([]output.Result, error) {
	t.Helper()
	var report config.Report
	var settings file.Settings
	at := report.YAML(config.Origin{Dir: dir}, "path: "+path)
	at.Decode(&settings)
	out := settings.Build(at, "f", telemetry.Discard())
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	var events []output.Event
	for _, r := range records {
		events = append(events, output.Event{Record: r.View(), Tag: record.Tag{Text: "t"}})
	}
	results := make([]output.Result, len(events))
	return results, out.Write(t.Context(), events, results)
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

const line = `{"tag":"t","time":"2026-01-01T00:00:00Z","record":{"n":1}}` + "\n"

// holdLock plays a writer in the middle of its work, until the file that it returns is closed.
func holdLock(t *testing.T, path string) *os.File {
	t.Helper()
	held, err := os.Create(path)
	if err != nil || syscall.Flock(int(held.Fd()), syscall.LOCK_EX) != nil {
		t.Fatal("cannot lock the file:", err)
	}
	return held
}

// headStart lets a goroutine reach the lock. A test passes without it, but proves less.
const headStart = 50 * time.Millisecond

func TestAFileMovedAwayGetsNoWriteThatHadNotBegun(t *testing.T) {
	dir := t.TempDir()
	held := holdLock(t, dir+"/spill")
	time.AfterFunc(headStart, func() {
		defer held.Close()
		if err := os.Rename(dir+"/spill", dir+"/replaying"); err != nil {
			t.Error(err)
		}
	})
	if _, err := write(t, dir, "spill", recordtest.Records(t, `{"n":1}`)...); err != nil {
		t.Fatal(err)
	}
	wantFile(t, dir+"/replaying", "")
	wantFile(t, dir+"/spill", line)
}

func TestAReaderGetsAllOfAWriteThatHadBegun(t *testing.T) {
	path := t.TempDir() + "/replaying"
	held := holdLock(t, path)
	_, _ = held.WriteString(line[:9])
	time.AfterFunc(headStart, func() {
		defer held.Close()
		_, _ = held.WriteString(line[9:])
	})
	opened, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	if got, err := io.ReadAll(file.WrittenSoFar(opened)); err != nil || string(got) != line {
		t.Errorf("read %q (%v)", got, err)
	}
}

func TestAPipeTakesLinesOnlyWhileItIsRead(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mkfifo(dir+"/pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	const count = 5000 // more than the pipe holds
	records := slices.Repeat(recordtest.Records(t, `{"n":1}`), count)
	if results, err := write(t, dir, "pipe", records[0]); err == nil || results[0] != output.Pending {
		t.Fatal("without a reader:", results, err)
	}
	reader, err := os.OpenFile(dir+"/pipe", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	got := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(reader, int64(count*len(line))))
		got <- string(text)
	}()
	if _, err := write(t, dir, "pipe", records...); err != nil || <-got != strings.Repeat(line, count) {
		t.Error("with a reader, the lines differ:", err)
	}
}

func TestRecordsGoToTheFileOfTheirTime(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "100%")
	records := recordtest.Records(t, `{"n":1}`, `{"n":2}`, `{"n":1}`)
	records[1].Time = records[1].Time.Add(-time.Nanosecond)
	if results, err := write(t, dir, "logs/%Y.jsonl", records...); err != nil || results[1] != output.Delivered {
		t.Fatal(results, err)
	}
	wantFile(t, dir+"/logs/2026.jsonl", line+line)
	wantFile(t, dir+"/logs/2025.jsonl", `{"tag":"t","time":"2025-12-31T23:59:59.999999999Z","record":{"n":2}}`+"\n")
	if info, _ := os.Stat(dir + "/logs/2026.jsonl"); info.Mode() != 0o600 {
		t.Errorf("mode is %v", info.Mode())
	}
}

func TestALineThatACrashCutSpoilsNoOther(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/f", []byte(`{"tag`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := write(t, dir, "f", recordtest.Records(t, `{"n":1}`)...); err != nil {
		t.Fatal(err)
	}
	wantFile(t, dir+"/f", "{\"tag\n"+line)
}

func TestAFullDiskLeavesNoHalfLine(t *testing.T) {
	dir := t.TempDir()
	if _, err := write(t, dir, "f", recordtest.Records(t, `{"n":1}`)...); err != nil {
		t.Fatal(err)
	}
	var before syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before)
	signal.Ignore(syscall.SIGXFSZ)
	_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: before.Max})
	results, err := write(t, dir, "f", recordtest.Records(t, `{"n":2}`, `{"n":"`+strings.Repeat("x", 2<<20)+`"}`)...)
	_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)
	if err == nil || results[0] != output.Pending {
		t.Errorf("got %v, %v", results, err)
	}
	wantFile(t, dir+"/f", line)
}

// These lines are the stored format. They may be added to, never changed.
func TestStoredLinesReadBackExactly(t *testing.T) {
	check := func(text string, tag record.Tag, body string) {
		t.Helper()
		got, err := new(file.Decoder).Decode([]byte(text))
		if err != nil || got.Tag != tag || !got.Time.Equal(recordtest.Time) || string(got.Body) != body {
			t.Fatalf("%s reads as %+v, %v", text, got, err)
		}
		event := output.Event{Record: recordtest.Read(record.AppendEntry(nil, got.Time, got.Body))[0].View(), Tag: tag, Diverted: true}
		if written := new(file.Encoder).Append(nil, event); string(written) != text {
			t.Errorf("written as %s", written)
		}
	}
	check(line, record.Tag{Text: "t"}, "\x81\xa1n\x01")
	check(`{"tag":"secondary.t","time":"2026-01-01T00:00:00Z","record":{"s":"a`+"\uFFFD"+`"},"reemitted":true,"msgpack":"gaFzomH/"}`+"\n",
		record.Tag{Text: "secondary.t", Reemitted: true}, "\x81\xa1s\xa2a\xff")
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(line))
	f.Add([]byte(`{"tag":"t","time":1.5,"record":{},"reemitted":true,"msgpack":"gaFzomH/"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		first, err := new(file.Decoder).Decode(text)
		if err != nil {
			return
		}
		r := recordtest.Read(record.AppendEntry(nil, first.Time, first.Body))[0]
		written := new(file.Encoder).Append(nil, output.Event{Record: r.View(), Tag: first.Tag, Diverted: true})
		if second, err := new(file.Decoder).Decode(written); err != nil || !bytes.Equal(second.Body.AppendJSON(nil), []byte(recordtest.JSON(r))) {
			t.Fatalf("%s does not read back: %v", written, err)
		}
	})
}
