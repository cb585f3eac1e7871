package secrets

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// notDomains end the names of files and systemd units, as in logo@2x.png and getty@tty1.service.
var notDomains = strings.Fields(`png jpg jpeg gif svg webp avif ico js mjs css json yaml yml html tgz gz jar
	service socket slice scope timer mount target`)

// findEmail finds the address around the @ that the text spells from at to domainStart.
func (f *Finder) findEmail(at, domainStart int) {
	if !f.rules.Kinds[Email] || at == f.hostAt {
		return
	}
	start, end := localStart(f.text, at), domainEnd(f.text, domainStart)
	if start < at && end > domainStart && !isOtherName(f.text[start:at], f.text[domainStart:end]) {
		f.add(start, end, Email)
	}
}

// isOtherName reports whether what is spelled like an address is a git remote, a package with its
// version, a node inside a cluster, or one of SSH's algorithms.
func isOtherName(local, domain []byte) bool {
	version := bytes.TrimPrefix(domain, []byte("v"))
	major := skip(version, 0, digit)
	isVersion := major > 0 && byteAt(version, major) == '.' && is(byteAt(version, major+1), digit)
	isNode := hasSuffix(domain, ".cluster.local") || hasSuffix(domain, ".svc")
	isAlgorithm := (string(domain) == "openssh.com" || string(domain) == "libssh.org") && bytes.IndexByte(local, '-') >= 0
	return string(local) == "git" || isVersion || isNode || isAlgorithm
}

// localStart returns the start of the part before the @.
func localStart(text []byte, at int) int {
	const encodedPlus = "%2B"
	start := at
	for start > 0 {
		char, width := utf8.DecodeLastRune(text[:start])
		if text[at] == '%' && hasSuffix(text[:start], encodedPlus) {
			width = len(encodedPlus)
		} else if !isSpacedLetter(char) && !is(text[start-1], digit|localMark) || colourBefore(text, start) < start {
			break
		}
		start -= width
	}
	// The letters of an escape before the address are no part of it.
	start += max(0, escapeLength(text[:at], start-1)-1)
	for start < at && (text[start] == '.' || text[start] == '\'' || text[start] == '-') {
		start++
	}
	return start
}

// isSpacedLetter reports whether a character is a letter of a script that has spaces between its words.
// In the others, nothing would say where an address starts.
func isSpacedLetter(char rune) bool { return char < 0x800 && unicode.IsLetter(char) }

// domainEnd returns the end of the longest domain that starts at start, or start.
func domainEnd(text []byte, start int) int {
	end, labelStart := start, start
	for {
		labelEnd := labelStart
		for labelEnd < len(text) {
			char, width := utf8.DecodeRune(text[labelEnd:])
			if !isSpacedLetter(char) && !is(text[labelEnd], digit) && char != '-' {
				break
			}
			labelEnd += width
		}
		label := text[labelStart:labelEnd]
		if !hasPrefix(label, "xn--") {
			label, _, _ = bytes.Cut(label, []byte("-"))
		}
		if labelStart > start && isTopLevel(label) {
			end = labelStart + len(label)
		}
		if labelEnd == labelStart || byteAt(text, labelEnd) != '.' {
			return end
		}
		labelStart = labelEnd + 1
	}
}

func isTopLevel(label []byte) bool {
	if hasPrefix(label, "xn--") {
		return true
	}
	isLabel := func(name string) bool { return strings.EqualFold(name, string(label)) }
	return len(label) >= 2 && !hasAny(label, digit) && !slices.ContainsFunc(notDomains, isLabel)
}
