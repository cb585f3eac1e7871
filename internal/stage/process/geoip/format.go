package geoip

import (
	"fmt"
	"slices"
	"strings"
)

// Parts is a set of the things that a database can say of an address.
type Parts uint16

// The parts of an answer.
const (
	Country Parts = 1 << iota
	RegisteredCountry
	RepresentedCountry
	City
	Continent
	Postal
	Subdivisions
	Location
	ASN

	AllParts = ASN<<1 - 1

	countryParts = Country | RegisteredCountry | RepresentedCountry | Continent
	namedParts   = countryParts | City | Subdivisions
)

// Format says what goes into an answer.
type Format struct {
	Parts  Parts
	Locale string // such as en or pt-BR
	// Extended makes every part a map, gives each place its geoname_id, and keeps MaxMind's key time_zone.
	Extended bool
	// CodeKey is the key of a country's or subdivision's ISO code. Empty means "code".
	CodeKey string
}

// CheckFormat returns an error if the database is known to have none of the parts, or no names in the locale.
func (d *Database) CheckFormat(format Format) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	kind, languages := d.current.Metadata.DatabaseType, d.current.Metadata.Languages
	available := partsIn(kind) & format.Parts
	if available == 0 {
		return fmt.Errorf("a %s database has none of the parts in types; City has places, and ASN has asn", kind)
	}
	inLocale := func(key string) bool { return slices.Contains(languages, key) }
	if available&namedParts != 0 && len(languages) > 0 && !slices.ContainsFunc(localeKeys(format.Locale), inLocale) {
		return fmt.Errorf("it has no names in the locale %q; choose from %s", format.Locale, strings.Join(languages, ", "))
	}
	return nil
}

// partsIn returns what a type of database can hold. Of other publishers' types, nothing is known.
func partsIn(databaseType string) Parts {
	switch strings.TrimSuffix(databaseType, "-Test") {
	case "GeoLite2-ASN", "GeoIP2-ISP":
		return ASN
	case "GeoLite2-Country", "GeoIP2-Country":
		return countryParts
	case "GeoLite2-City", "GeoIP2-City":
		return AllParts &^ ASN
	}
	return AllParts
}

// localeKeys returns the keys under which a database may hold a locale's names, best first.
func localeKeys(locale string) []string {
	tag, _, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(locale), "_", "-"), ".") // as in en_US.UTF-8
	language, country, hasCountry := strings.Cut(tag, "-")
	keys := []string{language}
	if hasCountry {
		keys = []string{language + "-" + strings.ToUpper(country), language}
	}
	// MaxMind has these two languages only with a country.
	switch language {
	case "pt":
		keys = append(keys, "pt-BR")
	case "zh":
		keys = append(keys, "zh-CN")
	}
	return keys
}
