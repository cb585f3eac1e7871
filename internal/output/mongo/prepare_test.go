package mongo

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/testenv"
	"sluice/internal/testenv/mongotest"
)

// The records' time is fixed, so an expiry must be long for them to stay: 50 years.
const expiry, expirySeconds = "expire_after: 18250d", "1576800000"

func (p place) wantOptions(collection, want string) {
	p.t.Helper()
	found, err := list(p.t.Context(), p.Database, collection)
	check(p.t, err)
	if found.Options.String() != want {
		p.t.Errorf("%s is %s, want %s", collection, found.Options, want)
	}
}

// indexes describes the collection's indexes other than _id.
func (p place) indexes(collection string) string {
	specs, err := p.Collection(collection).Indexes().ListSpecifications(p.t.Context())
	check(p.t, err)
	var described []string
	for _, spec := range specs {
		words := spec.Name
		if spec.Unique != nil {
			words += " unique"
		}
		if spec.ExpireAfterSeconds != nil {
			words += fmt.Sprint(" ", *spec.ExpireAfterSeconds)
		}
		if spec.Name != "_id_" {
			described = append(described, words)
		}
	}
	slices.Sort(described)
	return strings.Join(described, ", ")
}

func (p place) wantIndexes(collection, want string) {
	p.t.Helper()
	testenv.Eventually(p.t, "the indexes "+want, func() bool { return p.indexes(collection) == want })
}

func createsCapped(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	for range 2 { // the second finds what the first made
		r := db.start("capped: true, capped_size: 100000, capped_max: 3")
		check(t, r.write(numbered(t, 0, 5), "d"))
		r.wantLog("warn", 0)
	}
	db.wantCount("c", nil, 3)
	db.wantCount("c", bson.M{"n": bson.M{"$gte": 2}}, 3)
}

func createsExpiryAndIndexes(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	r := db.start(expiry + ", time_key: at, indexes: [level -at, {keys: {n: 1}, name: number, unique: true}]")
	check(t, r.write(numbered(t, 0, 1), "d"))
	db.wantIndexes("c", "at_1 "+expirySeconds+", level_1_at_-1, number unique")

	failCommand(t, server, "createIndexes", "alwaysOn", bson.M{"errorCode": 1})
	check(t, r.write(numbered(t, 1, 1), "d"))
	r.wantLog("warn", 0) // so it was not asked again
}

func createsTimeSeries(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	for range 2 {
		r := db.start(expiry + ", timeseries: {meta_field: pod, granularity: minutes}")
		check(t, r.write(events(t, `{"pod":"a","time":"noon"}`, `{"\u0000":1}`, `{"log":"`+strings.Repeat("x", 9<<20)+`"}`), "dss"))
		r.wantLog("other options", 0)
	}
	db.wantOptions("c", "timeseries, time_key 'time', meta_field 'pod', granularity 'minutes', expire_after "+expirySeconds+"s")
	db.wantCount("c", bson.M{"pod": "a"}, 2)
	db.wantCount("c", isBroken, 2)
	db.wantCount(rejectedCollection, nil, 2) // a time series takes smaller documents than other collections
	db.wantOptions(rejectedCollection, "an ordinary collection")

	check(t, db.start("timeseries: {}, include_time_key: false, collection: own").write(numbered(t, 0, 1), "s"))
}

func preparesWhenAgentsRace(t *testing.T, server *mongotest.Server) { checkRace(newPlace(t, server)) }

func checkRace(db place) {
	var agents sync.WaitGroup
	for i := range 6 {
		r := db.start("capped: true, capped_size: 1m, indexes: [n, a]")
		for j := range 2 {
			agents.Go(func() {
				if results, err := r.try(numbered(db.t, 2*i+j, 1)); err != nil || strings.Contains(r.log.String(), "warn") {
					db.t.Errorf("%s, %v\n%s", results, err, &r.log)
				}
			})
		}
	}
	agents.Wait()
	db.wantOptions("c", "capped, capped_size 1048576")
	db.wantIndexes("c", "a_1, n_1")
	db.wantEachOnce("c", 12)
}

func leavesOtherOptionsAlone(t *testing.T, server *mongotest.Server) {
	for _, c := range []struct{ existing, settings, options, indexes string }{
		{`{"create":"c"}`, "capped: true, capped_size: 1m, indexes: n", "an ordinary collection", ""},
		{`{"create":"c"}`, "timeseries: {}", "an ordinary collection", ""},
		{`{"create":"c","capped":true,"size":8192}`, "capped: true, capped_size: 1m", "capped, capped_size 8192", ""},
		{`{"create":"c","capped":true,"size":8192}`, expiry, "capped, capped_size 8192", ""},
		{
			`{"createIndexes":"c","indexes":[{"key":{"time":1},"name":"ttl","expireAfterSeconds":2000000000}]}`,
			expiry + ", indexes: n", "an ordinary collection", "n_1, ttl 2000000000",
		},
	} {
		db := newPlace(t, server)
		db.run(c.existing)
		r := db.start(c.settings)
		check(t, r.write(numbered(t, 0, 1), "d"))
		r.ahead.Add(int64(2 * recheckInterval))
		check(t, r.write(numbered(t, 1, 1), "d"))
		db.wantOptions("c", c.options)
		db.wantIndexes("c", c.indexes)
		db.wantEachOnce("c", 2)
		r.wantLog("exists with other options", 1)
	}
}

func expiresNothingThatWasStoredToBeKept(t *testing.T, server *mongotest.Server) {
	for existing, wantIndexes := range map[string]string{
		`{"create":"c"}`:                        "n_1, time_1 " + expirySeconds,
		`{"insert":"c","documents":[{"n":-1}]}`: "n_1",
	} {
		db := newPlace(t, server)
		db.run(existing)
		for agent := range 2 {
			r := db.start(expiry + ", indexes: n")
			check(t, r.write(numbered(t, agent, 1), "d"))
			db.wantIndexes("c", wantIndexes)
			r.wantLog("exists with other options", strings.Count(existing, "insert"))
		}
	}
}

func preparesDroppedCollectionAgain(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	r := db.start("capped: true, capped_size: 1m, indexes: n")
	for _, drop := range []string{`{"ping":1}`, `{"drop":"c"}`, `{"dropDatabase":1}`} {
		db.run(drop)
		check(t, r.write(numbered(t, 0, 1), "d"))
		db.wantOptions("c", "capped, capped_size 1048576")
		db.wantIndexes("c", "n_1")
	}
}

func writesBehindSlowIndexBuild(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	hangBuilds := func(mode string) {
		server.Admin(bson.D{{Key: "configureFailPoint", Value: "hangAfterStartingIndexBuildUnlocked"}, {Key: "mode", Value: mode}})
	}
	check(t, db.start("").write(numbered(t, 0, 1), "d"))
	hangBuilds("alwaysOn")
	defer hangBuilds("off")
	r := db.start("indexes: [n, a]")
	check(t, r.write(numbered(t, 1, 1), "d"))
	check(t, r.write(numbered(t, 2, 1), "d"))
	db.wantEachOnce("c", 3)
	hangBuilds("off")
	db.wantIndexes("c", "a_1, n_1")
}
