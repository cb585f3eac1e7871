package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/record/recordtest"
	"sluice/internal/stage/process/geoip/geoiptest"
	"sluice/internal/telemetry"
	"sluice/internal/testenv"
)

func cityDatabase(t testing.TB) string { return geoiptest.File(t, geoiptest.City) }

func geoip2Step(database, settings string) string {
	return fmt.Sprintf(`{type: geoip2, field: ip, database: %q, %s}`, database, settings)
}

func TestGeoip2(t *testing.T) {
	g := newRig(t, geoip2Step(cityDatabase(t), "destination: geo"))
	g.check(`{"ip":"81.2.69.142"}`, `{"ip":"81.2.69.142","geo":{"country":{"code":"GB","name":"United Kingdom"},`+
		`"registered_country":{"code":"FR","name":"France"},"represented_country":{"code":"IE","name":"Ireland"},`+
		`"city":"London","continent":"Europe","postal":"SE10",`+
		`"subdivisions":[{"code":"ENG","name":"England"},{"code":"GRE","name":"Greenwich"}],`+
		`"location":{"latitude":51.5,"longitude":0.0,"timezone":"Europe/London","accuracy_radius":10}}}`)
	g.check(`{"ip":"192.0.2.1"}`, `{"ip":"192.0.2.1"}`)
	for _, bad := range []string{`"example.test"`, `"-"`, `""`, `"["`, `"81.2.69.1420"`, `"81.2.69.142:http"`, `7`} {
		g.checkFails(`{"ip":` + bad + `}`)
	}
	newRig(t, geoip2Step(geoiptest.File(t, geoiptest.ASN), "locale: fi")).
		check(`{"ip":"81.2.69.142"}`, `{"ip":{"asn":{"number":64500,"organization":"Example Net"}}}`)
}

func TestGeoip2TypesAndFormats(t *testing.T) {
	for settings, want := range map[string]string{
		"types: [RegistredCountry, representedcountry], locale: fr":                                              `"registered_country":{"code":"FR","name":"France"},"represented_country":{"code":"IE","name":"Irlande"}`,
		"types: [name, code, country], isoCodeKey: iso":                                                          `"country":{"iso":"GB","name":"United Kingdom"}`,
		"types: [city, postal, -postal]":                                                                         `"city":"London"`,
		"types: [all, -country, -registered_country, -represented_country, -continent, -subdivision, -location]": `"city":"London","postal":"SE10"`,
		"types: [-country, -registered_country, -represented_country, -city, -subdivision, -location]":           `"continent":"Europe","postal":"SE10"`,
		"types: [country, city, continent, postal], extendedFormat: true, isoCodeKey: iso": `"country":{"iso":"GB","name":"United Kingdom","geoname_id":1},` +
			`"city":{"name":"London","geoname_id":5},"continent":{"code":"EU","name":"Europe","geoname_id":6},"postal":{"code":"SE10"}`,
	} {
		newRig(t, geoip2Step(cityDatabase(t), settings)).check(`{"ip":"81.2.69.142"}`, `{"ip":{`+want+`}}`)
	}
}

func TestGeoip2ReadsAddressesAsLogsWriteThem(t *testing.T) {
	g := newRig(t, geoip2Step(cityDatabase(t), "types: city"))
	for city, texts := range map[string][]string{
		"London": {
			"81.2.69.142:55220", " [::ffff:81.2.69.142] ", "::ffff:81.2.69.142", "::ffff:81.2.69.142:80",
			"81.2.69.142, 2001:db8::17", "unknown,81.2.69.142:80, 10.0.0.1",
		},
		"Paris": {"2001:db8::17", "[2001:db8::17]:80", "2001:db8::17:80", "2001:db8::17%eth0.1, 81.2.69.142"},
	} {
		for _, text := range texts {
			g.check(`{"ip":"`+text+`"}`, `{"ip":{"city":"`+city+`"}}`)
		}
	}
	g.check(`{"ip":["81.2.69.142","192.0.2.1"]}`, `{"ip":[{"city":"London"},"192.0.2.1"]}`)
}

func TestGeoip2StepsShareOneReader(t *testing.T) {
	path := cityDatabase(t)
	shared := NewShared(telemetry.Discard(), config.File(path))
	sameFile := filepath.Dir(path) + "/./" + filepath.Base(path)
	g := newRigWith(t, shared, `[{type: geoip2, field: ip, types: city, destination: a}, `+
		geoip2Step(sameFile, "types: city, locale: fr, destination: b")+`]`)
	g.check(`{"ip":"81.2.69.142"}`, `{"ip":"81.2.69.142","a":{"city":"London"},"b":{"city":"Londres"}}`)
	if len(shared.resources) != 1 {
		t.Errorf("%d readers", len(shared.resources))
	}
}

func TestGeoip2FollowsItsFile(t *testing.T) {
	path := cityDatabase(t)
	g := newRig(t, geoip2Step(path, ""))
	if err := os.WriteFile(path, geoiptest.Content(t, geoiptest.ASN), 0o600); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the new file is in use", func() bool {
		return strings.Contains(recordtest.JSON(g.run(`{"ip":"81.2.69.142"}`)[0]), "Example Net")
	})
}

func TestGeoip2Settings(t *testing.T) {
	checkLoadError(t, `{type: geoip2, field: ip}`, "geoip2data")
	checkLoadError(t, geoip2Step(t.TempDir()+"/absent.mmdb", ""), "no such file")
	checkLoadError(t, geoip2Step("geoip2.go", ""), "not a complete MaxMind database")
	checkLoadError(t, geoip2Step("https://example.test/a.mmdb", ""), "no URL")
	for settings, want := range map[string]string{
		"types: [contry]":   `did you mean "country"`,
		"types: [-all]":     "leaves out every part",
		"types: [-name]":    "modify",
		"types: [latitude]": "the part location",
		"types: [asn]":      "has none of the parts",
		"locale: english":   "choose from en, fr, pt-BR",
		"isoCodeKey: name":  "choose another",
	} {
		checkLoadError(t, geoip2Step(cityDatabase(t), settings), want)
	}
}

// BenchmarkLookup in the geoip package has the cost of a cache miss.
func BenchmarkGeoip2(b *testing.B) {
	var bodies []string
	for i := range 250 {
		bodies = append(bodies, fmt.Sprintf(`{"ip":"81.2.69.%d"}`, i), fmt.Sprintf(`{"ip":"203.0.113.%d"}`, i))
	}
	benchmark(b, geoip2Step(cityDatabase(b), "destination: geo"), bodies...)
}
