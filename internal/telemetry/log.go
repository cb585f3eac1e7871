package telemetry

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// longestValue keeps a huge field of a record from becoming a huge log line.
const longestValue = 2048

// Line is one message, free of line breaks whatever was logged.
type Line struct {
	Time  time.Time
	Level slog.Level
	Text  string // [output:sluice:web] message key=value
}

// String gives the line the time and level prefix of Fluent Bit's own.
func (l Line) String() string {
	return fmt.Sprintf("[%s] [%5s] %s", l.Time.Format("2006/01/02 15:04:05.000"), strings.ToLower(l.Level.String()), l.Text)
}

// NewLog returns a log that writes each line to w in one Write.
func NewLog(w io.Writer, source string, level slog.Leveler) *slog.Logger {
	return NewLogTo(func(line Line) { fmt.Fprintln(w, line) }, source, level)
}

// NewLogTo returns a log that gives its lines to sink, from any goroutine.
func NewLogTo(sink func(Line), source string, level slog.Leveler) *slog.Logger {
	return slog.New(&lineHandler{sink: sink, source: oneLine(source), level: level})
}

type lineHandler struct {
	sink       func(Line)
	source     string
	level      slog.Leveler
	attributes []byte
}

func (h *lineHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.level.Level()
}

func (h *lineHandler) Handle(_ context.Context, r slog.Record) error {
	text := fmt.Appendf(nil, "[%s] %s%s", h.source, oneLine(r.Message), h.attributes)
	r.Attrs(func(a slog.Attr) bool {
		text = appendAttribute(text, a)
		return true
	})
	h.sink(Line{r.Time, r.Level, string(text)})
	return nil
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
