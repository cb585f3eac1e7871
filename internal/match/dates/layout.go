package dates

import (
	"slices"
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
	for i := len(b.elements) - 1; i >= 0; i-- {
		b.fitToNeighbours(i)
	}
	return layout{elements: b.elements, weeks: b.weeks}, partsOf(b.elements).check()
}

// addFraction makes a fraction optional, together with its dot or comma, where that follows a number.
// Many loggers leave out a fraction of zero.
func (b *builder) addFraction(digits int) {
	e := element{kind: fraction, field: nanosecond, min: digits, max: digits}
	last := len(b.elements) - 1
	if last > b.sealed && b.elements[last-1].isDigits() && (b.elements[last].text == "." || b.elements[last].text == ",") {
		b.elements = slices.Insert(b.elements, last, element{kind: optional, span: 2})
		b.sealed = len(b.elements) + 1
	}
	b.add(e)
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
