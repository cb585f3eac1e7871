package dates

import (
	"errors"
	"strings"
	"time"
)

// field is one thing that a text can say about its instant.
type field uint8

const (
	year field = iota
	month
	day
	dayOfYear
	week
	weekday // a time.Weekday
	hour
	hourOfHalf // 0 to 11
	afternoon  // 0 or 1
	minute
	second
	nanosecond
	nanoOfDay
	epochSecond
	utcOffset // seconds east
	zoneName  // has no value: see fields.zoneStart
	era       // has no value: only the current era is read
	fieldCount
)

type fieldSet uint32

func (s fieldSet) has(f field) bool { return s&(1<<f) != 0 }

type kind uint8

const (
	literal kind = iota
	spaces
	number
	fraction
	epoch
	name
	offset
	offsetOrZone
	optional
)

// meaning says how a number becomes its field's value.
type meaning uint8

const (
	asWritten      meaning = iota
	after2000              // Java's two-digit year
	after1969              // strptime's two-digit year
	clock12                // 1 to 12, where 12 is 0
	clock24                // 1 to 24, where 24 is 0
	fromSunday             // a weekday, 1 to 7
	fromMonday             // a weekday, 1 to 7
	fromSundayZero         // a weekday, 0 to 6
	milliseconds
)

// element is one step of a pattern. Each kind uses only some of the members.
type element struct {
	kind    kind
	field   field
	meaning meaning
	// padded lets spaces come first.
	padded bool
	// beforeDot keeps a name from taking, as an abbreviation's dot, one that the pattern needs.
	beforeDot bool
	// min and max count digits or spaces. An epoch's max is the decimal places of its unit: 3 for milliseconds.
	min, max int
	// reserve is how many digits a number leaves for those that follow it with nothing in between.
	reserve int
	// span is how many of the following elements are optional.
	span  int
	text  string
	names *nameIndex
}

func (e *element) isDigits() bool { return e.kind == number || e.kind == fraction || e.kind == epoch }

// weekRule says which week is a year's first: the earliest with at least minDays of its days in that year.
type weekRule struct {
	firstDay time.Weekday
	minDays  int
}

type layout struct {
	elements []element
	weeks    weekRule
}

// builder collects a pattern's elements, whichever syntax it is written in.
type builder struct {
	elements  []element
	languages []*language
	weeks     weekRule
	// sealed is the length of elements at the last edge of an optional section, which nothing is merged across.
	sealed int
}

func (b *builder) add(e element) { b.elements = append(b.elements, e) }

func (b *builder) addNumber(f field, m meaning, minDigits, maxDigits int) {
	b.add(element{kind: number, field: f, meaning: m, min: minDigits, max: maxDigits})
}

func (b *builder) addName(f field) {
	b.add(element{kind: name, field: f, names: indexNames(b.languages, f)})
}

// addText adds literal text, in which any run of spaces stands for at least minSpaces of them.
func (b *builder) addText(text string, minSpaces int) {
	for text != "" {
		next := element{kind: literal, text: text[:1]}
		size := 1
		if width := spaceWidth([]byte(text)); width > 0 {
			next, size = element{kind: spaces, min: minSpaces}, width
		}
		text = text[size:]
		if last := len(b.elements) - 1; last >= b.sealed && b.elements[last].kind == next.kind {
			b.elements[last].text += next.text
		} else {
			b.add(next)
		}
	}
}

func (b *builder) finish() (layout, error) {
	var present fieldSet
	for i := len(b.elements) - 1; i >= 0; i-- {
		b.fitToNeighbours(i)
		if e := b.elements[i]; e.isDigits() || e.kind == name {
			present |= 1 << e.field
		}
	}
	return layout{elements: b.elements, weeks: b.weeks}, checkComplete(present)
}

// fitToNeighbours settles what depends on the elements around one. Those after it must be settled already.
func (b *builder) fitToNeighbours(i int) {
	e := &b.elements[i]
	var previous, next element
	if i > 0 {
		previous = b.elements[i-1]
	}
	if i+1 < len(b.elements) {
		next = b.elements[i+1]
	}
	e.beforeDot = strings.HasPrefix(next.text, ".")
	if e.isDigits() && next.isDigits() {
		e.reserve = next.min + next.reserve
	}
	if e.kind == fraction && !previous.isDigits() && !next.isDigits() {
		// Many loggers trim trailing zeros, and a width matters only to tell numbers apart.
		e.min, e.max = 1, maxDigits
	}
}

// checkComplete refuses a pattern whose every result would be a guess.
func checkComplete(present fieldSet) error {
	switch {
	case present.has(hourOfHalf) && !present.has(afternoon):
		return errors.New("a 12-hour clock needs AM or PM (a, %p); the 24-hour clock is H, or %H")
	case present.has(minute) && !present.has(hour) && !present.has(hourOfHalf):
		return errors.New("it has minutes (m, %M) but no hour; the month is M, or %m")
	case present.has(second) && !present.has(minute):
		return errors.New("it has seconds but no minutes (m, %M)")
	case present.has(day) && !present.has(month):
		return errors.New("it has a day of the month but no month (M, %m)")
	case present.has(week) && !present.has(year):
		return errors.New("it has a week but no year")
	case present&(dateFields|1<<hour|1<<hourOfHalf|1<<nanoOfDay|1<<epochSecond) == 0:
		return errors.New("it reads neither a date nor a time")
	}
	return nil
}
