package process

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"math"
	"strconv"
	"unsafe"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/stage/process/secrets"
)

// hashBytes is how much of the HMAC is written. Two values in 2^64 would share it.
const hashBytes = 16

// reach says which of the values at some level of a record are searched.
type reach struct {
	all          bool // all but those in except; otherwise only those in only
	secret       bool // they lie under a secret's key, and are masked without a search
	inList       bool // they are the items of a list
	only, except fieldSet
}

// masker replaces the secrets in one field's value at a time, and reuses its memory.
type masker struct {
	rules  *secrets.Rules
	finder *secrets.Finder
	with   string
	hash   hash.Hash // nil if secrets become with
	counts [secrets.KindCount]int
	// onSecret, if set, is shown each text before it is replaced.
	onSecret func(secret []byte)

	walker setWalker
	// A map or list counts its values and not their bytes, so one of them can be replaced by splicing.
	// spliced is the field's new value as far as copied, which is an offset into the old one.
	original  record.Value
	key       []byte // the innermost one above the value being visited
	spliced   []byte
	copied    int
	err       error
	text, sum []byte
}

func newMasker(rules *secrets.Rules, with string, hashKey config.Secret) *masker {
	m := &masker{rules: rules, finder: secrets.NewFinder(rules), with: with}
	if hashKey != "" {
		m.hash = hmac.New(sha256.New, []byte(hashKey))
	}
	return m
}

// maskField returns the value with its secrets replaced, or nil if it has none. With an error, the
// result is still to be used: each text that could not be searched is masked whole in it.
func (m *masker) maskField(batch *record.Batch, key []byte, value record.Value, in reach) (record.Value, error) {
	m.original, m.spliced, m.copied, m.err = value, m.spliced[:0], 0, nil
	m.visitPair(key, value, in)
	m.original = nil
	if m.copied == 0 {
		return nil, m.err
	}
	m.spliced = append(m.spliced, value[m.copied:]...)
	return batch.Keep(m.spliced), m.err
}

func (m *masker) isExcepted(key []byte, in reach) bool {
	defer m.walker.release(m.walker.mark())
	excepted, _ := m.walker.enter(in.except, key)
	return excepted
}

func (m *masker) wholeMask(batch *record.Batch) record.Value { return batch.NewText([]byte(m.with)) }

// showKey returns a key for a message, unless the key has a secret in it.
func (m *masker) showKey(key []byte) string {
	spans, err := m.finder.Find(key)
	if err != nil || len(spans) > 0 {
		return m.with
	}
	return string(key)
}

func (m *masker) visitPair(key []byte, value record.Value, in reach) {
	mark, excepted := m.walker.mark(), false
	if len(in.except) > 0 {
		excepted, in.except = m.walker.enter(in.except, key)
	}
	if !in.all {
		in.all, in.only = m.walker.enter(in.only, key)
	}
	if !excepted && (in.all || len(in.only) > 0) {
		kind := value.Kind()
		in.secret = in.secret || m.rules.IsSecretKey(key, kind == record.Map || kind == record.Array, len(value))
		outer := m.key
		m.key = key
		m.visit(value, in)
		m.key = outer
	}
	m.walker.release(mark)
}

func (m *masker) visit(value record.Value, in reach) {
	kind := value.Kind()
	isNested := kind == record.Map || kind == record.Array
	switch {
	case kind <= record.Bool, !in.all && !isNested:
		// A boolean, as under has_password, says only whether there is a secret.
	case in.all && in.secret && (!isNested || len(in.except) == 0):
		m.maskWhole(value, secrets.SecretKeys)
	case kind == record.Map:
		m.visitMap(value, in)
	case kind == record.Array:
		m.visitList(value, in)
	case kind == record.Integer:
		m.visitInteger(value)
	case kind == record.Float:
		m.visitFloat(value)
	case kind == record.String || kind == record.Binary:
		m.visitText(value)
	}
}

// find returns the secrets in the text of the value being visited.
func (m *masker) find(text []byte) ([]secrets.Span, error) {
	spans, err := m.finder.Find(text)
	isOnlyACard := len(spans) == 1 && spans[0] == secrets.Span{End: len(text), Kind: secrets.Card}
	if isOnlyACard && secrets.NamesID(m.key) {
		return nil, err
	}
	return spans, err
}

// visitInteger masks a number whose digits hold a secret, as they would in JSON that was not parsed.
func (m *masker) visitInteger(value record.Value) {
	const shortOfACard = 5 // bytes, for an integer of 32 bits
	if len(value) <= shortOfACard && len(m.rules.Patterns) == 0 {
		return
	}
	m.text = value.AppendText(m.text[:0])
	m.visitDigits(value)
}

// visitFloat does the same for a long whole number, which JavaScript and Lua hand over as a float.
func (m *masker) visitFloat(value record.Value) {
	const shortestCard, largestExact = 1e12, 1 << 53
	number, _ := value.Float()
	if number >= shortestCard && number <= largestExact && number == math.Trunc(number) {
		m.text = strconv.AppendInt(m.text[:0], int64(number), 10)
		m.visitDigits(value)
	}
}

// visitDigits searches m.text, which spells the value.
func (m *masker) visitDigits(value record.Value) {
	spans, err := m.find(m.text)
	if err != nil {
		m.fail(value, err)
	} else if len(spans) > 0 {
		m.maskWhole(value, spans[0].Kind)
	}
}

func (m *masker) visitText(value record.Value) {
	text, _ := value.Text()
	spans, err := m.find(text)
	if err != nil {
		m.fail(value, err)
		return
	}
	m.text = m.text[:0]
	done := 0
	for _, span := range spans {
		secret := text[span.Start:span.End]
		if string(secret) == m.with {
			continue // an earlier step has masked it
		}
		m.counts[span.Kind]++
		m.text = append(m.text, text[done:span.Start]...)
		m.text = append(m.text, span.Quote...)
		m.text = m.appendMask(m.text, secret)
		m.text = append(m.text, span.Quote...)
		done = span.End
	}
	if done > 0 {
		m.text = append(m.text, text[done:]...)
		m.replace(value, m.text)
	}
}

// maskWhole leaves a value that is empty, or masked already.
func (m *masker) maskWhole(value record.Value, kind secrets.Kind) {
	secret := value.AsText()
	isEmpty := len(secret) == 0 || value.Len() == 0 && (value.Kind() == record.Map || value.Kind() == record.Array)
	if isEmpty || string(secret) == m.with {
		return
	}
	m.counts[kind]++
	m.text = m.appendMask(m.text[:0], secret)
	m.replace(value, m.text)
}

func (m *masker) fail(value record.Value, err error) {
	m.err = err
	if m.onSecret != nil {
		m.onSecret(value.AsText())
	}
	m.replace(value, []byte(m.with))
}

func (m *masker) appendMask(dst, secret []byte) []byte {
	if m.onSecret != nil {
		m.onSecret(secret)
	}
	if m.hash == nil {
		return append(dst, m.with...)
	}
	m.hash.Reset()
	m.hash.Write(secret)
	m.sum = m.hash.Sum(m.sum[:0])
	return hex.AppendEncode(dst, m.sum[:hashBytes])
}

// replace puts text in the place of a value, which is a piece of m.original after all earlier ones.
func (m *masker) replace(value record.Value, text []byte) {
	offset := int(uintptr(unsafe.Pointer(&value[0])) - uintptr(unsafe.Pointer(&m.original[0])))
	m.spliced = append(m.spliced, m.original[m.copied:offset]...)
	if value.Kind() == record.Binary {
		m.spliced = msgp.AppendBytes(m.spliced, text)
	} else {
		m.spliced = msgp.AppendStringFromBytes(m.spliced, text)
	}
	m.copied = offset + len(value)
}
