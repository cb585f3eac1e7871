package record

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// placeholder is a path in a template. Without braces, the text does not always say where it ends:
// $level.x is a field and then ".x" if level is text, and a nested field if level is a map.
// So each record decides among the readings.
type placeholder struct {
	shortest reading
	longer   []reading // the longest first
	// prefersLonger is set for a label, since a pod may well have both app and app-tier.
	prefersLonger bool
}

// reading is a path, and the plain text that is left after it.
type reading struct {
	path Path
	text string
}

var (
	// accessor is $name or $.name, then any keys in brackets, which may have names between them.
	accessor    = regexp.MustCompile(`^\$\.?[\w@]*(?:(?:\.[\w@]+)*\[(?:'.*?'\]|".*?"\]|[^\]]*\]?))*`)
	tagAccessor = regexp.MustCompile(`^\$TAG(?:\[[^\]]*\]?|\b)`)
	// continuation is what may be more keys, or more of the last key.
	continuation = regexp.MustCompile(`^(?:[.-][\w@]+)*`)
	nextName     = regexp.MustCompile(`^\.[\w@]+`)
	// prefixedLabel is a label's key such as app.kubernetes.io/name.
	prefixedLabel = regexp.MustCompile(`^\.[a-z0-9-]+(?:\.[a-z0-9-]+)+/\w+(?:-\w+)*`)
	captureGroup  = regexp.MustCompile(`^\$\d+$`)
)

// cutPlaceholder reads the placeholder that text starts with.
func cutPlaceholder(text string) (p *placeholder, rest string, err error) {
	spelling := tagAccessor.FindString(text)
	switch {
	case strings.HasPrefix(text, "%{+"):
		return nil, "", errJodaDate
	case strings.HasPrefix(text[1:], "{"):
		end := strings.Index(text, "}")
		if end < 0 {
			return nil, "", errors.New("a brace is not closed")
		}
		spelling = text[:end+1]
	case spelling == "":
		return cutOpenPlaceholder(text)
	}
	path, err := parsePath(spelling)
	return &placeholder{shortest: reading{path: path}}, text[len(spelling):], err
}

// cutOpenPlaceholder reads a placeholder without braces that names a field.
func cutOpenPlaceholder(text string) (p *placeholder, rest string, err error) {
	spelling := accessor.FindString(text)
	switch {
	case spelling == "$" || spelling == "$.":
		return nil, "", errors.New("a key must follow the $, and $$ stands for the character")
	case captureGroup.MatchString(spelling):
		return nil, "", fmt.Errorf("no pattern gives %s a value; write $TAG[1] for a part of the tag, or $['%s'] for a field", spelling, spelling[1:])
	}
	path, err := parsePath(spelling)
	if err != nil {
		return nil, "", err
	}
	path, rest = extendIntoMetadata(path, text[len(spelling):])
	keys := path.Keys()
	p = &placeholder{shortest: reading{path: path}}
	if isMetadata(keys) && len(keys) == 2 {
		return p, rest, nil
	}
	more := continuation.FindString(rest)
	if strings.Count(more, ".")+strings.Count(more, "-") > maxContinuations {
		more = ""
	}
	p.shortest.text = more
	endsInQuotes := strings.HasSuffix(text[:len(text)-len(rest)], "]")
	for end := len(more); end > 0; end = strings.LastIndexAny(more[:end], ".-") {
		if longer, ok := continued(path, more[:end], endsInQuotes); ok {
			p.longer = append(p.longer, reading{path: longer, text: more[end:]})
		}
	}
	p.prefersLonger = isMetadata(keys)
	return p, rest[len(more):], nil
}

func (p *placeholder) append(dst []byte, tag Tag, view *View, finder *Finder) []byte {
	if p.shortest.path.IsTag() {
		text := p.shortest.path.InTag(tag)
		return append(dst, cmp.Or(text, missingPart)...)
	}
	value, text := p.choose(view, finder)
	before := len(dst)
	if isScalar(value) {
		dst = value.AppendText(dst)
	}
	if len(dst) == before {
		dst = append(dst, missingPart...)
	}
	return append(dst, text...)
}

// choose returns the value of the reading that fits the record, and the text after it.
func (p *placeholder) choose(view *View, finder *Finder) (Value, string) {
	value := finder.Get(view, p.shortest.path)
	if isScalar(value) && !p.prefersLonger {
		return value, p.shortest.text
	}
	for _, r := range p.longer {
		if found := finder.Get(view, r.path); found != nil {
			return found, afterMissingKey(found, r.text)
		}
	}
	return value, afterMissingKey(value, p.shortest.text)
}

// afterMissingKey drops the first name of text if it follows a map, since it is a key that the map lacks.
func afterMissingKey(value Value, text string) string {
	if value.Kind() != Map || !strings.HasPrefix(text, ".") {
		return text
	}
	if end := strings.IndexAny(text[1:], ".-"); end >= 0 {
		return text[1+end:]
	}
	return ""
}

func isScalar(value Value) bool {
	kind := value.Kind()
	return kind > Nil && kind != Map && kind != Array
}

// maxContinuations bounds the readings that are tried on each record.
const maxContinuations = 16

// continued returns the path that results if more, which starts with a dot or a dash, belongs to it.
func continued(path Path, more string, endsInQuotes bool) (Path, bool) {
	keys := path.Keys()
	last := len(keys) - 1
	switch {
	case endsInQuotes && (more[0] == '-' || isMetadata(keys)):
		return Path{}, false
	case isMetadata(keys):
		keys[last] += more
		return KeyPath(keys...), true
	}
	names := strings.Split(more, ".")
	if names[0] != "" {
		names[0] = keys[last] + names[0]
		return fieldPath(slices.Concat(exactSteps(keys[:last]...), dottedSteps(names))), true
	}
	if last == 0 && !endsInQuotes {
		names[0] = keys[0]
		return fieldPath(dottedSteps(names)), true
	}
	return fieldPath(slices.Concat(path.steps, dottedSteps(names[1:]))), true
}

// extendIntoMetadata takes keys from text while the path is known to name a map. The name then has
// the same shape for a record without metadata as for one with it.
func extendIntoMetadata(path Path, text string) (extended Path, rest string) {
	for isMetadataMap(path.Keys()) {
		keys := path.Keys()
		if label := prefixedLabel.FindString(text); label != "" && len(keys) == 2 {
			return KeyPath(append(keys, label[1:])...), text[len(label):]
		}
		name := nextName.FindString(text)
		if name == "" {
			break
		}
		path = fieldPath(dottedSteps(append(keys, name[1:])))
		text = text[len(name):]
	}
	return path, text
}

func isMetadata(keys []string) bool {
	return keys[0] == "kubernetes" || keys[0] == "kubernetes_namespace"
}

func isMetadataMap(keys []string) bool {
	return isMetadata(keys) && (len(keys) == 1 || len(keys) == 2 && (keys[1] == "labels" || keys[1] == "annotations"))
}
