// Package geoiptest writes small MaxMind databases for tests. What they say of an address is made up.
package geoiptest

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"
)

// Addresses that the databases know. Each stands for its /24 or /48.
const (
	London = "81.2.69.142"  // has every part of an answer
	Paris  = "2001:db8::17" // has only a city and a country
)

// Type is a database's type, as its metadata names it.
type Type string

// The types that Content can write.
const (
	City    Type = "GeoLite2-City"
	Country Type = "GeoLite2-Country"
	ASN     Type = "GeoLite2-ASN"
)

type (
	object = mmdbtype.Map
	text   = mmdbtype.String
)

func place(id mmdbtype.Uint32, code, english, french text) object {
	names := object{"en": english, "fr": french}
	if code == "" {
		return object{"geoname_id": id, "names": names}
	}
	return object{"geoname_id": id, "iso_code": code, "names": names}
}

func networks(kind Type) map[string]object {
	const london, paris = London + "/24", Paris + "/48"
	britain, france := place(1, "GB", "United Kingdom", "Royaume-Uni"), place(2, "FR", "France", "France")
	britain["names"].(object)["pt-BR"] = text("Reino Unido")
	switch kind {
	case ASN:
		return map[string]object{london: {"autonomous_system_number": mmdbtype.Uint32(64500), "autonomous_system_organization": text("Example Net")}}
	case Country:
		return map[string]object{london: {"country": britain}, paris: {"country": france}}
	}
	return map[string]object{
		paris: {"country": france, "city": place(3, "", "Paris", "Paris")},
		london: {
			"country":             britain,
			"registered_country":  france,
			"represented_country": place(4, "IE", "Ireland", "Irlande"),
			"city":                place(5, "", "London", "Londres"),
			"continent":           object{"geoname_id": mmdbtype.Uint32(6), "code": text("EU"), "names": object{"en": text("Europe")}},
			"postal":              object{"code": text("SE10")},
			"subdivisions":        mmdbtype.Slice{place(7, "ENG", "England", "Angleterre"), place(8, "GRE", "Greenwich", "Greenwich")},
			"location": object{
				"latitude": mmdbtype.Float64(51.5), "longitude": mmdbtype.Float64(0),
				"time_zone": text("Europe/London"), "accuracy_radius": mmdbtype.Uint16(10),
			},
		},
	}
}

// Content returns a database's bytes.
func Content(t testing.TB, kind Type) []byte {
	t.Helper()
	tree, err := mmdbwriter.New(mmdbwriter.Options{
		DatabaseType: string(kind), Description: map[string]string{"en": "For tests"},
		Languages: []string{"en", "fr", "pt-BR"}, IncludeReservedNetworks: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	for prefix, data := range networks(kind) {
		_, network, _ := net.ParseCIDR(prefix)
		if err := tree.Insert(network, data); err != nil {
			t.Fatal(err)
		}
	}
	var content bytes.Buffer
	if _, err := tree.WriteTo(&content); err != nil {
		t.Fatal(err)
	}
	return content.Bytes()
}

// File writes a database to a temporary folder, and returns its path.
func File(t testing.TB, kind Type) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), string(kind)+".mmdb")
	if err := os.WriteFile(path, Content(t, kind), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
