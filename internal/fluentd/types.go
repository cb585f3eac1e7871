package fluentd

import (
	"encoding/json"
	"regexp"
	"strings"

	"sluice/internal/config"
)

// Bool reads a boolean. A key alone is true, and a word that Fluentd does not know counts as false.
func Bool(text string) bool {
	return text == "true" || text == "yes" || text == "" || strings.HasPrefix(text, "#")
}

var comma = regexp.MustCompile(`\s*,\s*`)

// List reads a JSON list, or items with commas between them.
func List(text string) (items []string, ok bool) {
	if !strings.HasPrefix(text, "[") {
		text = strings.TrimRight(strings.TrimSpace(text), ", ")
		if text == "" {
			return nil, true
		}
		return comma.Split(text, -1), true
	}
	var values []json.RawMessage
	if json.Unmarshal([]byte(text), &values) != nil {
		return nil, false
	}
	for _, value := range values {
		item, ok := scalarText(value)
		if !ok {
			return nil, false
		}
		items = append(items, item)
	}
	return items, true
}

// Pairs reads a JSON map, or key:value with commas between them. Of a repeated key, the last value counts.
func Pairs(text string) (pairs config.Pairs, ok bool) {
	places := map[string]int{}
	add := func(key, value string) {
		if _, repeated := places[key]; !repeated {
			places[key] = len(pairs)
			pairs = append(pairs, config.Pair{Key: key})
		}
		pairs[places[key]].Value = value
	}
	if !strings.HasPrefix(text, "{") {
		items, ok := List(text)
		for _, item := range items {
			key, value, found := strings.Cut(item, ":")
			ok = ok && found
			add(key, value)
		}
		return pairs, ok
	}
	if !json.Valid([]byte(text)) {
		return nil, false
	}
	// The text is valid, so the decoder cannot fail.
	decoder := json.NewDecoder(strings.NewReader(text))
	_, _ = decoder.Token()
	for decoder.More() {
		key, _ := decoder.Token()
		var raw json.RawMessage
		_ = decoder.Decode(&raw)
		value, ok := scalarText(raw)
		if !ok || strings.Contains(key.(string), "\x00") {
			return nil, false
		}
		add(key.(string), value)
	}
	return pairs, true
}

func scalarText(raw json.RawMessage) (text string, ok bool) {
	if raw[0] != '"' {
		return string(raw), raw[0] != '{' && raw[0] != '['
	}
	err := json.Unmarshal(raw, &text)
	return text, err == nil && !strings.Contains(text, "\x00")
}

// Regexp reads /source/flags, or a source alone, and returns it with the flags written inside, as Ruby reads them.
func Regexp(text string) (source string, ok bool) {
	if !strings.HasPrefix(text, "/") {
		return text, true
	}
	end := strings.LastIndex(text, "/")
	if end == 0 || end < len(text)-3 {
		return "", false
	}
	source = text[1:end]
	for _, flag := range []string{"m", "i"} {
		if strings.Contains(text[end:], flag) {
			source = "(?" + flag + ")" + source
		}
	}
	return source, true
}

var (
	dotAccessor     = regexp.MustCompile(`^\$(?:\.[^.\[\]\s]+)+$`)
	bracketAccessor = regexp.MustCompile(`^\$(?:\[(?:'[^']*'|"[^"]*")\])+$`)
	quotedKey       = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
)

// Keys reads a record accessor, $.a.b or $['a']['b'], as the keys on its way. Other text is one key, dots
// and all. It is not ok for an accessor that is faulty or goes into a list.
func Keys(accessor string) (keys []string, ok bool) {
	switch {
	case dotAccessor.MatchString(accessor):
		return strings.Split(accessor[2:], "."), true
	case bracketAccessor.MatchString(accessor):
		return QuotedKeys(accessor), true
	}
	return []string{accessor}, accessor != "" && !strings.HasPrefix(accessor, "$.") && !strings.HasPrefix(accessor, "$[")
}

// QuotedKeys returns each text that stands in quotes, such as a and b in record["a"]['b'].
func QuotedKeys(text string) (keys []string) {
	for _, found := range quotedKey.FindAllStringSubmatch(text, -1) {
		keys = append(keys, found[1]+found[2])
	}
	return keys
}
