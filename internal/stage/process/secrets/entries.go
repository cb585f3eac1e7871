package secrets

// This file finds secrets whose key is itself written as a value: in name and value entries, in
// lists of pairs, and in lists of arguments.

// IsEntryName reports whether a key is the one that says what an entry's value is, as name does in
// {"name": "DB_PASSWORD", "value": "x"}.
func IsEntryName(key []byte) bool {
	return endsIn(key, "name") == 0 || endsIn(key, "key") == 0
}

// IsEntryValue reports whether a key is the one that holds an entry's value.
func IsEntryValue(key []byte) bool { return len(key) == len("value") && endsIn(key, "value") == 0 }

// NamesSecret reports whether text that is no key is the name of a secret and nothing else.
func (r *Rules) NamesSecret(text []byte) bool {
	return r.strengthOf(text) >= certain && isAll(text, nameByte)
}

// entryStrength judges the name of an entry, if the key that ends at end is that of its value.
func (f *Finder) entryStrength(end int) keyStrength {
	if toLower(byteAt(f.text, end-1)) != 'e' {
		return noSecret
	}
	key, before := lastWord(f.text[max(0, end-2*maxKeyLength):end])
	if !IsEntryValue(key) {
		return noSecret
	}
	name, before := lastWord(before)
	nameKey, _ := lastWord(before)
	if !IsEntryName(nameKey) || !f.rules.NamesSecret(name) {
		return noSecret
	}
	return certain
}

// lastWord returns the last name in text that no bracket follows, and the text before it.
func lastWord(text []byte) (word, before []byte) {
	end := len(text)
	for end > 0 && (!is(text[end-1], nameByte) || escapeLength(text, end-2) == len(`\n`)) {
		if text[end-1] == '}' || text[end-1] == '>' {
			return nil, nil
		}
		end--
	}
	start := skipBack(text, end, nameByte)
	if escapeLength(text, start-1) == len(`\n`) && start < end {
		start++
	}
	return text[start:end], text[:start]
}

// findNextItem finds the value in ["--password", "value"] and in [("X-Api-Key", "value")]. The comma
// is at i. A list that is neither, such as ["password", "email"], holds only names.
func (f *Finder) findNextItem(i int) {
	text := f.text
	p := pair{separator: ','}
	nameEnd := p.readKeyEnd(text, i)
	p.strength = f.rules.strengthOf(text[:nameEnd])
	if i < f.valueEnd || !p.quoted || p.strength < certain {
		return
	}
	p.keyStart = skipBack(text, nameEnd, nameByte)
	itemStart := p.keyStart - (i - nameEnd)
	if itemStart < 0 || quoteEnd(text, itemStart) != p.keyStart {
		return
	}
	start := wrapperEnd(text, f.valueStart(&p, i+1))
	inside := quoteEnd(text, start)
	isFlag := text[p.keyStart] == '-' && byteAt(text, inside) != '-' && !hasPrefix(text[p.keyStart:], "--no-")
	if inside > start && (isFlag || startsListedPair(text[:itemStart])) {
		f.addValue(&p, start)
	}
}

// startsListedPair reports whether text ends with the bracket of a list inside another list.
func startsListedPair(text []byte) bool {
	if hasSuffix(text, "(b") { // Python's bytes
		text = text[:len(text)-1]
	}
	if !hasSuffix(text, "[") && !hasSuffix(text, "(") {
		return false
	}
	before := text[:skipBack(text, len(text)-1, whitespace)]
	return hasSuffix(before, "[") || hasSuffix(before, "],") || hasSuffix(before, "),")
}
