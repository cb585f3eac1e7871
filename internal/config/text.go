package config

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize bounds every configuration file.
const MaxFileSize = 4 << 20

// TextReader reads r as text: a byte order mark is honoured and removed, other bytes pass as they are.
func TextReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ReadText reads a text file of up to MaxFileSize. Its lines end in LF, be it saved with LF, CRLF or CR.
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(TextReader(file), MaxFileSize+1))
	if len(text) > MaxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxFileSize>>20)
	}
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))), err
}
