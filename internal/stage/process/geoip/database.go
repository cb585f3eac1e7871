// Package geoip looks addresses up in a MaxMind database, and follows the file when it is replaced.
package geoip

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"sluice/internal/telemetry"
	"sluice/internal/tick"
)

const checkInterval = time.Second

// Database is one file's content, shared by any number of Views.
type Database struct {
	path string

	// mu keeps a snapshot's memory from being freed under a look-up.
	mu         sync.RWMutex
	current    *snapshot // nil once closed
	generation uint64

	// Only refresh uses these: the file as it was at the last check, and the last one found to be no database.
	lastSeen, refused version
}

// Open reads the whole file. The caller must Close the database.
func Open(path string) (*Database, error) {
	found, err := versionOf(path)
	if err != nil {
		return nil, err
	}
	current, err := readSnapshot(path, found)
	if err != nil {
		return nil, err
	}
	return &Database{path: path, current: current, lastSeen: found}, nil
}

// Close frees the content, after which look-ups fail. Follow must have returned.
func (d *Database) Close() { d.replace(nil) }

// Follow takes up each new version of the file until ctx ends. It runs at most once at a time.
func (d *Database) Follow(ctx context.Context, scope telemetry.Scope) {
	failures := scope.WarningLog("cannot read the new GeoIP database; the old data stays in use")
	for tick.Wait(ctx.Done(), checkInterval) {
		err := scope.Guard(func() error {
			replaced, err := d.refresh()
			if replaced {
				scope.Log.Info("read the new GeoIP database", "path", d.path, "built", d.current.Metadata.BuildTime().UTC())
			}
			return err
		})
		if err != nil {
			failures.Fail(err)
		}
	}
}

// refresh reads the file if it has changed and then stayed the same since the previous call.
func (d *Database) refresh() (replaced bool, err error) {
	found, err := versionOf(d.path)
	if err != nil {
		return false, err
	}
	settled := found == d.lastSeen
	d.lastSeen = found
	if !settled || found == d.current.version || found == d.refused {
		return false, nil
	}
	next, err := d.readReplacement(found)
	if err != nil {
		if errors.Is(err, errNoDatabase) {
			d.refused = found
		}
		return false, err
	}
	d.replace(next)
	return true, nil
}

func (d *Database) readReplacement(found version) (*snapshot, error) {
	next, err := readSnapshot(d.path, found)
	if err != nil {
		return nil, err
	}
	// A file half overwritten still ends in valid metadata, so only a full check finds it. That check is
	// stricter than the format, so it binds only a publisher whose last file passed it.
	if err := next.Verify(); err != nil && d.current.Verify() == nil {
		next.free()
		return nil, fmt.Errorf("%s is %w: %w", d.path, errNoDatabase, err)
	}
	return next, nil
}

func (d *Database) replace(next *snapshot) {
	d.mu.Lock()
	previous := d.current
	d.current = next
	d.generation++
	d.mu.Unlock()
	if previous != nil {
		previous.free()
	}
}
