package output_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/testenv/forwardtest"
	"sluice/internal/testenv/mongotest"
)

// destination is what an output under test writes to.
type destination interface {
	// settings returns the inside of a YAML map that points an output here.
	settings() string
	// stop makes writes fail, and hang makes them wait. resume ends either.
	stop()
	hang()
	resume()
	// received returns the records that have arrived, each tag's in their order.
	received() []arrival
}

// destinations starts a destination for each output type. A new type needs a line here.
var destinations = map[string]func(*testing.T) destination{
	"file": func(t *testing.T) destination { return &fileDestination{t: t, dir: filepath.Join(t.TempDir(), "logs")} },
	"forward": func(t *testing.T) destination {
		return &peers{t, []*forwardtest.Receiver{forwardtest.Start(t), forwardtest.Start(t)}}
	},
	"mongo": func(t *testing.T) destination { return &database{t: t, server: mongotest.Start(t)} },
}

type fileDestination struct {
	t    *testing.T
	dir  string
	undo func() error
}

func (f *fileDestination) path() string     { return filepath.Join(f.dir, "out.jsonl") }
func (f *fileDestination) settings() string { return fmt.Sprintf("path: %q", f.path()) }

// stop puts a file where the folder belongs.
func (f *fileDestination) stop() {
	must(f.t, os.WriteFile(f.dir, nil, 0o600))
	f.undo = func() error { return os.Remove(f.dir) }
}

// hang takes the lock that writers share.
func (f *fileDestination) hang() {
	held, err := os.Open(f.path())
	must(f.t, err)
	must(f.t, syscall.Flock(int(held.Fd()), syscall.LOCK_EX))
	f.undo = held.Close
}

func (f *fileDestination) resume() { must(f.t, f.undo()) }

func (f *fileDestination) received() (all []arrival) {
	text, err := os.ReadFile(f.path())
	must(f.t, err)
	for raw := range bytes.Lines(text) {
		var line struct {
			Tag    string
			Time   time.Time
			Record struct{ Log string }
		}
		must(f.t, json.Unmarshal(raw, &line))
		all = append(all, arrival{line.Tag, line.Time.UnixMilli(), line.Record.Log})
	}
	return all
}

type peers struct {
	t         *testing.T
	receivers []*forwardtest.Receiver
}

func (p *peers) settings() string {
	return fmt.Sprintf("servers: [%q, %q], heartbeat_interval: 20ms, recover_wait: 0", p.receivers[0].Addr, p.receivers[1].Addr)
}

func (p *peers) stop() {
	for _, r := range p.receivers {
		r.Stop()
	}
}

func (p *peers) hang() {
	for _, r := range p.receivers {
		r.Set(forwardtest.Silent)
	}
}

func (p *peers) resume() {
	for _, r := range p.receivers {
		r.Set(forwardtest.Ack)
		must(p.t, r.Listen())
	}
}

func (p *peers) received() (all []arrival) {
	for _, receiver := range p.receivers {
		for _, r := range receiver.Records() {
			all = append(all, arrival{r.Tag, r.Time.UnixMilli(), fmt.Sprint(r.Body["log"])})
		}
	}
	return all
}

type database struct {
	t      *testing.T
	server *mongotest.Server
	undo   func()
}

func (d *database) settings() string {
	return fmt.Sprintf(`connection_string: %q, collection: "$TAG"`, d.server.URI("logs"))
}

func (d *database) stop() {
	d.server.Kill()
	d.undo = d.server.Restart
}

func (d *database) hang() {
	d.server.Process.Signal(syscall.SIGSTOP)
	d.undo = func() { d.server.Process.Signal(syscall.SIGCONT) }
}

func (d *database) resume() { d.undo() }

func (d *database) received() (all []arrival) {
	ctx, logs := d.t.Context(), d.server.Client().Database("logs")
	names, err := logs.ListCollectionNames(ctx, bson.D{})
	must(d.t, err)
	for _, name := range names {
		cursor, err := logs.Collection(name).Find(ctx, bson.D{})
		must(d.t, err)
		for cursor.Next(ctx) {
			millis, log := cursor.Current.Lookup("time").DateTime(), cursor.Current.Lookup("log").StringValue()
			all = append(all, arrival{name, millis, log})
		}
		must(d.t, cursor.Err())
	}
	return all
}
