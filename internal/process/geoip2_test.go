package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/config"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
	"sluice/internal/testenv"
)

func cityDatabase(t testing.TB) string { return testenv.Data(t, "maxmind", "GeoIP2-City-Test.mmdb") }
func asnDatabase(t testing.TB) string  { return testenv.Data(t, "maxmind", "GeoLite2-ASN-Test.mmdb") }

func geoip2Step(database, settings string) string {
	return fmt.Sprintf(`{type: geoip2, field: ip, database: %q, %s}`, database, settings)
}

func TestGeoip2(t *testing.T) {
	g := newRig(t, geoip2Step(cityDatabase(t), "destination: geo"))
	g.check(`{"ip":"2.125.160.216"}`, `{"ip":"2.125.160.216","geo":{"country":{"code":"GB","name":"United Kingdom"},`+
		`"registered_country":{"code":"FR","name":"France"},"city":"Boxford","continent":"Europe","postal":"OX1",`+
		`"subdivisions":[{"code":"ENG","name":"England"},{"code":"WBK","name":"West Berkshire"}],`+
		`"location":{"latitude":51.75,"longitude":-1.25,"timezone":"Europe/London","accuracy_radius":100}}}`)
	g.check(`{"ip":"192.0.2.1"}`, `{"ip":"192.0.2.1"}`)
	for _, bad := range []string{`"example.test"`, `"-"`, `""`, `"["`, `"2.125.160.2160"`, `7`} {
		g.checkFails(`{"ip":` + bad + `}`)
	}

	g = newRig(t, geoip2Step(cityDatabase(t), "types: [RegistredCountry, subdivision, representedcountry], locale: fr"))
	g.check(`{"ip":" [::ffff:81.2.69.142] "}`,
		`{"ip":{"registered_country":{"code":"US","name":"États-Unis"},"subdivisions":[{"code":"ENG","name":"Angleterre"}]}}`)
	newRig(t, geoip2Step(asnDatabase(t), "")).check(`{"ip":"1.128.0.1"}`, `{"ip":{"asn":{"number":1221,"organization":"Telstra Pty Ltd"}}}`)
}

func TestGeoip2StepsShareOneReader(t *testing.T) {
	shared := NewShared(telemetry.Discard(), config.File(cityDatabase(t)))
	sameFile := filepath.Dir(cityDatabase(t)) + "/./GeoIP2-City-Test.mmdb"
	g := newRigWith(t, shared, `[{type: geoip2, field: ip, types: city, destination: a}, `+
		geoip2Step(sameFile, "types: city, locale: fr, destination: b")+`]`)
	g.check(`{"ip":"81.2.69.142"}`, `{"ip":"81.2.69.142","a":{"city":"London"},"b":{"city":"Londres"}}`)
	if len(shared.resources) != 1 {
		t.Errorf("%d readers", len(shared.resources))
	}
}

func TestGeoip2FollowsItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "geo.mmdb")
	install := func(source string) {
		content, err := os.ReadFile(source)
		if err == nil {
			err = os.WriteFile(path, content, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	install(cityDatabase(t))
	g := newRig(t, geoip2Step(path, ""))
	g.check(`{"ip":"1.128.0.1"}`, `{"ip":"1.128.0.1"}`)
	install(asnDatabase(t))
	testenv.Eventually(t, "the new file is in use", func() bool {
		return strings.Contains(recordtest.JSON(g.run(`{"ip":"1.128.0.1"}`)[0]), "Telstra")
	})
}

func TestGeoip2Settings(t *testing.T) {
	checkLoadError(t, `{type: geoip2, field: ip}`, "geoip2data")
	checkLoadError(t, geoip2Step(t.TempDir()+"/absent.mmdb", ""), "no such file")
	checkLoadError(t, geoip2Step("geoip2.go", ""), "not a complete MaxMind database")
	checkLoadError(t, geoip2Step(cityDatabase(t), "types: [contry]"), `did you mean "country"`)
}

// BenchmarkLookup in the geoip package has the cost of a cache miss.
func BenchmarkGeoip2(b *testing.B) {
	log, err := os.ReadFile(testenv.Data(b, "access-log", "access.log"))
	if err != nil {
		b.Fatal(err)
	}
	var bodies []string
	for line := range strings.Lines(string(log)) {
		bodies = append(bodies, `{"ip":"`+strings.Fields(line)[0]+`"}`)
	}
	benchmark(b, geoip2Step(cityDatabase(b), "destination: geo"), bodies[:1000]...)
}
