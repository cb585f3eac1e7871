package dates

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// addStrptime compiles the C library's syntax, with the fractions that Fluent Bit, Ruby and Python add to it.
func (b *builder) addStrptime(pattern string) error {
	for {
		text, rest, found := strings.Cut(pattern, "%")
		b.addText(text, 0)
		if !found {
			return nil
		}
		// Flags and modifiers choose how a value is printed, and every way is read.
		rest = strings.TrimLeft(rest, "-_0^#:EO")
		width := 0
		if rest != "" && isDigit(rest[0]) {
			width, rest = int(rest[0]-'0'), rest[1:]
		}
		if rest == "" {
			return errors.New("it ends in the middle of a % code; the character itself is %%")
		}
		if err := b.addCode(rest[0], width); err != nil {
			return err
		}
		pattern = rest[1:]
	}
}

func (b *builder) addCode(code byte, width int) error {
	padded := func(f field, m meaning, maxDigits int) {
		b.add(element{kind: number, field: f, meaning: m, min: 1, max: maxDigits, padded: true})
	}
	fractionOf := func(digits int) {
		if width > 0 {
			digits = width
		}
		b.addFraction(digits)
	}
	switch code {
	case 'Y', 'G':
		b.addNumber(year, asWritten, 4, 4)
	case 'y', 'g':
		b.addNumber(year, after1969, 2, 2)
	case 'm':
		padded(month, asWritten, 2)
	case 'b', 'B', 'h':
		b.addName(month)
	case 'd', 'e':
		padded(day, asWritten, 2)
	case 'j':
		padded(dayOfYear, asWritten, 3)
	case 'a', 'A':
		b.addName(weekday)
	case 'u':
		padded(weekday, fromMonday, 1)
	case 'w':
		padded(weekday, fromSundayZero, 1)
	case 'V':
		b.weeks = weekRule{time.Monday, 4}
		padded(week, asWritten, 2)
	case 'U':
		b.weeks = weekRule{time.Sunday, 7}
		padded(week, asWritten, 2)
	case 'W':
		b.weeks = weekRule{time.Monday, 7}
		padded(week, asWritten, 2)
	case 'H', 'k':
		padded(hour, asWritten, 2)
	case 'I', 'l':
		padded(hourOfHalf, clock12, 2)
	case 'p', 'P':
		b.addName(afternoon)
	case 'M':
		padded(minute, asWritten, 2)
	case 'S':
		padded(second, asWritten, 2)
	case 'L':
		fractionOf(3)
	case 'f':
		fractionOf(6)
	case 'N':
		fractionOf(9)
	case 's':
		b.add(element{kind: epoch, field: epochSecond, min: 1})
	case 'Q':
		b.add(element{kind: epoch, field: epochSecond, min: 1, max: 3})
	case 'z', 'Z':
		b.add(element{kind: offsetOrZone})
	case 'n', 't':
		b.addText(" ", 0)
	case '%':
		b.addText("%", 0)
	case 'F':
		return b.addStrptime("%Y-%m-%d")
	case 'D', 'x':
		return b.addStrptime("%m/%d/%y")
	case 'T', 'X':
		return b.addStrptime("%H:%M:%S")
	case 'R':
		return b.addStrptime("%H:%M")
	case 'r':
		return b.addStrptime("%I:%M:%S %p")
	case 'c':
		return b.addStrptime("%a %b %e %T %Y")
	default:
		return fmt.Errorf("%%%c is no supported strptime code", code)
	}
	return nil
}
