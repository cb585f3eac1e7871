package secrets

import (
	"bytes"
	"net/netip"
	"unsafe"
)

// findAddresses finds IP addresses. It has a pass of its own, since few users ask for them.
func (f *Finder) findAddresses() {
	for i := 0; i < len(f.text); i++ {
		if c := f.text[i]; c != '.' && c != ':' {
			continue
		}
		start, end := skipBack(f.text, i, addressByte), skip(f.text, i, addressByte)
		if end-start >= len("::1") {
			f.findIPv6(start, end)
			f.findIPv4(start, end)
		}
		i = end
	}
}

func isAddress(text []byte) bool {
	_, err := netip.ParseAddr(unsafe.String(unsafe.SliceData(text), len(text)))
	return err == nil
}

// findIPv4 finds the addresses in a run of digits, dots, colons and hexadecimal letters.
func (f *Finder) findIPv4(start, runEnd int) {
	text := f.text
	for ; start+len("1.1.1.1") <= runEnd; start++ {
		if !is(text[start], digit) || !startsWord(text, start) || byteAt(text, start-1) == '.' && is(byteAt(text, start-2), alphanumeric) {
			continue
		}
		end, dots := skip(text, start, digit), 0
		for ; dots < 3 && byteAt(text, end) == '.'; dots++ {
			end = skip(text, end+1, digit)
		}
		// A fifth number makes it a version, and so does a product's name before it, as in Chrome/120.0.0.0.
		goesOn := is(byteAt(text, end), letter) || byteAt(text, end) == '.' && is(byteAt(text, end+1), digit)
		if dots == 3 && !goesOn && !followsProduct(text, start) && isAddress(text[start:end]) {
			f.add(start, end, IP)
		}
	}
}

// followsProduct reports whether a name with a capital and a slash come before i, as in a User-Agent header.
func followsProduct(text []byte, i int) bool {
	if byteAt(text, i-1) != '/' {
		return false
	}
	start := skipBack(text, i-1, letter)
	name := text[start : i-1]
	return hasAny(name, upper) && hasAny(name, lower) && byteAt(text, start-1) != '/'
}

// findIPv6 finds the address that fills such a run, but for a word's end before it and a port after it.
func (f *Finder) findIPv6(start, end int) {
	const maxLength = len("0000:0000:0000:0000:0000:ffff:255.255.255.255:65535")
	text := f.text
	if is(byteAt(text, end), letter) || end-start > 2*maxLength {
		return
	}
	if escape := max(escapeLength(text, start-1)-1, escapeLength(text, start-2)-2); escape > 0 {
		start = min(end, start+escape)
	} else if !startsWord(text, start) {
		start += bytes.IndexByte(text[start:end], ':') + 1 // the e of "source:fe80::1"
	}
	if hasPrefix(text[start:end], ":") && !hasPrefix(text[start:end], "::") {
		start++
	}
	run := bytes.TrimRight(text[start:end], ".")
	// Without a digit it is more likely a name in code, such as Face::add.
	if bytes.Count(run, []byte(":")) < 7 && !bytes.Contains(run, []byte("::")) || !hasAny(run, digit) {
		return
	}
	if !isAddress(run) {
		run = run[:bytes.LastIndexByte(run, ':')]
	}
	if isAddress(run) {
		f.add(start, start+len(run), IP)
	}
}
