package telemetry

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// longestValue keeps a huge field of a record from becoming a huge log line.
const longestValue = 4096

// NewLog returns a log whose lines look like Fluent Bit's own:
//
//	[2026/01/31 12:00:00.000] [ warn] [output:sluice:web] message key=value
//
// Each line is one Write, and stays one line whatever it is given.
func NewLog(w io.Writer, source string, level slog.Leveler) *slog.Logger {
	return slog.New(&lineHandler{w: w, source: oneLine(source), level: level})
}

type lineHandler struct {
	w          io.Writer
	source     string
	level      slog.Leveler
	attributes []byte
}

func (h *lineHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.level.Level()
}

func (h *lineHandler) Handle(_ context.Context, r slog.Record) error {
	line := fmt.Appendf(nil, "[%s] [%5s] [%s] %s%s", r.Time.Format("2006/01/02 15:04:05.000"),
		strings.ToLower(r.Level.String()), h.source, oneLine(r.Message), h.attributes)
	r.Attrs(func(a slog.Attr) bool {
		line = appendAttribute(line, a)
		return true
	})
	_, err := h.w.Write(append(line, '\n'))
	return err
}

func (h *lineHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	extended := *h
	extended.attributes = slices.Clone(h.attributes)
	for _, a := range attributes {
		extended.attributes = appendAttribute(extended.attributes, a)
	}
	return &extended
}

func (h *lineHandler) WithGroup(string) slog.Handler { return h }

func appendAttribute(line []byte, a slog.Attr) []byte {
	value := a.Value.Resolve()
	text := value.String()
	if raw, ok := value.Any().([]byte); ok {
		text = string(raw)
	}
	if len(text) > longestValue {
		text = text[:longestValue] + "..."
	}
	if text == "" || strings.ContainsAny(text, ` "=`) || !printable(text) {
		text = strconv.Quote(text)
	}
	return fmt.Appendf(line, " %s=%s", a.Key, text)
}

func oneLine(text string) string {
	if printable(text) {
		return text
	}
	return strconv.Quote(text)
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) })
}
