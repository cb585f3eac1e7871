package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestALongInputArrivesWholeAndInOrder(t *testing.T) {
	const count = 5000
	// In UTF-16, one byte of 上 is that of a line end.
	line := func(number int) string { return fmt.Sprint(number, strings.Repeat("上", number%300)) }
	var text strings.Builder
	for number := 1; number <= count; number++ {
		text.WriteString(line(number) + "\n")
	}
	for _, saveAs := range []encoding.Encoding{unicode.UTF8, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		saved, err := saveAs.NewEncoder().String(text.String())
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(t.TempDir(), "input")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		in, seen := input{format: formatText}, 0
		err = in.each(t.Context(), []string{path}, io.Discard, func(e entry) error {
			seen++
			if e.at.line != seen || !bytes.HasSuffix(e.data, []byte(line(seen))) {
				return fmt.Errorf("entry %d is %q, from line %d", seen, e.data, e.at.line)
			}
			return nil
		}, func() error { return nil })
		if err != nil || seen != count {
			t.Errorf("%v: %d entries, %v", saveAs, seen, err)
		}
	}
}
