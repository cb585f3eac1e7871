package dates

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Locale is the locale setting: a language, with or without a country. The zero value is English.
type Locale struct {
	language *language
	country  string
}

// UnmarshalText reads fr, fr-CA, fr_CA or fr_CA.UTF-8, in any letter case.
func (l *Locale) UnmarshalText(text []byte) error {
	tag, _, _ := strings.Cut(strings.ReplaceAll(string(text), "_", "-"), ".")
	code, country, _ := strings.Cut(tag, "-")
	var known []string
	for i := range languages {
		if strings.EqualFold(languages[i].code, code) {
			*l = Locale{language: &languages[i], country: strings.ToUpper(country)}
			return nil
		}
		known = append(known, languages[i].code)
	}
	return fmt.Errorf("dates cannot be read in the locale %q: the languages are %s", text, strings.Join(known, ", "))
}

func (l Locale) String() string { return strings.TrimSuffix(l.words().code+"-"+l.country, "-") }

func (l Locale) words() *language {
	if l.language == nil {
		return &languages[0]
	}
	return l.language
}

// weeks returns how the country counts weeks, or the zero rule if that is not known.
// Without a country it is the American way, as in Java 17.
func (l Locale) weeks() weekRule {
	among := func(countries string) bool { return slices.Contains(strings.Fields(countries), l.country) }
	switch {
	case l.country == "" || among("US CA MX BR"):
		return weekRule{time.Sunday, 1}
	case among("AT BE CH DE DK ES FR GB IE IT LU NL NO PL RU SE"):
		return weekRule{time.Monday, 4}
	}
	return weekRule{}
}

// nameIndex holds names by their first letter, longest first.
type nameIndex [32][]indexedName

type indexedName struct {
	text  []byte
	value int64
}

// bucket is the same for both cases of a letter.
func bucket(first byte) byte {
	if first >= 0x80 {
		return 0
	}
	return first % 32
}

func indexNames(languages []*language, f field) *nameIndex {
	var index nameIndex
	for _, language := range languages {
		list, first := language.names(f)
		for position, spellings := range strings.Split(list, ", ") {
			for spelling := range strings.SplitSeq(spellings, "|") {
				names := &index[bucket(spelling[0])]
				*names = append(*names, indexedName{[]byte(spelling), first + int64(position)})
			}
		}
	}
	for _, names := range &index {
		slices.SortStableFunc(names, func(a, b indexedName) int { return len(b.text) - len(a.text) })
	}
	return &index
}

// find returns the value and size of the longest name that text starts with; the size is 0 without one.
func (x *nameIndex) find(text []byte) (value int64, size int) {
	if len(text) == 0 {
		return 0, 0
	}
	for _, name := range x[bucket(text[0])] {
		if size := len(name.text); size <= len(text) && bytes.EqualFold(text[:size], name.text) {
			return name.value, size
		}
	}
	return 0, 0
}
