package record

import "strings"

// ReemitPrefix starts the tag of a record that went over a quota with the action reemit.
const ReemitPrefix = "secondary."

// Tag is the tag that a record leaves with.
type Tag struct {
	Text      string
	Reemitted bool // Text starts with a ReemitPrefix that sluice put there
}

// Base returns the tag without that prefix: the one that tells tenants apart.
func (t Tag) Base() string {
	if t.Reemitted {
		return strings.TrimPrefix(t.Text, ReemitPrefix)
	}
	return t.Text
}

// part returns the nth dot-separated part of Base, counted from the end if n is negative, or "".
func (t Tag) part(n int) string {
	base := t.Base()
	if n < 0 {
		n += strings.Count(base, ".") + 1
	}
	for part := range strings.SplitSeq(base, ".") {
		if n == 0 {
			return part
		}
		n--
	}
	return ""
}

// InTag returns what a path to the tag, or to a part of it, names in tag.
func (p Path) InTag(tag Tag) string {
	if p.kind == toTagPart {
		return tag.part(int(p.tagPart))
	}
	return tag.Text
}
