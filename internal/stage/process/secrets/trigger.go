package secrets

import "strings"

// triggers looks for many short sequences at once, by the shift-and method. Each position of each
// sequence has one bit, which is set in the state while the text so far ends in that much of the
// sequence. A byte of text then costs one shift and one mask, however many sequences there are.
type triggers struct {
	allowed [256]uint64 // the positions at which each byte may stand
	first   uint64      // the first position of each sequence
	last    uint64      // the last position of each
	used    int

	separator, encoded, escape, quote, flag, card, token uint64 // the last positions, by what they call for
}

const (
	// cardTriggerLength is that of the shortest card number.
	cardTriggerLength = 13
	// The ends of the tokens' prefixes share a few sequences, which therefore also find some other text.
	tokenTriggerLength = 4
	tokenTriggers      = 10
)

var trigger = newTriggers()

func newTriggers() *triggers {
	const digits = "0123456789"
	t := new(triggers)
	t.separator = t.add("=:@>")
	t.encoded = t.add("%", "34", "0aAdD")
	t.flag = t.add("- ", "-", "abcdefghijklmnopqrstuvwxyz")
	t.escape = t.add(`\&`, "xuqlg#")
	t.quote = t.add(`"' `, `,"'\`)

	card := []string{"23456", digits, digits, digits}
	for len(card) < cardTriggerLength {
		card = append(card, digits+strings.Join(cardSeparators, ""))
	}
	t.card = t.add(card...)

	var shared [tokenTriggers][tokenTriggerLength]string
	for i, format := range tokenFormats {
		sequence := &shared[i*tokenTriggers/len(tokenFormats)]
		for position, members := range format.trigger() {
			sequence[position] += members
		}
	}
	for _, sequence := range shared {
		t.token |= t.add(sequence[:]...)
	}
	return t
}

// add adds a sequence, given as the bytes allowed at each position, and returns the bit of its last one.
func (t *triggers) add(positions ...string) uint64 {
	t.first |= 1 << t.used
	for _, members := range positions {
		for _, member := range []byte(members) {
			t.allowed[member] |= 1 << t.used
		}
		t.used++
	}
	t.last |= 1 << (t.used - 1)
	return 1 << (t.used - 1)
}

// trigger returns the bytes allowed at each position of the sequence that ends with the prefix.
func (f *tokenFormat) trigger() (positions [tokenTriggerLength]string) {
	for i := range positions {
		at := len(f.prefix) - tokenTriggerLength + i
		switch {
		case at < 0:
			positions[i] = everyByte()
		case f.anyCase:
			positions[i] = strings.ToLower(f.prefix[at:at+1]) + strings.ToUpper(f.prefix[at:at+1])
		default:
			positions[i] = f.prefix[at : at+1]
		}
	}
	return positions
}

func everyByte() string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return string(all)
}

// next reads text from i until a sequence ends. It returns the position after that, or the length of
// the text, and the new state. The state that it is given must have no last position set.
func (t *triggers) next(text []byte, i int, state uint64) (int, uint64) {
	first, last := t.first, t.last
	for n, c := range text[i:] {
		// No bit is carried into a first position, so adding is the same as setting, and is faster.
		state = (2*state + first) & t.allowed[c]
		if state&last != 0 {
			return i + n + 1, state
		}
	}
	return len(text), state
}

// scan finds every built-in kind but IP addresses.
func (f *Finder) scan(text []byte) {
	f.text, f.quotes, f.hasEscapes = text, quoteTracker{}, false
	f.valueEnd, f.elementEnd, f.authorityEnd, f.tokenEnd, f.hostAt = 0, 0, 0, 0, -1
	kinds := &f.rules.Kinds
	state := trigger.first & trigger.allowed[' '] &^ trigger.last // as if a space came before the text
	for end := 0; end < len(f.text); state &^= trigger.last {
		end, state = trigger.next(f.text, end, state)
		if state&trigger.separator != 0 {
			f.atSeparator(end-1, end, f.text[end-1])
		}
		if state&trigger.encoded != 0 {
			f.atEncodedSeparator(end)
		}
		if state&trigger.escape != 0 && !f.hasEscapes {
			mark, _ := readEscapedMark(text, end-2)
			f.hasEscapes = mark != 0
		}
		if state&trigger.quote != 0 {
			f.atQuote(end - 1)
		}
		if state&trigger.flag != 0 {
			f.findFlagValue(end - 1)
		}
		if state&trigger.card != 0 && kinds[Card] {
			f.findCard(end - cardTriggerLength)
		}
		if state&trigger.token != 0 && kinds[Tokens] {
			f.findToken(end)
		}
	}
}

// atSeparator looks around a separator, which the text spells from start to end.
func (f *Finder) atSeparator(start, end int, separator byte) {
	switch {
	case separator == '@':
		f.findDataSourcePassword(start)
		f.findEmail(start, end)
	case separator == '>':
		f.findElementValue(start)
	case separator == ':' && authorityStart(f.text, end) > end:
		f.findURLPassword(authorityStart(f.text, end))
	default:
		f.findValue(start, end, separator)
	}
}

func (f *Finder) atEncodedSeparator(end int) {
	start := end - len("%3D")
	switch code := [2]byte{f.text[start+1], toLower(f.text[start+2])}; string(code[:]) {
	case "3d":
		f.findValue(start, end, '=')
	case "3a":
		f.findValue(start, end, ':')
	case "40":
		f.findEmail(start, end)
		f.hasEscapes = true // it may be a URL's, after a password
	}
}

// atQuote looks at a comma after a quote, or a quote after a space. The second of the two is at i.
func (f *Finder) atQuote(i int) {
	switch afterSpace := byteAt(f.text, i-1) == ' '; {
	case f.text[i] == ',' && !afterSpace:
		f.findNextItem(i)
	case f.text[i] != ',' && afterSpace:
		f.findQuotedValue(i - 1)
	}
}
