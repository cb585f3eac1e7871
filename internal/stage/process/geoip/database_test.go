package geoip

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/stage/process/geoip/geoiptest"
)

const (
	fromCityFile    = `{"country":{"code":"GB","name":"United Kingdom"},"city":"London"}`
	fromCountryFile = `{"country":{"code":"GB","name":"United Kingdom"}}`
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// mounted lays the City database out as Kubernetes mounts a volume, and opens it.
func mounted(t *testing.T) (path string, database *Database, view *View) {
	folder := t.TempDir()
	path = filepath.Join(folder, "geo.mmdb")
	must(t, os.Mkdir(folder+"/..1", 0o700), os.WriteFile(folder+"/..1/geo.mmdb", geoiptest.Content(t, geoiptest.City), 0o600),
		os.Symlink("..1", folder+"/..data"), os.Symlink("..data/geo.mmdb", path))
	database = open(t, path)
	view = database.View(Format{Parts: Country | City, Locale: "en"})
	expect(t, view, fromCityFile)
	return path, database, view
}

func expect(t *testing.T, view *View, want string) {
	t.Helper()
	if got := lookupJSON(t, view, london); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// settle checks the file twice, as it takes to trust a change.
func settle(database *Database) error {
	_, first := database.refresh()
	_, second := database.refresh()
	return errors.Join(first, second)
}

func TestFollowsAReplacement(t *testing.T) {
	next := geoiptest.Content(t, geoiptest.Country)
	for name, replace := range map[string]func(path string) error{
		"in place": func(path string) error { return os.WriteFile(path, next, 0o600) },
		"renamed over": func(path string) error {
			return errors.Join(os.WriteFile(path+".new", next, 0o600), os.Rename(path+".new", path))
		},
		"volume swap": func(path string) error {
			folder := filepath.Dir(path)
			return errors.Join(os.Mkdir(folder+"/..2", 0o700), os.WriteFile(folder+"/..2/geo.mmdb", next, 0o600),
				os.Symlink("..2", folder+"/..next"), os.Rename(folder+"/..next", folder+"/..data"), os.RemoveAll(folder+"/..1"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path, database, view := mounted(t)
			must(t, replace(path))
			if replaced, err := database.refresh(); replaced || err != nil {
				t.Errorf("a file that had only just changed was read: %v", err)
			}
			must(t, settle(database))
			expect(t, view, fromCountryFile)
		})
	}
}

func TestCachedAnswersEndWithTheirFile(t *testing.T) {
	path, database, view := mounted(t)
	before, err := os.Stat(path)
	time.Sleep(20 * time.Millisecond) // file times move in ticks
	sameLayout := bytes.ReplaceAll(geoiptest.Content(t, geoiptest.City), []byte("London"), []byte("Londyn"))
	must(t, err, os.WriteFile(path, sameLayout, 0o600), os.Chtimes(path, time.Time{}, before.ModTime()), settle(database))
	expect(t, view, strings.Replace(fromCityFile, "London", "Londyn", 1))
}

func TestABadReplacementLeavesTheOldData(t *testing.T) {
	old, next := geoiptest.Content(t, geoiptest.City), geoiptest.Content(t, geoiptest.Country)
	half := next[:bytes.Index(next, []byte("Royaume"))] // past the search tree, which the two have in common
	for name, content := range map[string][]byte{
		"half written":     half,
		"half overwritten": append(bytes.Clone(half), old[len(half):]...),
		"with a hole":      append(make([]byte, len(half)), next[len(half):]...),
		"empty":            {},
		"removed":          nil,
	} {
		t.Run(name, func(t *testing.T) {
			path, database, view := mounted(t)
			if content == nil {
				must(t, os.Remove(path))
			} else {
				must(t, os.WriteFile(path, content, 0o600))
			}
			if err := settle(database); err == nil || !strings.Contains(err.Error(), path) {
				t.Errorf("got %v", err)
			}
			expect(t, view, fromCityFile)
			expect(t, database.View(Format{Parts: Country | City, Locale: "en"}), fromCityFile) // past the cache

			must(t, os.WriteFile(path, next, 0o600), settle(database))
			expect(t, view, fromCountryFile)
		})
	}
}

func TestLookupsDuringReplacements(t *testing.T) {
	path, database, view := mounted(t)
	ctx, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	for range 2 {
		readers.Go(func() {
			for ctx.Err() == nil {
				if got := lookupJSON(t, view, london); got != fromCityFile && got != fromCountryFile {
					t.Errorf("got %s", got)
					return
				}
			}
		})
	}
	for range 10 {
		must(t, os.WriteFile(path, geoiptest.Content(t, geoiptest.Country), 0o600), settle(database))
		must(t, os.WriteFile(path, geoiptest.Content(t, geoiptest.City), 0o600), settle(database))
	}
	expect(t, view, fromCityFile)
}

func TestOpenAndClose(t *testing.T) {
	path, database, view := mounted(t)
	database.Close()
	if _, err := view.Lookup(netip.MustParseAddr(london)); !errors.Is(err, errClosed) {
		t.Errorf("after Close: %v", err)
	}
	must(t, os.WriteFile(path, []byte("<html>Unauthorized</html>"), 0o600))
	for _, bad := range []string{path, filepath.Dir(path), path + ".missing"} {
		if _, err := Open(bad); err == nil || !strings.Contains(err.Error(), bad) {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}
