package dates

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// parts is what a pattern reads.
type parts struct {
	fieldSet
	// numbers counts how often each field is read as a number. All optional sections together count
	// once, since they are often alternatives.
	numbers [fieldCount]int
}

func partsOf(elements []element) (p parts) {
	var inSections fieldSet
	sectionEnd := 0
	for i, e := range elements {
		if e.kind == optional {
			sectionEnd = max(sectionEnd, i+1+e.span)
		}
		if e.kind == name || e.isDigits() {
			p.fieldSet |= 1 << e.field
		}
		if !e.isDigits() || i < sectionEnd && inSections.has(e.field) {
			continue
		}
		p.numbers[e.field]++
		if i < sectionEnd {
			inSections |= 1 << e.field
		}
	}
	return p
}

// repeats reports whether a field is read more often than the one that it goes with.
func (p parts) repeats(f field, companions ...field) bool {
	times := 0
	for _, companion := range companions {
		times += p.numbers[companion]
	}
	return p.numbers[f] > max(1, times)
}

// check refuses parts that cannot be meant together, and names the letter that was probably meant.
func (p parts) check() error {
	hasHour := p.has(hour) || p.has(hourOfHalf)
	hasDay := p.has(day) || p.has(dayOfYear) || p.has(week) && p.has(weekday)
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{p.has(epochSecond) && p.fieldSet&^(1<<epochSecond|1<<nanosecond) != 0,
			"%s and %Q count from 1970, and go with no other part; the second of the minute is %S"},
		{p.has(nanoOfDay) && (hasHour || p.has(minute)),
			"A and N count from midnight, and go with no hour; AM or PM is a, and the fraction of a second is S"},
		{p.has(hourOfHalf) && !p.has(afternoon),
			"a 12-hour clock needs AM or PM (a, %p); the 24-hour clock is H, or %H"},
		{p.has(afternoon) && !hasHour,
			"it has AM or PM (a, %p) but no hour; the weekday is EEE, or %a"},
		{p.has(minute) && !hasHour,
			"it has minutes (m, %M) but no hour; the month is M, or %m, and the hour is H, or %H"},
		{p.has(second) && !p.has(minute),
			"it has seconds but no minutes (m, %M)"},
		{p.has(nanosecond) && !p.has(second) && !p.has(epochSecond),
			"it has the fraction of a second (S, %L) but no seconds; those are ss, or %S"},
		{p.has(day) && !p.has(month),
			"it has a day of the month but no month (M, %m)"},
		{p.has(dayOfYear) && p.has(month) && !p.has(day),
			"it has a month and the day of the year (D, %j); the day of the month is dd, or %d"},
		{p.has(week) && !p.has(year),
			"it has a week but no year"},
		{p.has(week) && p.has(month) && !p.has(day),
			"it has a month and the week of the year (w, %V); the day of the month is dd, or %d"},
		{p.has(weekday) && p.fieldSet&dateFields != 0 && !hasDay,
			"it has a weekday but no day; the day of the month is dd, or %d"},
		{hasHour && p.fieldSet&dateFields != 0 && !hasDay,
			"it has an hour and part of a date, but no day (dd, %d); minutes are mm, or %M"},
		{p.repeats(month, day),
			"it has the month (M, %m) twice; minutes are mm, or %M"},
		{p.repeats(day, month) && p.repeats(day, year),
			"it has the day (d, %d) twice; the fraction of a second is S, or %L"},
		{p.repeats(minute, hour, hourOfHalf),
			"it has minutes (m, %M) twice; the month is MM, or %m, and the fraction of a second is S, or %L"},
		{p.repeats(second, minute),
			"it has seconds (s, %S) twice; the fraction of a second is S, or %L"},
		{p.repeats(hour, minute),
			"it has the hour (H, %H) twice; minutes are mm, or %M"},
		{p.fieldSet&(dateFields|1<<nanoOfDay|1<<epochSecond) == 0 && !hasHour,
			"it reads neither a date nor a time"},
	} {
		if rule.broken {
			return errors.New(rule.message)
		}
	}
	return nil
}

// checkSyntax refuses a pattern that is written in another language's notation, or in two at once.
func checkSyntax(pattern string) error {
	switch isStrptime := strings.Contains(pattern, "%"); {
	case strings.Contains(pattern, "%{"):
		return errors.New("%{...} is grok's notation; write a pattern such as yyyy-MM-dd HH:mm:ss, or a name such as ISO8601")
	case !isStrptime && (strings.Contains(pattern, "2006") || strings.Contains(pattern, "15:04")):
		return errors.New("it is a Go layout; write 2006-01-02 15:04:05 as yyyy-MM-dd HH:mm:ss")
	case isStrptime && javaLetters.MatchString(pattern):
		return errors.New("it mixes % codes with Java's letters; write either %Y-%m-%d %H:%M:%S or yyyy-MM-dd HH:mm:ss")
	}
	return nil
}

// javaLetters finds a doubled pattern letter that is no part of a word: the HH of "%F HH:mm", or the yy of "%yyyy".
var javaLetters = regexp.MustCompile(`(^|[^A-Za-z]|T)(yy+|YY+|MM+|dd|DD|HH|hh|mm|ss|SS+)($|[^A-Za-z]|T)`)

// SplitPatterns reads a list of patterns that was written as one text, with commas between them.
// The commas of a single pattern, such as "MMM d, yyyy", do not split it.
func SplitPatterns(text string) []string {
	pieces := strings.Split(text, ",")
	var seen fieldSet
	several := false
	for i := range pieces {
		pieces[i] = strings.TrimSpace(pieces[i])
		_, isName := findFormat(pieces[i])
		b, _ := parse(pieces[i], Locale{})
		own := partsOf(b.elements).fieldSet
		several = several || isName || seen&own != 0 || own.has(epochSecond)
		seen |= own
	}
	if !several {
		return []string{text}
	}
	return slices.DeleteFunc(pieces, func(piece string) bool { return piece == "" })
}

// checkNotCut refuses the halves into which YAML cuts the list [MMM d, yyyy].
func checkNotCut(patterns []string, layouts []layout) error {
	for i := 1; i < len(layouts); i++ {
		before := partsOf(layouts[i-1].elements)
		if partsOf(layouts[i].elements).fieldSet == 1<<year && before.has(month) && !before.has(year) {
			return fmt.Errorf(`%q and %q look like one pattern that was cut at its comma; put it in quotes: "%[1]s, %[2]s"`, patterns[i-1], patterns[i])
		}
	}
	return nil
}
