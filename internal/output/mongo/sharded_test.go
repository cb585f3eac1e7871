package mongo

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/output"
	"sluice/internal/testenv/mongotest"
)

func TestSharded(t *testing.T) {
	if os.Getenv("SLUICE_SHARDED") == "" {
		t.Skip("a sharded cluster is slow to start; run make test-sharded")
	}
	runAll(t, mongotest.StartSharded(t, 2), map[string]func(*testing.T, *mongotest.Sharded){
		"shard key":     retriesOnAnyShardKey,
		"shard down":    downShardHoldsBackNoOther,
		"shard killed":  survivesKilledShard,
		"letter case":   func(t *testing.T, c *mongotest.Sharded) { checkDatabaseCase(newPlace(t, c.Router)) },
		"limits":        func(t *testing.T, c *mongotest.Sharded) { checkLimits(newPlace(t, c.Router)) },
		"racing agents": func(t *testing.T, c *mongotest.Sharded) { checkRace(newPlace(t, c.Router)) },
		"validator":     func(t *testing.T, c *mongotest.Sharded) { setsAsideWhatValidatorRefuses(t, c.Router) },
		"unique index":  func(t *testing.T, c *mongotest.Sharded) { setsAsideWhatUniqueIndexRefuses(t, c.Router) },
		"odd names":     func(t *testing.T, c *mongotest.Sharded) { takesAnyName(t, c.Router) },
	})
}

// shardedPlace is a database on shard0 whose collection c keeps the records from n = 50 up on shard1.
func shardedPlace(t *testing.T, cluster *mongotest.Sharded) place {
	db := newPlace(t, cluster.Router)
	admin := place{Database: cluster.Router.Client().Database("admin"), t: t}
	admin.run(fmt.Sprintf(`{"enableSharding":"%s","primaryShard":"shard0"}`, db.Name()))
	admin.run(fmt.Sprintf(`{"shardCollection":"%s.c","key":{"n":1}}`, db.Name()))
	admin.run(fmt.Sprintf(`{"split":"%s.c","middle":{"n":50}}`, db.Name()))
	admin.run(fmt.Sprintf(`{"moveChunk":"%s.c","find":{"n":50},"to":"shard1"}`, db.Name()))
	return db
}

func retriesOnAnyShardKey(t *testing.T, cluster *mongotest.Sharded) {
	db := shardedPlace(t, cluster)
	r := db.start(expiry)
	written, invalid := numbered(t, 0, 100), events(t, `{"n":[1,2]}`, `{"n":70,"\u0000":1}`)
	for range 2 {
		check(t, r.write(written, "d"))
	}
	db.wantEachOnce("c", 100)
	r.wantConcern(cluster.Router.Client(), `{"w":"majority"}`)
	db.wantIndexes("c", "n_1, time_1 "+expirySeconds)
	for _, shard := range cluster.Shards {
		place{Database: shard.Client().Database(db.Name()), t: t}.wantCount("c", nil, 50)
	}
	for range 2 {
		check(t, r.write(invalid, "s"))
	}
	db.wantCount("c", isBroken, 2)
}

func survivesKilledShard(t *testing.T, cluster *mongotest.Sharded) {
	db, member := shardedPlace(t, cluster), cluster.Shards[1].Members[0]
	underLoad(db, db.start(""), func() {
		member.Kill()
		member.Restart()
	})
}

func downShardHoldsBackNoOther(t *testing.T, cluster *mongotest.Sharded) {
	db, member := shardedPlace(t, cluster), cluster.Shards[1].Members[0]
	r, written := db.start("ignore_invalid_record: true"), numbered(t, 48, 4)
	member.Kill()
	results, err := r.try(written)
	member.Restart()
	cluster.Shards[1].Primary()
	if results != "ddrr" || !errors.Is(err, output.ErrRefused) {
		t.Errorf("%s: %v\n%s", results, err, &r.log)
	}
	r.deliver(written)
	db.wantCount("c", bson.M{"n": bson.M{"$gte": 48}}, 4)
}
