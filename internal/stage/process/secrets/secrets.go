// Package secrets finds credentials and personal data in text.
//
// One pass over the text looks for the few byte sequences that every secret has in it or before it:
// see trigger.go. Only there does the code of a kind look more closely. No closer look goes over the
// same stretch of text again and again, so the time taken grows in step with the text.
package secrets

import (
	"cmp"
	"slices"

	"sluice/internal/match/regex"
)

// Kind is a kind of secret.
type Kind uint8

// The kinds. Pattern stands for the user's own patterns.
const (
	SecretKeys Kind = iota
	URLCredentials
	Tokens
	Email
	Card
	IP
	Pattern
	KindCount
)

var kindNames = [KindCount]string{"secret_keys", "url_credentials", "tokens", "email", "card", "ip", "patterns"}

// String returns the name that settings and metrics use.
func (k Kind) String() string { return kindNames[k] }

// Rules say what counts as a secret. They do not change once they are in use, so goroutines share them.
type Rules struct {
	// Kinds are those to look for. SecretKeys stands for the built-in keys only.
	Kinds [KindCount]bool
	// Patterns are the user's own. Of one with groups called secret, only those are secrets.
	Patterns []*regex.Regex

	ownKeys []ownKey
}

// Span is where a secret lies in a text.
type Span struct {
	Start, End int
	Kind       Kind
	// Quote is not empty if the secret is a JSON value other than a string. Text that replaces it must
	// stand between two of these, which are escaped as deeply as that JSON is.
	Quote string
}

// Finder finds secrets for one goroutine, and reuses its memory.
type Finder struct {
	rules   *Rules
	matcher regex.Matcher

	text   []byte
	spans  []Span
	quotes quoteTracker
	// Each kind of search notes how far it has read, and does not start again before that.
	valueEnd, elementEnd, authorityEnd, tokenEnd int
	hostAt                                       int // the @ before the latest URL's host

	// openKey counts down the texts that may still be lines of a private key whose first line came alone.
	openKey int

	hasEscapes bool // see escapes.go
	unescaped  []byte
	shifts     []shift
}

// NewFinder returns a finder that follows rules.
func NewFinder(rules *Rules) *Finder { return &Finder{rules: rules} }

// Refill renews the budget of the user's patterns. Call it once for each chunk.
func (f *Finder) Refill() { f.matcher.Refill() }

// Find returns the secrets of text, in order and without overlaps. They are valid until the next call.
// It fails if a pattern takes too long; nothing is then known about the text.
func (f *Finder) Find(text []byte) ([]Span, error) {
	f.spans = f.spans[:0]
	if f.openKey > 0 {
		f.findKeyLine(text)
	}
	f.scan(text)
	if f.hasEscapes {
		f.scanUnescaped()
	}
	if f.rules.Kinds[IP] {
		f.findAddresses()
	}
	err := f.findPatterns()
	if len(f.spans) > 0 {
		f.mergeOverlaps()
		f.quoteNumbers()
	}
	f.text = nil // it may be the host's memory
	return f.spans, err
}

func (f *Finder) add(start, end int, kind Kind) {
	if start < end {
		f.spans = append(f.spans, Span{Start: start, End: end, Kind: kind})
	}
}

func (f *Finder) findPatterns() error {
	for _, pattern := range f.rules.Patterns {
		err := f.matcher.FindAll(pattern, f.text, func(match regex.Match) { f.addMatch(pattern, match) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Finder) addMatch(pattern *regex.Regex, match regex.Match) {
	tookPart := false
	for number, name := range pattern.Names() {
		if name == "secret" && match[2*number] >= 0 {
			tookPart = true
			f.add(match[2*number], match[2*number+1], Pattern)
		}
	}
	if !tookPart {
		f.add(match[0], match[1], Pattern)
	}
}

// mergeOverlaps sorts the spans, and joins those that overlap into one of the first one's kind.
func (f *Finder) mergeOverlaps() {
	slices.SortStableFunc(f.spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	merged := f.spans[:1]
	for _, span := range f.spans[1:] {
		last := &merged[len(merged)-1]
		if span.Start < last.End {
			last.End = max(last.End, span.End)
		} else {
			merged = append(merged, span)
		}
	}
	f.spans = merged
}

// quoteNumbers widens each secret that lies in a JSON number to the whole number, and has it quoted.
func (f *Finder) quoteNumbers() {
	f.quotes = quoteTracker{}
	kept, done := f.spans[:0], 0
	for _, span := range f.spans {
		if span.End <= done {
			continue // it lies in the number that the span before it was widened to
		}
		span.Start = max(span.Start, done)
		if span.Quote == "" && isAll(f.text[span.Start:span.End], numberByte) {
			span = f.asJSONNumber(span, done)
		}
		kept, done = append(kept, span), span.End
	}
	f.spans = kept
}

// asJSONNumber returns the span as it is unless it lies in a JSON number, which starts at from or later.
func (f *Finder) asJSONNumber(span Span, from int) Span {
	f.quotes.advance(f.text, span.Start)
	quote := f.quotes.jsonQuote()
	if quote == "" {
		return span
	}
	span.Start = from + skipBack(f.text[from:], span.Start-from, numberByte)
	span.End = skip(f.text, span.End, numberByte)
	span.Quote = quote
	return span
}
