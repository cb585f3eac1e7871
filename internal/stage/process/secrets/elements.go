package secrets

import "bytes"

// findElementValue finds the text in <password>text</password>. The first tag's > is at i.
func (f *Finder) findElementValue(i int) {
	const dataStart, dataEnd = "<![CDATA[", "]]>"
	if i < f.valueEnd || i < f.elementEnd || f.rules.strengthOf(tagName(f.text[:i])) < certain {
		return
	}
	start, after := i+1, "</"
	if hasPrefix(f.text[start:], dataStart) {
		start, after = start+len(dataStart), dataEnd
	}
	f.quotes.advance(f.text, i)
	end := start
	for ; end < len(f.text) && !hasPrefix(f.text[end:], after); end++ {
		_, endsString := f.endsString(end)
		if endsString || f.text[end] == '<' && after != dataEnd {
			break
		}
	}
	f.elementEnd = end
	if hasPrefix(f.text[end:], after) {
		f.valueEnd = end
		f.add(start, end, SecretKeys)
	}
}

// tagName returns the name of the start tag that text ends in, or nothing.
func tagName(text []byte) []byte {
	open := bytes.LastIndexAny(text, "<>")
	if open < 0 || text[open] != '<' || hasSuffix(text, "/") {
		return nil
	}
	end := skip(text, open+1, nameByte)
	if byteAt(text, end) == ':' {
		end = skip(text, end+1, nameByte)
	}
	return text[open+1 : end]
}
