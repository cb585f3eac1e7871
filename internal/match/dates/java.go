package dates

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// addJava compiles the syntax of java.time.format.DateTimeFormatter.
func (b *builder) addJava(pattern string) error {
	var open []int // the optional sections not yet closed
	closeSection := func() {
		start := open[len(open)-1]
		open = open[:len(open)-1]
		b.elements[start].span = len(b.elements) - start - 1
		b.sealed = len(b.elements)
	}
	for pattern != "" {
		c, size := pattern[0], 1
		switch {
		case isLetter(c) && c != 'T': // T is no pattern letter, and ISO 8601 has it before the time
			size = len(pattern) - len(strings.TrimLeft(pattern, pattern[:1]))
			if err := b.addLetters(c, size); err != nil {
				return err
			}
		case c == '\'':
			var text string
			text, size = unquote(pattern)
			if size == 0 {
				return errors.New("a quote is not closed")
			}
			b.addText(text, 1)
		case c == '[':
			open = append(open, len(b.elements))
			b.add(element{kind: optional})
		case c == ']':
			if len(open) == 0 {
				return errors.New("a ] has no [; write ']' for the character itself")
			}
			closeSection()
		default:
			for size < len(pattern) && pattern[size] >= 0x80 {
				size++
			}
			b.addText(pattern[:size], 1)
		}
		pattern = pattern[size:]
	}
	for len(open) > 0 {
		closeSection()
	}
	return nil
}

// unquote reads the quoted text that pattern starts with. Its size is 0 if the quote never closes.
func unquote(pattern string) (text string, size int) {
	for i := 1; i < len(pattern); i++ {
		switch {
		case strings.HasPrefix(pattern[i:], "''"):
			i++
		case pattern[i] == '\'' && i == 1:
			return "'", 2
		case pattern[i] == '\'':
			return strings.ReplaceAll(pattern[1:i], "''", "'"), i + 1
		}
	}
	return "", 0
}

// mostLetters returns how often a pattern letter may be repeated, and 0 for one that is not read.
func mostLetters(letter byte) int {
	switch letter {
	case 'a':
		return 1
	case 'd', 'H', 'k', 'K', 'h', 'm', 's', 'w', 'V':
		return 2
	case 'D':
		return 3
	case 'y', 'u', 'Y', 'M', 'L', 'E', 'e', 'c', 'G', 'z', 'v', 'O':
		return 4
	case 'X', 'x', 'Z':
		return 5
	case 'S', 'n', 'A', 'p':
		return 9
	case 'N':
		return 14
	}
	return 0
}

func (b *builder) addLetters(letter byte, count int) error {
	most := mostLetters(letter)
	usesWeeks := letter == 'w' || (letter == 'e' || letter == 'c') && count <= 2
	switch {
	case most == 0:
		return fmt.Errorf("it is no format's name, and %c is no supported pattern letter; text goes in quotes, as in '%[1]c'", letter)
	case letter == 's' && count > most, letter == 'n' && count > 1 && count < most:
		return fmt.Errorf("%s is not the fraction of a second; that is %s", strings.Repeat(string(letter), count), strings.Repeat("S", count))
	case count > most:
		return fmt.Errorf("%c can stand at most %d times in a row", letter, most)
	case usesWeeks && b.weeks.minDays == 0:
		return fmt.Errorf("%c needs to know how the locale's country counts weeks; use en-US or, for ISO weeks, en-GB", letter)
	}
	switch letter {
	case 'y', 'u', 'Y':
		if count == 2 {
			b.addNumber(year, after2000, 2, 2)
		} else {
			b.addNumber(year, asWritten, count, 4)
		}
	case 'M', 'L':
		if count <= 2 {
			b.addNumber(month, asWritten, count, 2)
		} else {
			b.addName(month)
		}
	case 'E', 'e', 'c':
		switch {
		case letter == 'E' || count > 2:
			b.addName(weekday)
		case b.weeks.firstDay == time.Sunday:
			b.addNumber(weekday, fromSunday, count, count)
		default:
			b.addNumber(weekday, fromMonday, count, count)
		}
	case 'd':
		b.addNumber(day, asWritten, count, 2)
	case 'D':
		b.addNumber(dayOfYear, asWritten, count, 3)
	case 'w':
		b.addNumber(week, asWritten, count, 2)
	case 'G':
		b.addName(era)
	case 'a':
		b.addName(afternoon)
	case 'H':
		b.addNumber(hour, asWritten, count, 2)
	case 'k':
		b.addNumber(hour, clock24, count, 2)
	case 'K':
		b.addNumber(hourOfHalf, asWritten, count, 2)
	case 'h':
		b.addNumber(hourOfHalf, clock12, count, 2)
	case 'm':
		b.addNumber(minute, asWritten, count, 2)
	case 's':
		b.addNumber(second, asWritten, count, 2)
	case 'S':
		b.addFraction(count)
	case 'n':
		b.addNumber(nanosecond, asWritten, count, 9)
	case 'A':
		b.addNumber(nanoOfDay, milliseconds, count, 9)
	case 'N':
		b.addNumber(nanoOfDay, asWritten, count, 14)
	case 'X', 'x', 'O':
		b.add(element{kind: offset})
	case 'z', 'v', 'V', 'Z': // Logstash's ZZZ is a zone's name
		b.add(element{kind: offsetOrZone})
	case 'p':
		b.add(element{kind: spaces})
	}
	return nil
}
