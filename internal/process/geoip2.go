package process

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"

	"sluice/internal/config"
	"sluice/internal/process/geoip"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

type geoip2Settings struct {
	Common
	Source
	Target
	Database config.File `key:"database" alias:"geoipdb" doc:"A MaxMind database, read again when it is replaced. By default the top-level geoip2data."`
	Types    []string    `key:"types" default:"all" enum:"all,country,registered_country,represented_country,city,continent,postal,subdivisions,location,asn,registredcountry,subdivision" doc:"The parts of the result."`
	Locale   string      `key:"locale" default:"en" doc:"The language of place names."`
}

func (s *geoip2Settings) build(shared *Shared) func() worker {
	var locator geoLocator
	if database, err := openGeoDatabase(shared, cmp.Or(s.Database, shared.geoip2data)); err != nil {
		s.At.Key("database").Errorf("%v", err)
	} else {
		locator.view = database.View(s.parts(), s.Locale)
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, oneValue, func() fieldWorker { return locator })
}

func (s *geoip2Settings) parts() (parts geoip.Parts) {
	byName := map[string]geoip.Parts{
		"all": geoip.AllParts, "country": geoip.Country, "registered_country": geoip.RegisteredCountry,
		"represented_country": geoip.RepresentedCountry, "city": geoip.City, "continent": geoip.Continent,
		"postal": geoip.Postal, "subdivisions": geoip.Subdivisions, "location": geoip.Location, "asn": geoip.ASN,
		"registredcountry": geoip.RegisteredCountry, "subdivision": geoip.Subdivisions, // LogHub's spellings
	}
	for _, name := range s.Types {
		parts |= byName[name]
	}
	return cmp.Or(parts, geoip.AllParts)
}

type geoLocator struct {
	view *geoip.View
}

func (l geoLocator) apply(f *field) error {
	address, err := addressIn(f.value)
	if err != nil {
		return err
	}
	answer, err := l.view.Lookup(address)
	if answer != nil {
		f.set(answer)
	}
	return err
}

var errNotAnAddress = errors.New("the value is not an IP address")

// addressIn reads an IP address, which may stand in brackets. An IPv4 address has one form however it was written.
func addressIn(value record.Value) (netip.Addr, error) {
	raw, ok := value.Text()
	if !ok {
		return netip.Addr{}, errNotText
	}
	text := strings.TrimSpace(view(raw))
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		return netip.Addr{}, errNotAnAddress
	}
	// A zone can be any text of any length, and must not be kept in a cache.
	return address.WithZone("").Unmap(), nil
}

// geoDatabase is the resource that all steps on one file share.
type geoDatabase struct {
	*geoip.Database
	scope     telemetry.Scope
	stop      context.CancelFunc
	following sync.WaitGroup
}

func openGeoDatabase(shared *Shared, file config.File) (*geoDatabase, error) {
	if file == "" {
		return nil, errors.New("is required, unless geoip2data is set at the top level")
	}
	path, err := filepath.Abs(string(file))
	if err != nil {
		return nil, err
	}
	type key string
	return share(shared, key(path), func() (*geoDatabase, error) {
		database, err := geoip.Open(path)
		return &geoDatabase{Database: database, scope: shared.scope, stop: func() {}}, err
	})
}

func (d *geoDatabase) Start() {
	ctx, stop := context.WithCancel(context.Background())
	d.stop = stop
	d.following.Add(1)
	d.scope.Go(func() {
		defer d.following.Done()
		d.Follow(ctx, d.scope)
	})
}

func (d *geoDatabase) Close() {
	d.stop()
	d.following.Wait()
	d.Database.Close()
}
