package secrets

import (
	"bytes"
	"slices"
	"strings"
)

const maxCardLength = 19

// issuer is a range of the first four digits of cards, with the lengths that such cards have.
type issuer struct {
	first, last int
	lengths     []int
}

var issuers = []issuer{
	{4000, 4999, []int{13, 16, 19}},     // Visa
	{5100, 5599, []int{16}},             // Mastercard
	{2221, 2720, []int{16}},             // Mastercard
	{3400, 3499, []int{15}},             // American Express
	{3700, 3799, []int{15}},             // American Express
	{6011, 6011, []int{16, 19}},         // Discover
	{6440, 6599, []int{16, 19}},         // Discover, RuPay
	{6200, 6299, []int{16, 17, 18, 19}}, // UnionPay
	{3528, 3589, []int{16, 19}},         // JCB
	{3000, 3059, []int{14, 16}},         // Diners Club
	{3600, 3699, []int{14, 16}},         // Diners Club
	{3800, 3999, []int{14, 16}},         // Diners Club
	{2200, 2204, []int{16}},             // Mir
	{5018, 5020, []int{16, 18, 19}},     // Maestro
	{6759, 6763, []int{16, 18, 19}},     // Maestro
}

// isCard reports whether digits are a card's number: one with an issuer's prefix and length that
// passes the Luhn check.
func isCard(digits []byte) bool {
	if len(digits) < cardTriggerLength || !isAll(digits, digit) {
		return false
	}
	prefix := 0
	for _, c := range digits[:4] {
		prefix = 10*prefix + int(c-'0')
	}
	fits := func(i issuer) bool {
		return i.first <= prefix && prefix <= i.last && slices.Contains(i.lengths, len(digits))
	}
	return slices.ContainsFunc(issuers, fits) && passesLuhn(digits)
}

func passesLuhn(digits []byte) bool {
	sum := 0
	for i, c := range digits {
		n := int(c - '0')
		if (len(digits)-i)%2 == 0 {
			n = 2*n/10 + 2*n%10
		}
		sum += n
	}
	return sum%10 == 0
}

// findCard finds the longest card number that starts at start. Its digits stand together, or in the
// groups that cards are printed with.
func (f *Finder) findCard(start int) {
	text := f.text
	isFraction := byteAt(text, start-1) == '.' && is(byteAt(text, start-2), digit)
	if !startsWord(text, start) || isFraction {
		return
	}
	var memory [maxCardLength]byte
	digits, cardEnd := memory[:0], start
	separator := cardSeparatorAt(text, start+4)
	for at := start; ; {
		end := skip(text, at, digit)
		if !isCardGroup(len(digits), end-at) || len(digits)+end-at > maxCardLength {
			break
		}
		digits = append(digits, text[at:end]...)
		next := byteAt(text, end)
		goesOn := is(next, letter) || next == '.' && is(byteAt(text, end+1), digit)
		if !goesOn && isCard(digits) {
			cardEnd = end
		}
		if separator == "" || !hasPrefix(text[end:], separator) {
			break
		}
		at = end + len(separator)
	}
	if cardEnd > start && !followsIDKey(text, start) {
		f.add(start, cardEnd, Card)
	}
}

// cardSeparators stand between a card's groups: a dash, or a space, also as URLs encode it and as web pages keep it from breaking.
var cardSeparators = []string{"-", " ", "+", "%20", "\u00a0"}

func cardSeparatorAt(text []byte, i int) string {
	for _, separator := range cardSeparators {
		if hasPrefix(text[i:], separator) {
			return separator
		}
	}
	return ""
}

// isCardGroup reports whether a group of that length may follow that many digits. Cards have groups
// of four with a shorter last one, or of four, six and the rest.
func isCardGroup(before, length int) bool {
	switch before {
	case 0:
		return length == 4 || length >= cardTriggerLength
	case 4:
		return length == 4 || length == 6
	case 8:
		return length == 4
	case 10:
		return length == 4 || length == 5
	case 12, 16:
		return length >= 1 && length <= 4
	}
	return false
}

// idKeys end the names of long random numbers, of which about one in a hundred would pass for a card.
var idKeys = strings.Fields("traceid spanid parentid requestid correlationid orderid ordernumber orderno")

// NamesID reports whether the key that text ends with says that its number is an id, and so no card's.
func NamesID(text []byte) bool {
	return slices.ContainsFunc(idKeys, func(letters string) bool { return endsIn(text, letters) >= 0 })
}

// followsIDKey reports whether such a key and a separator come before i.
func followsIDKey(text []byte, i int) bool {
	const maxGap = len(`\\\": \\\"`)
	gap := text[max(0, i-maxGap):i]
	return NamesID(text[:i-len(gap)+len(bytes.TrimRight(gap, `\"': =`))])
}
