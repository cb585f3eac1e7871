package dates

import "time"

const (
	secondsPerDay = 24 * 60 * 60
	// RFC 3339 can write only the years 0000 to 9999.
	firstSecond = -62167219200
	lastSecond  = 253402300799

	// A text without a year may lie this far after the record's time, for wrong clocks and zones.
	maxSecondsAhead = 3 * secondsPerDay

	dateFields fieldSet = 1<<year | 1<<month | 1<<day | 1<<dayOfYear | 1<<week
)

// A "wall" time below is seconds since 1970 as a clock in the text's zone shows them, and a "date" is its midnight.

func (p *Parser) resolve(f *fields, l *layout, text []byte, near time.Time) (time.Time, error) {
	clock, nanos, ok := f.timeOfDay()
	if !ok || f.impossible {
		return time.Time{}, ErrNoSuchDate
	}
	if f.seen.has(epochSecond) {
		return f.sinceEpoch(nanos)
	}

	var date int64
	switch {
	case f.seen.has(year):
		date, ok = f.dateIn(int(f.values[year]), l.weeks)
		ok = ok && (!f.seen.has(weekday) || int64(weekdayOf(date)) == f.values[weekday])
	case f.seen&dateFields != 0:
		date, ok = f.dateInLatestYear(p.wallOf(near, f, text)-clock, l.weeks)
	default:
		midnight := time.Unix(p.wallOf(near, f, text)-clock, 0)
		date = midnight.Round(24 * time.Hour).Unix()
		if f.seen.has(weekday) {
			date -= (int64(weekdayOf(date)) - f.values[weekday] + 7) % 7 * secondsPerDay
		}
	}
	if !ok {
		return time.Time{}, ErrNoSuchDate
	}
	east, ok := p.offsetAt(date+clock, f, text)
	if !ok {
		return time.Time{}, ErrUnknownZone
	}
	return inRange(date+clock-east, nanos)
}

// isEarlyCount reports whether a count of units smaller than a second lands before March 1973, as
// any count of seconds of our era does when it is read as milliseconds.
func (f *fields) isEarlyCount() bool { return f.epochPlaces > 0 && f.values[epochSecond] < 1e8 }

func (f *fields) sinceEpoch(nanos int64) (time.Time, error) {
	seconds := f.values[epochSecond]
	// 1700000000.5 is a count of seconds, whatever the pattern's unit.
	if f.epochHasFraction && f.isEarlyCount() {
		perSecond := int64(powerOfTen(f.epochPlaces))
		seconds, nanos = seconds*perSecond+nanos*perSecond/1e9, f.epochFraction
	}
	if f.beforeEpoch {
		return inRange(-seconds, -nanos)
	}
	return inRange(seconds, nanos)
}

func inRange(seconds, nanos int64) (time.Time, error) {
	instant := time.Unix(seconds, nanos).UTC()
	if instant.Unix() < firstSecond || instant.Unix() > lastSecond {
		return time.Time{}, ErrNoSuchDate
	}
	return instant, nil
}

// wallOf returns about what a clock in the text's zone shows at an instant: an hour off at worst, around a change.
func (p *Parser) wallOf(instant time.Time, f *fields, text []byte) int64 {
	east, _ := p.offsetAt(instant.Unix(), f, text)
	return instant.Unix() + east
}

func (f *fields) timeOfDay() (seconds, nanos int64, ok bool) {
	if f.seen.has(nanoOfDay) {
		total := f.values[nanoOfDay]
		return total / 1e9, total % 1e9, total < secondsPerDay*1e9
	}
	h, m, s, nanos := f.values[hour], f.values[minute], f.values[second], f.values[nanosecond]
	if f.seen.has(hourOfHalf) && !f.seen.has(hour) {
		if f.values[hourOfHalf] > 11 || !f.seen.has(afternoon) {
			return 0, 0, false
		}
		h = f.values[hourOfHalf] + 12*f.values[afternoon]
	} else if f.seen.has(hour) && f.seen.has(afternoon) {
		// With AM or PM, the writer of H meant a 12-hour clock. 15:00 PM is clear all the same.
		if h > 12 && h/12 != f.values[afternoon] {
			return 0, 0, false
		}
		h = h%12 + 12*f.values[afternoon]
	}
	if s == 60 && m == 59 {
		s = 59 // Unix time has no leap seconds
	}
	endOfDay := h == 24 && m == 0 && s == 0 && nanos == 0
	return h*3600 + m*60 + s, nanos, (h < 24 || endOfDay) && m < 60 && s < 60
}

// dateIn returns the date that the fields name in a year, and whether that year has it.
func (f *fields) dateIn(y int, weeks weekRule) (int64, bool) {
	switch {
	case f.seen.has(dayOfYear):
		t := time.Date(y, time.January, int(f.values[dayOfYear]), 0, 0, 0, 0, time.UTC)
		return t.Unix(), t.Year() == y && f.agreesWith(t)
	case f.seen.has(week) && !f.seen.has(day):
		return f.dateInWeek(y, weeks)
	}
	m, d := time.January, 1
	if f.seen.has(month) {
		m = time.Month(f.values[month])
	}
	if f.seen.has(day) {
		d = int(f.values[day])
	}
	t := time.Date(y, m, d, 0, 0, 0, 0, time.UTC)
	// time.Date carries a day past the month's end into the next month.
	return t.Unix(), m >= 1 && m <= 12 && d >= 1 && (d <= 28 || t.Day() == d)
}

func (f *fields) agreesWith(t time.Time) bool {
	return (!f.seen.has(month) || f.values[month] == int64(t.Month())) &&
		(!f.seen.has(day) || f.values[day] == int64(t.Day()))
}

func (f *fields) dateInWeek(y int, weeks weekRule) (int64, bool) {
	date := weeks.startOfYear(y) + (f.values[week]-1)*7*secondsPerDay
	if f.seen.has(weekday) {
		date += (f.values[weekday] - int64(weeks.firstDay) + 7) % 7 * secondsPerDay
	}
	if weeks.minDays == 7 {
		// These weeks stop at the ends of the calendar year, and the days before the first are week 0.
		return date, time.Unix(date, 0).UTC().Year() == y
	}
	return date, f.values[week] >= 1 && date < weeks.startOfYear(y+1)
}

// startOfYear returns the first date of week 1.
func (w weekRule) startOfYear(y int) int64 {
	inFirstWeek := time.Date(y, time.January, w.minDays, 0, 0, 0, 0, time.UTC)
	return inFirstWeek.Unix() - int64(inFirstWeek.Weekday()-w.firstDay+7)%7*secondsPerDay
}

// dateInLatestYear returns the latest date that the fields can name, since logs come from the past.
func (f *fields) dateInLatestYear(today int64, weeks weekRule) (int64, bool) {
	const yearsBetweenLeapDays = 8 // around 2100
	latest := today + maxSecondsAhead
	lastYear := time.Unix(latest, 0).UTC().Year()
	for y := lastYear; y >= lastYear-yearsBetweenLeapDays; y-- {
		if date, ok := f.dateIn(y, weeks); ok && date <= latest {
			return date, true
		}
	}
	return 0, false
}

func weekdayOf(date int64) time.Weekday { return time.Unix(date, 0).UTC().Weekday() }
