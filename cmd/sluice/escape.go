package main

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// printable quotes text that could drive a terminal.
func printable(text string) string {
	if isPrintable([]byte(text)) {
		return text
	}
	return strconv.Quote(text)
}

func isPrintable(text []byte) bool {
	for i, c := range text {
		if c < ' ' || c > '~' {
			rest := text[i:]
			return utf8.Valid(rest) && !bytes.ContainsFunc(rest, func(c rune) bool { return !unicode.IsPrint(c) })
		}
	}
	return true
}

// quoteUnprintable is printable for the text from start on, in place.
func quoteUnprintable(text []byte, start int) []byte {
	if isPrintable(text[start:]) {
		return text
	}
	return strconv.AppendQuote(text[:start], string(text[start:]))
}

// escapeUnprintable returns JSON that means the same and cannot drive a terminal. JSON itself escapes
// only the controls below the space, and not those such as U+009B or the marks that turn text around.
func escapeUnprintable(json []byte) []byte {
	escaped := make([]byte, 0, len(json))
	for _, c := range string(json) {
		if c <= '~' || unicode.IsPrint(c) {
			escaped = utf8.AppendRune(escaped, c)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
