package dates

// abbreviations are fixed offsets: PDT is seven hours west in January too.
// IST is missing on purpose, since India, Ireland and Israel all write it.
var abbreviations = [...]struct {
	short       string
	minutesEast int64
	long        string
}{
	{"PST", -8 * 60, "Pacific Standard Time"},
	{"PDT", -7 * 60, "Pacific Daylight Time"},
	{"MST", -7 * 60, "Mountain Standard Time"},
	{"MDT", -6 * 60, "Mountain Daylight Time"},
	{"CST", -6 * 60, "Central Standard Time"},
	{"CDT", -5 * 60, "Central Daylight Time"},
	{"EST", -5 * 60, "Eastern Standard Time"},
	{"EDT", -4 * 60, "Eastern Daylight Time"},
	{"AST", -4 * 60, "Atlantic Standard Time"},
	{"ADT", -3 * 60, "Atlantic Daylight Time"},
	{"NST", -3*60 - 30, "Newfoundland Standard Time"},
	{"NDT", -2*60 - 30, "Newfoundland Daylight Time"},
	{"AKST", -9 * 60, "Alaska Standard Time"},
	{"AKDT", -8 * 60, "Alaska Daylight Time"},
	{"HST", -10 * 60, "Hawaii-Aleutian Standard Time"},
	{"HDT", -9 * 60, "Hawaii-Aleutian Daylight Time"},
	{"BRT", -3 * 60, "Brasilia Standard Time"},
	{"ART", -3 * 60, "Argentina Standard Time"},
	{"UTC", 0, "Coordinated Universal Time"},
	{"GMT", 0, "Greenwich Mean Time"},
	{"BST", 1 * 60, "British Summer Time"},
	{"WET", 0, "Western European Standard Time"},
	{"WEST", 1 * 60, "Western European Summer Time"},
	{"CET", 1 * 60, "Central European Standard Time"},
	{"CEST", 2 * 60, "Central European Summer Time"},
	{"MEZ", 1 * 60, "Mitteleuropäische Normalzeit"},
	{"MESZ", 2 * 60, "Mitteleuropäische Sommerzeit"},
	{"EET", 2 * 60, "Eastern European Standard Time"},
	{"EEST", 3 * 60, "Eastern European Summer Time"},
	{"MSK", 3 * 60, "Moscow Standard Time"},
	{"WAT", 1 * 60, "West Africa Standard Time"},
	{"CAT", 2 * 60, "Central Africa Time"},
	{"SAST", 2 * 60, "South Africa Standard Time"},
	{"EAT", 3 * 60, "East Africa Time"},
	{"PKT", 5 * 60, "Pakistan Standard Time"},
	{"", 5*60 + 30, "India Standard Time"},
	{"WIB", 7 * 60, "Western Indonesia Time"},
	{"", 8 * 60, "China Standard Time"},
	{"HKT", 8 * 60, "Hong Kong Standard Time"},
	{"SGT", 8 * 60, "Singapore Standard Time"},
	{"JST", 9 * 60, "Japan Standard Time"},
	{"KST", 9 * 60, "Korean Standard Time"},
	{"AWST", 8 * 60, "Australian Western Standard Time"},
	{"ACST", 9*60 + 30, "Australian Central Standard Time"},
	{"ACDT", 10*60 + 30, "Australian Central Daylight Time"},
	{"AEST", 10 * 60, "Australian Eastern Standard Time"},
	{"AEDT", 11 * 60, "Australian Eastern Daylight Time"},
	{"NZST", 12 * 60, "New Zealand Standard Time"},
	{"NZDT", 13 * 60, "New Zealand Daylight Time"},
}

func findAbbreviation(name []byte) (secondsEast int64, found bool) {
	for i := range abbreviations {
		a := &abbreviations[i]
		if len(name) == len(a.short) && scanLiteral(a.short, name, 0) != noMatch ||
			len(name) == len(a.long) && scanLiteral(a.long, name, 0) != noMatch {
			return a.minutesEast * 60, true
		}
	}
	return 0, false
}

// longNameLength returns the length of the spelled-out zone that text starts with, or 0.
func longNameLength(text []byte) int {
	for i := range abbreviations {
		if end := scanLiteral(abbreviations[i].long, text, 0); end != noMatch {
			return end
		}
	}
	return 0
}
