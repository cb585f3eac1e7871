package mongotail

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/testenv"
	"sluice/internal/testenv/certtest"
	"sluice/internal/testenv/mongotest"
)

func TestStandalone(t *testing.T) {
	t.Parallel()
	server := mongotest.Start(t)
	test := func(name string, body func(*testing.T, table)) {
		t.Run(name, func(t *testing.T) { body(t, newTable(t, server.Client(), server.URI("logs"))) })
	}

	test("resumes by position", func(_ *testing.T, c table) { resumesByPosition(c.createCapped(100).insert(9)) })
	test("empty at the start", func(_ *testing.T, c table) { resumesByPosition(c.createCapped(100)) })
	test("position in a collection", func(_ *testing.T, c table) {
		c.keys = c.keys.with("id_store_file", "").with("id_store_collection", "positions")
		resumesByPosition(c.createCapped(100).insert(9))
	})
	test("missing at the start", func(_ *testing.T, c table) {
		start(c.t, c.keys).stop()
		c.createCapped(100).insert(5, 3)
		start(c.t, c.keys).expect(5, 3).expectQuiet()
	})
	test("ids of any type", func(t *testing.T, c table) {
		c.createCapped(100)
		start(t, c.keys).stop()
		for _, id := range []struct{ value, text any }{
			{"a\n\"b", "a\n\"b"}, {int64(1) << 60, 1 << 60}, {2.5, 2.5}, {nil, "null"}, {bson.MinKey{}, "MinKey"},
			{bson.D{{Key: "z", Value: 1}, {Key: "a", Value: int64(2)}}, `{"z":1,"a":2}`},
			{bson.Binary{Data: []byte{0xff}}, "/w=="}, {bson.DateTime(-1), "1969-12-31T23:59:59.999Z"}, {"last", "last"},
		} {
			c.insert(id.value)
			start(t, c.keys).expect(id.text).expectQuiet().stop()
		}
	})
	test("the saved document is overwritten", func(t *testing.T, c table) {
		r := start(t, c.createCapped(3).keys)
		c.insert(9)
		r.expect(9).stop()
		c.insert(8, 7, 6, 5)
		start(t, c.keys).expect(7, 6, 5).awaitLog("overwritten: _id 9")
	})
	test("created again with the same ids", func(t *testing.T, c table) {
		r := start(t, c.createCapped(100).keys)
		c.insert(2)
		r.expect(2).stop()
		must(t, c.Drop(t.Context()))
		c.createCapped(100).insert(1, 2)
		r = start(t, c.keys).expect(1, 2).awaitLog("dropped and created again")
		must(t, c.Drop(t.Context()))
		c.createCapped(100).insert(7)
		r.expect(1, 2, 7)
	})
	test("resuming does not download what came before", func(t *testing.T, c table) {
		start(t, c.createCapped(30000).insertPadded(200, falling(100000, 30000)...).keys).stop()
		c.insert(falling(500, 500)...)
		sent := func() int64 {
			return server.Admin(bson.D{{Key: "serverStatus", Value: 1}}).Lookup("network", "bytesOut").AsInt64()
		}
		before := sent()
		start(t, c.keys).expect(falling(500, 500)...).expectQuiet()
		if size := sent() - before; size > 1<<20 {
			t.Errorf("the server sent %d bytes", size)
		}
	})
	test("resumes while writers turn the collection over", func(t *testing.T, c table) {
		start(t, c.createCapped(20000).insert(falling(200000, 20000)...).keys).stop()
		written := make(chan struct{})
		go func() {
			defer close(written)
			for first := 15000; first > 0; first -= 500 {
				c.insert(falling(first, 500)...)
			}
		}()
		var got []string
		for writing := true; writing; {
			select {
			case <-written:
				writing = false
			default:
			}
			r := start(t, c.keys)
			testenv.Eventually(t, "a record", func() bool { r.Poll(); return len(r.ids) > 0 || len(got) == 15000 })
			r.expectQuiet().stop()
			got = append(got, r.ids...)
		}
		r := start(t, c.keys)
		r.ids = got
		r.expect(falling(15000, 15000)...)
	})
	test("following gets ahead of the writers at once", func(t *testing.T, c table) {
		readsAheadOfWriters(c, 150, func(p *printer, s source, each func(bson.Raw) error) error {
			p.deliver = func(_ context.Context, document bson.Raw, _ position) error { return each(document) }
			return p.readCapped(t.Context(), s)
		})
	})
	test("printing gets ahead of the writers at once", func(t *testing.T, c table) {
		readsAheadOfWriters(c, 100, func(p *printer, s source, each func(bson.Raw) error) error {
			return p.find(t.Context(), s, each)
		})
	})
	test("a lost cursor is opened again", func(t *testing.T, c table) {
		r := start(t, c.createCapped(100).insert(9).keys)
		c.insert(5)
		r.expect(5)
		server.FailCommand(bson.M{"times": 1}, bson.M{"failCommands": bson.A{"getMore"}, "errorCode": codeCursorNotFound})
		c.insert(3)
		r.expect(5, 3)
		c.insert(4)
		r.expect(5, 3, 4).expectQuiet()
	})
	test("not capped", func(t *testing.T, c table) {
		start(t, c.insert(1).keys).awaitLog("it is not capped, and a standalone server has no change streams")
	})

	test("the original's id file", func(t *testing.T, c table) {
		id := bson.NewObjectID()
		c.createCapped(100).insert(1, id, 2)
		must(t, os.WriteFile(c.keys["id_store_file"], []byte(id.Hex()), 0o600))
		start(t, c.keys).expect(2).expectQuiet()
	})
	test("the original's capped id collection", func(t *testing.T, c table) {
		older, newer := bson.NewObjectID(), bson.NewObjectID()
		c.createCapped(100).insert(older, newer, 2)
		must(t, c.Database().CreateCollection(t.Context(), "last_id", options.CreateCollection().SetCapped(true).SetSizeInBytes(4096)))
		_, err := c.Database().Collection("last_id").InsertMany(t.Context(), []bson.M{{"last_id": older.Hex()}, {"last_id": newer.Hex()}})
		must(t, err)
		section := c.keys.with("id_store_file", "").with("id_store_collection", "last_id")
		start(t, section).expect(2).stop()
		c.insert("an id of another size")
		start(t, section).expect("an id of another size").expectQuiet()
	})
	test("another collection's position", func(t *testing.T, c table) {
		start(t, c.keys.with("collection", "other")).stop()
		r := start(t, c.createCapped(100).insert(1).keys).awaitLog("for another collection")
		c.insert(2)
		r.expect(2)
	})
	test("a reload needs no store", func(t *testing.T, c table) {
		var registry Registry
		section := c.createCapped(100).keys.with("id_store_file", "")
		ahead, behind := startIn(t, &registry, section), startIn(t, &registry, section)
		c.insert(5)
		ahead.expect(5)
		behind.stop()
		ahead.stop()
		c.insert(3)
		startIn(t, &registry, section).expect(3)
		startIn(t, &registry, section).expect(5, 3)
	})
	test("two inputs cannot share a position", func(t *testing.T, c table) {
		var registry Registry
		section := c.createCapped(100).keys.with("id_store_file", "").with("id_store_collection", "positions")
		startIn(t, &registry, section)
		if tryStart(t, &registry, section).awaitLog("another input keeps its position").Input != nil {
			t.Error("the second input started")
		}
		startIn(t, &registry, section.with("id", "second"))
	})

	test("what the engine has not taken is read again", func(t *testing.T, c table) {
		r := start(t, c.createCapped(100).keys)
		c.insert(5)
		r.expect(5).stuck = true
		c.insert(3)
		testenv.Eventually(t, "the second record", func() bool { r.Poll(); return len(r.ids) == 2 })
		r.stop()
		start(t, c.keys).expect(3)
	})
	test("what the host refuses is offered again", func(t *testing.T, c table) {
		r := start(t, c.createCapped(100).keys)
		r.refusing = errors.New("full")
		c.insert(5, 3)
		testenv.Eventually(t, "a refusal", func() bool { r.Poll(); return strings.Contains(r.log.String(), "offer them again") })
		r.refusing = nil
		r.expect(5, 3)
	})
	test("what met a full disk is offered again", func(t *testing.T, c table) {
		r := start(t, c.createCapped(100).keys)
		c.insert(5)
		testenv.Eventually(t, "a record", func() bool { r.Poll(); return len(r.ids) == 1 })
		r.full = true // the record was counted, and then could not be written
		c.insert(3)
		for range 3 * stallPolls {
			r.Poll()
		}
		if len(r.ids) != 1 || r.tracker.confirmed != nil {
			t.Fatalf("on a full disk it appended %v, and moved to %v", r.ids, r.tracker.confirmed)
		}
		r.full = false
		r.awaitLog("offer them again").expect(5, 5, 3)
	})
	test("a backlog waits in the server", func(t *testing.T, c table) {
		const pollSize, count = 2 << 20, 4000
		r := start(t, c.createCapped(count).keys.with("poll_size", "2m"))
		r.Pause()
		c.insertPadded(5000, falling(count, count)...)
		testenv.Eventually(t, "a full queue", r.buffer.full)
		r.Poll()
		if len(r.ids) > 0 {
			t.Fatal("a paused input handed over records")
		}
		r.Resume()
		r.stuck = true
		for range 5 {
			r.Poll()
		}
		if size := len(r.ids) * 5000; size == 0 || size > pollSize+batchSize {
			t.Fatalf("%d bytes were handed to an engine that takes nothing", size)
		}
		r.stuck, r.taken = false, int64(len(r.ids))
		r.expect(falling(count, count)...)
		if r.largest > batchSize {
			t.Errorf("%d bytes were appended at once", r.largest)
		}
	})
	test("a poll lets go of what the engine has taken", func(t *testing.T, c table) {
		const count = 300
		r := start(t, c.createCapped(count).keys.with("poll_size", "16m"))
		c.insertPadded(100_000, falling(count, count)...)
		testenv.Eventually(t, "a full queue", r.buffer.full)
		r.expect(falling(count, count)...)
		if r.largestRound > readAhead {
			t.Errorf("it held %d bytes that were counted, and appended more", r.largestRound)
		}
	})
	test("a failing store is tried again", func(t *testing.T, c table) {
		section := c.createCapped(100).keys.with("id_store_file", "").with("id_store_collection", "positions")
		server.FailCommand("alwaysOn", bson.M{"failCommands": bson.A{"update"}, "errorCode": 13})
		r := start(t, section).awaitLog("cannot save the position")
		server.FailCommand("off", bson.M{})
		testenv.Eventually(t, "a saved position", func() bool {
			r.Poll()
			at, err := r.saver.store.load(context.Background())
			return err == nil && at != nil
		})
	})

	test("server restart", func(t *testing.T, c table) {
		c.keys = c.keys.with("id_store_file", "").with("id_store_collection", "positions")
		r := start(t, c.createCapped(100).keys)
		c.insert(5)
		r.expect(5)
		server.Restart()
		c.insert(3)
		r.expect(5, 3).stop()

		c.insert(1)
		server.Stop()
		r = start(t, c.keys).awaitLog("cannot read the position")
		server.Restart()
		r.expect(1).awaitLog("following the collection again")
	})
}

// resumesByPosition inserts 5, restarts, and expects 3 and no second 5.
func resumesByPosition(c table) {
	c.t.Helper()
	r := start(c.t, c.keys)
	c.insert(5)
	r.expect(5).expectQuiet().stop()
	c.insert(3)
	r = start(c.t, c.keys).expect(3)
	c.insert(4)
	r.expect(3, 4).expectQuiet()
}

func TestLoginAndTLS(t *testing.T) {
	t.Parallel()
	authority := certtest.NewAuthority(t)
	server := mongotest.StartSecure(t, authority)
	c := newTable(t, server.Client(), server.URI("admin")).createCapped(100)
	server.Admin(bson.D{{Key: "createUser", Value: "reader"}, {Key: "pwd", Value: "right-secret"}, {Key: "roles", Value: bson.A{bson.M{"role": "read", "db": "logs"}}}})
	c.keys = c.keys.with("database", "logs").with("user", "reader").with("ssl", "on").with("ssl_ca_cert", authority.File)

	r := start(t, c.keys.with("password", "wrong-secret")).awaitLog("AuthenticationFailed")
	r.stop()
	if strings.Contains(r.log.String(), "wrong-secret") {
		t.Error("the password is in the log")
	}
	c.keys = c.keys.with("password", "right-secret")
	resumesByPosition(c)
}

// readsAheadOfWriters expects count documents from a full collection of 100, whose older half is
// overwritten as soon as the first has come.
func readsAheadOfWriters(c table, count int, read func(p *printer, s source, each func(bson.Raw) error) error) {
	r := start(c.t, c.createCapped(100).insert(falling(1000, 100)...).keys)
	p := &printer{follower: newFollower(r.settings, r.conn, r.scope), choice: PrintOptions{Count: All}}
	s, err := p.inspect(c.t.Context())
	must(c.t, err)
	var ids []any
	enough := errors.New("enough")
	err = read(p, s, func(document bson.Raw) error {
		if len(ids) == 0 {
			c.insert(falling(900, 50)...)
		}
		ids = append(ids, int(document.Lookup("_id").AsInt64()))
		if len(ids) == count {
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) || !slices.Equal(ids, falling(1000, count)) {
		c.t.Errorf("got %v, and then %v", ids, err)
	}
}
