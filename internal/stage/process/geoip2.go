package process

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/stage/process/geoip"
	"sluice/internal/telemetry"
)

type geoip2Settings struct {
	Common
	Source
	Target
	Parsing
	Database config.File `key:"database" alias:"geoipdb" doc:"A MaxMind database, read again when it is replaced. By default the top-level geoip2data."`
	Types    []string    `key:"types" default:"all" doc:"The parts of the result: all, or any of country, registered_country, represented_country, city, continent, postal, subdivisions, location and asn. A leading minus leaves one out."`
	Locale   string      `key:"locale" default:"en" doc:"The language of place names."`
	Extended bool        `key:"extended_format" doc:"Give every part as a map, and every place with its geoname_id. A continent then has its code too."`
	CodeKey  string      `key:"iso_code_key" default:"code" doc:"The key of a country's or a subdivision's ISO code."`
}

func (s *geoip2Settings) build(shared *Shared) func() worker {
	format := geoip.Format{Parts: s.parts(), Locale: s.Locale, Extended: s.Extended, CodeKey: s.CodeKey}
	if s.CodeKey == "name" || s.CodeKey == "geoname_id" {
		s.At.Key("iso_code_key").Errorf("a place has the key %s already; choose another, such as iso_code", s.CodeKey)
	}
	var view *geoip.View
	database, err := openGeoDatabase(shared, cmp.Or(s.Database, shared.geoip2data))
	if err == nil {
		view = database.View(format)
		err = database.CheckFormat(format)
	}
	if err != nil {
		s.At.Key("database").Errorf("%v", err)
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, oneValue, func() fieldWorker { return &geoLocator{view: view} })
}

// parts reads the types setting. A list that only leaves parts out starts from all of them.
func (s *geoip2Settings) parts() geoip.Parts {
	var wanted, unwanted geoip.Parts
	for i, text := range s.Types {
		name, negated := strings.CutPrefix(text, "-")
		parts, err := geoPartsNamed(name, negated)
		switch {
		case err != nil:
			s.At.Key("types").Index(i).Errorf("%v", err)
		case negated:
			unwanted |= parts
		default:
			wanted |= parts
		}
	}
	parts := cmp.Or(wanted, geoip.AllParts) &^ unwanted
	if parts == 0 {
		s.At.Key("types").Errorf("leaves out every part")
	}
	return cmp.Or(parts, geoip.AllParts)
}

func geoPartsNamed(name string, negated bool) (geoip.Parts, error) {
	byName := map[string]geoip.Parts{
		"all": geoip.AllParts, "country": geoip.Country, "registered_country": geoip.RegisteredCountry,
		"represented_country": geoip.RepresentedCountry, "city": geoip.City, "continent": geoip.Continent,
		"postal": geoip.Postal, "subdivisions": geoip.Subdivisions, "location": geoip.Location, "asn": geoip.ASN,
	}
	names := slices.Sorted(maps.Keys(byName))
	if found, ok := config.Lookup(name, names); ok {
		return byName[found], nil
	}
	// The rest are LogHub's, where types also chooses among the keys inside a part.
	switch config.Fold(name) {
	case "registredcountry":
		return geoip.RegisteredCountry, nil
	case "subdivision":
		return geoip.Subdivisions, nil
	case "name", "code":
		if negated {
			return 0, fmt.Errorf("a place always has its %s; a later modify step can remove it", name)
		}
		return 0, nil
	case "latitude", "longitude", "timezone", "accuracyradius":
		return 0, fmt.Errorf("%s is a key of the part location; write that", name)
	}
	return 0, fmt.Errorf("unknown value %q%s", name, config.Hint(name, names))
}

type geoLocator struct {
	view *geoip.View
	// recent has the answers of this run by a hash of the field's value. A client's lines come close
	// together, and a walk through a full database misses the CPU's caches.
	recent [64]struct{ value, answer record.Value }
}

func (l *geoLocator) apply(f *field) error { return f.eachItem(l.locate) }

func (l *geoLocator) locate(f *field) error {
	known := &l.recent[xxh3.Hash(f.value)%uint64(len(l.recent))]
	if !bytes.Equal(known.value, f.value) {
		address, err := addressIn(f.value)
		if err != nil {
			return err
		}
		answer, err := l.view.Lookup(address)
		if err != nil {
			return err
		}
		known.value, known.answer = f.value, answer
	}
	f.set(known.answer)
	return nil
}

// end forgets the values, which belong to the chunk.
func (l *geoLocator) end() { clear(l.recent[:]) }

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
	if strings.Contains(string(file), ":/") {
		return nil, errors.New("takes a file's path, and no URL; let geoipupdate or an init container download it")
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
