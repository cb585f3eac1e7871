package geoip

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"os"
	"reflect"
	"testing"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/stage/process/geoip/geoiptest"
	"sluice/internal/testenv"
)

const london = geoiptest.London

func open(t testing.TB, path string) *Database {
	t.Helper()
	database, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(database.Close)
	return database
}

func publicFile(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(testenv.Data(t, "maxmind", name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func lookupJSON(t testing.TB, view *View, address string) string {
	t.Helper()
	encoded, err := view.Lookup(netip.MustParseAddr(address))
	var text bytes.Buffer
	if err == nil {
		_, err = msgp.UnmarshalAsJSON(&text, encoded)
	}
	if err != nil {
		t.Errorf("%s: %v", address, err)
	}
	return text.String()
}

type object = map[string]any

// sourceNetworks reads the JSON that a test database was built from.
func sourceNetworks(t testing.TB, name string) map[netip.Prefix]object {
	var list []map[netip.Prefix]object
	if err := json.Unmarshal(publicFile(t, name), &list); err != nil {
		t.Fatal(err)
	}
	networks := map[netip.Prefix]object{}
	for _, item := range list {
		for network, source := range item {
			if raw := network.Addr().As16(); [12]byte(raw[:12]) == [12]byte{} && network.Bits() >= 96 {
				network = netip.PrefixFrom(netip.AddrFrom4([4]byte(raw[12:])), network.Bits()-96)
			}
			networks[network.Masked()] = source
		}
	}
	return networks
}

func lastAddress(network netip.Prefix) netip.Addr {
	raw := network.Addr().AsSlice()
	for bit := network.Bits(); bit < 8*len(raw); bit++ {
		raw[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(raw)
	return last
}

// expectedAnswer states the documented shape over the source JSON, apart from the code under test.
func expectedAnswer(source object, locale string) any {
	at := func(value any, keys ...string) any {
		for _, key := range keys {
			parent, _ := value.(object)
			value = parent[key]
		}
		return value
	}
	present := func(pairs object) any {
		for key, value := range pairs {
			if value == nil {
				delete(pairs, key)
			}
		}
		if len(pairs) == 0 {
			return nil
		}
		return pairs
	}
	place := func(value any) any {
		return present(object{"code": at(value, "iso_code"), "name": at(value, "names", locale)})
	}
	answer := object{
		"country":             place(source["country"]),
		"registered_country":  place(source["registered_country"]),
		"represented_country": place(source["represented_country"]),
		"city":                at(source, "city", "names", locale),
		"continent":           at(source, "continent", "names", locale),
		"postal":              at(source, "postal", "code"),
		"location": present(object{
			"latitude": at(source, "location", "latitude"), "longitude": at(source, "location", "longitude"),
			"timezone": at(source, "location", "time_zone"), "accuracy_radius": at(source, "location", "accuracy_radius"),
		}),
		"asn": present(object{"number": source["autonomous_system_number"], "organization": source["autonomous_system_organization"]}),
	}
	subdivisions, _ := source["subdivisions"].([]any)
	for _, subdivision := range subdivisions {
		before, _ := answer["subdivisions"].([]any)
		answer["subdivisions"] = append(before, place(subdivision))
	}
	return present(answer)
}

func TestEveryPublicNetwork(t *testing.T) {
	for _, name := range []string{"GeoIP2-City-Test", "GeoLite2-ASN-Test"} {
		database, networks := open(t, testenv.Data(t, "maxmind", name+".mmdb")), sourceNetworks(t, name+".json")
		for _, locale := range []string{"en", "ja"} {
			view := database.View(Format{Parts: AllParts, Locale: locale})
			for network, source := range networks {
				for _, address := range []netip.Addr{network.Addr(), lastAddress(network)} {
					var got any
					_ = json.Unmarshal([]byte(lookupJSON(t, view, address.String())), &got) // no answer leaves it nil
					if want := expectedAnswer(source, locale); !reflect.DeepEqual(got, want) {
						t.Errorf("%s, %s in %s:\n got %v\nwant %v", name, address, network, got, want)
					}
				}
			}
		}
		if len(networks) < 200 {
			t.Errorf("%s has only %d networks", name, len(networks))
		}
	}
}

func TestPartsAndLocales(t *testing.T) {
	database := open(t, geoiptest.File(t, geoiptest.City))
	check := func(parts Parts, locale, address, want string) {
		t.Helper()
		if got := lookupJSON(t, database.View(Format{Parts: parts, Locale: locale}), address); got != want {
			t.Errorf("%s in %s: got %s, want %s", address, locale, got, want)
		}
	}
	check(Country|City, "en", london, `{"country":{"code":"GB","name":"United Kingdom"},"city":"London"}`)
	check(City, "en", "::ffff:"+london, `{"city":"London"}`)
	check(City, "FR_ca", london, `{"city":"Londres"}`)
	check(Country, "pt", london, `{"country":{"code":"GB","name":"Reino Unido"}}`)
	check(Country|City, "fi", london, `{"country":{"code":"GB"}}`)
	check(ASN, "en", london, "")
	check(AllParts, "en", "192.0.2.1", "")
}

func BenchmarkLookup(b *testing.B) {
	database := open(b, geoiptest.File(b, geoiptest.City))
	view, address := database.View(Format{Parts: AllParts, Locale: "en"}), netip.MustParseAddr(london)
	b.Run("cached", func(b *testing.B) {
		for b.Loop() {
			_, _ = view.Lookup(address)
		}
	})
	b.Run("cache_miss", func(b *testing.B) {
		for b.Loop() {
			database.generation++
			_, _ = view.Lookup(address)
		}
	})
}
