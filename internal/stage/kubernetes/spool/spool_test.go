package spool

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, path string, aborted ...uint64) (s *Spool, texts []string, damaged int) {
	t.Helper()
	s, found, err := Open(path, false, func(chunk uint64) bool { return slices.Contains(aborted, chunk) })
	must(t, err)
	t.Cleanup(s.Close)
	for _, entry := range found.Entries {
		texts = append(texts, string(entry.Data))
	}
	return s, texts, found.Damaged
}

func TestAnAbortedChunkIsUndoneForGood(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pieces")
	s, _, _ := open(t, path)
	first, second := s.Add(1, []byte("first")), s.Add(1, []byte("second"))
	s.Remove(2, first)
	s.Remove(3, second)
	s.Add(3, []byte("third"))
	must(t, s.Write())
	for _, aborted := range [][]uint64{{3}, nil} {
		_, texts, _ := open(t, path, aborted...)
		content, _ := os.ReadFile(path)
		if !slices.Equal(texts, []string{"second"}) || bytes.Contains(content, []byte("first")) || bytes.Contains(content, []byte("third")) {
			t.Errorf("found %q in %q", texts, content)
		}
	}
}

func TestTheFileStaysSmallAndKeepsPendingRemovals(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pieces")
	s, _, _ := open(t, path)
	s.Add(1, []byte("kept"))
	s.Remove(2, s.Add(1, []byte("pending")))
	for chunk := uint64(3); chunk < 100; chunk++ {
		s.Remove(chunk, s.Add(chunk, make([]byte, 100<<10)))
		must(t, s.Write())
		must(t, s.Erase(chunk))
	}
	info, err := os.Stat(path)
	must(t, err)
	_, texts, _ := open(t, path)
	if info.Size() > 2*slack || info.Mode().Perm() != 0o600 || !slices.Equal(texts, []string{"kept"}) {
		t.Errorf("found %.20q in %d bytes of mode %v", texts, info.Size(), info.Mode())
	}
}

// version1 holds the entries "one" and "two" of chunk 7.
const version1 = "sluice pieces 1\n" +
	"\x1c\x00\x00\x00\xa3\xab\x2f\x64\x01\x07\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00one" +
	"\x1c\x00\x00\x00\x35\xc1\x6b\x96\x01\x07\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00two"

func TestATornOrDamagedFileKeepsTheRest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pieces")
	for length := range len(version1) + 1 {
		must(t, os.WriteFile(path, []byte(version1[:length]), 0o600))
		s, _, _ := open(t, path)
		s.Add(8, []byte("new"))
		must(t, s.Write())
		whole := max(length-len(fileHeader), 0) / (dataAt + 3)
		_, texts, damaged := open(t, path)
		if want := append([]string{"one", "two"}[:whole], "new"); !slices.Equal(texts, want) || damaged != 0 {
			t.Errorf("cut at %d: found %q, and %d damaged", length, texts, damaged)
		}
	}
	must(t, os.WriteFile(path, []byte(strings.Replace(version1, "one", "ONE", 1)), 0o600))
	if _, texts, damaged := open(t, path); !slices.Equal(texts, []string{"two"}) || damaged != 1 {
		t.Errorf("found %q, and %d damaged", texts, damaged)
	}
	must(t, os.WriteFile(path, []byte("sluice pieces 2\n"), 0o600))
	if _, _, err := Open(path, false, nil); !strings.Contains(fmt.Sprint(err), "newer release") {
		t.Errorf("got %v", err)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte(version1))
	f.Fuzz(func(t *testing.T, content []byte) {
		frames, end, _ := readFrames(content)
		for _, frame := range frames {
			if frame.offset+frame.size > end || end > int64(len(content)) {
				t.Fatalf("%v lies beyond %d", frame.extent, end)
			}
		}
	})
}
