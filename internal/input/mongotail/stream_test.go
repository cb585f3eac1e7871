package mongotail

import (
	"os"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/testenv"
	"sluice/internal/testenv/mongotest"
)

func TestReplicaSet(t *testing.T) {
	t.Parallel()
	set := mongotest.StartReplicaSet(t, 1)
	testCluster(t, set.Client(), set.URI("logs"))
}

func startSharded(t *testing.T, shards int) *mongotest.Sharded {
	if os.Getenv("SLUICE_SHARDED") == "" {
		t.Skip("run by make test-sharded")
	}
	t.Parallel()
	return mongotest.StartSharded(t, shards)
}

func TestShardedCluster(t *testing.T) {
	router := startSharded(t, 2).Router
	testCluster(t, router.Client(), router.URI("logs"))
	t.Run("on every shard", func(t *testing.T) {
		c := newTable(t, router.Client(), router.URI("logs"))
		router.Admin(bson.D{{Key: "shardCollection", Value: "logs." + c.Name()}, {Key: "key", Value: bson.M{"_id": "hashed"}}})
		resumesByPosition(c)
	})
}

func testCluster(t *testing.T, client *mongo.Client, uri string) {
	test := func(name string, body func(*testing.T, table)) {
		t.Run(name, func(t *testing.T) { body(t, newTable(t, client, uri)) })
	}
	test("missing at the start", func(_ *testing.T, c table) { resumesByPosition(c) })
	test("resumes by position", func(_ *testing.T, c table) { resumesByPosition(c.insert(9)) })
	test("capped", func(_ *testing.T, c table) { resumesByPosition(c.createCapped(1000).insert(falling(2000, 1000)...)) })
	test("position in a collection", func(_ *testing.T, c table) {
		c.keys = c.keys.with("id_store_file", "").with("id_store_collection", "positions")
		resumesByPosition(c.insert(9))
	})
	test("stopped before anything was read", func(t *testing.T, c table) {
		start(t, c.keys).stop()
		start(t, c.insert(5, 3).keys).expect(5, 3).expectQuiet()
	})
	test("only inserts count", func(t *testing.T, c table) {
		r := start(t, c.insert(9, 8).keys)
		_, err := c.ReplaceOne(t.Context(), bson.M{"_id": 9}, bson.M{"log": "replaced"})
		must(t, err)
		_, err = c.DeleteOne(t.Context(), bson.M{"_id": 8})
		must(t, err)
		c.insert(1)
		r.expect(1)
	})
	test("dropped and created again", func(t *testing.T, c table) {
		r := start(t, c.insert(9).keys)
		c.insert(5)
		r.expect(5).stop()
		must(t, c.insert(4).Drop(t.Context()))
		r = start(t, c.insert(3).keys).expect(4, 3)
		must(t, c.Drop(t.Context()))
		c.createCapped(100).insert(2)
		r.expect(4, 3, 2).expectQuiet()
	})
	test("capped and then not", func(t *testing.T, c table) {
		r := start(t, c.createCapped(100).keys)
		c.insert(5)
		r.expect(5).stop()
		must(t, c.Drop(t.Context()))
		start(t, c.insert(3).keys).expect(3)
	})
	test("the original's id file", func(t *testing.T, c table) {
		id := bson.NewObjectID()
		c.insert(1).insert(id).insert(2)
		must(t, os.WriteFile(c.keys["id_store_file"], []byte(id.Hex()), 0o600))
		start(t, c.keys).expect(2)
	})
	test("a document of the largest size", func(t *testing.T, c table) {
		r := start(t, c.insert(9).keys)
		c.insertPadded(16<<20-24, 5).insert(3)
		r.expect(5, 3).expectQuiet()
	})
	test("time series", func(t *testing.T, c table) {
		must(t, c.Database().CreateCollection(t.Context(), c.Name(), options.CreateCollection().SetTimeSeriesOptions(options.TimeSeries().SetTimeField("time"))))
		start(t, c.keys).awaitLog("it is of type timeseries")
	})
}

func TestPositionFallsOffTheOplog(t *testing.T) {
	t.Parallel()
	set := mongotest.StartReplicaSet(t, 1, "--syncdelay", "1") // an oplog is cut only up to a checkpoint
	fallsOffTheOplog(t, newTable(t, set.Client(), set.URI("logs")), set.Primary())
}

func TestShardedPositionFallsOffTheOplog(t *testing.T) {
	cluster := startSharded(t, 1)
	fallsOffTheOplog(t, newTable(t, cluster.Router.Client(), cluster.Router.URI("logs")), cluster.Shards[0].Primary())
}

func fallsOffTheOplog(t *testing.T, c table, member *mongotest.Server) {
	r := start(t, c.insert(9).keys)
	c.insert(5)
	r.expect(5).stop()

	c.insert(4)
	filler := table{Collection: c.Database().Collection("filler"), t: t}
	oplog := member.Client().Database("local").Collection("oplog.rs")
	last, err := findOne(t.Context(), oplog, bson.M{}, options.FindOne().SetSort(newestFirst()))
	must(t, err)
	for id := range 45 {
		filler.insertPadded(4<<20, id)
	}
	testenv.Eventually(t, "the oplog to roll over", func() bool {
		time.Sleep(100 * time.Millisecond)
		filler.insertPadded(1<<20, bson.NewObjectID()) // only growth makes the server look again
		left, err := findOne(t.Context(), oplog, bson.M{"ts": bson.M{"$lte": last.Lookup("ts")}})
		return err == nil && left == nil
	})
	// The oldest time is found to the second, and the oplog must not lose the next insert as well.
	member.Admin(bson.D{{Key: "replSetResizeOplog", Value: 1}, {Key: "size", Value: 1000.0}})
	time.Sleep(time.Second)
	start(t, c.insert(3).keys).expect(3).awaitLog("the oplog no longer holds the position")
}

func TestFailover(t *testing.T) {
	t.Parallel()
	set := mongotest.StartReplicaSet(t, 3)
	plain := newTable(t, set.Client(), set.URI("logs")).insert(2000)
	capped := newTable(t, set.Client(), set.URI("logs"))
	capped.Collection, capped.keys["collection"] = capped.Database().Collection("capped"), "capped"
	capped.createCapped(1000)

	ofPlain, ofCapped := start(t, plain.keys), start(t, capped.keys)
	plain.insert(falling(1000, 500)...)
	capped.insert(falling(1000, 500)...)
	ofCapped.expect(falling(1000, 500)...)
	set.Primary().Kill()
	set.Primary()
	plain.insert(falling(500, 500)...)
	capped.insert(falling(500, 500)...)
	ofPlain.expect(falling(1000, 1000)...)
	ofCapped.expect(falling(1000, 1000)...)
}
