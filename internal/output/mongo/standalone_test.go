package mongo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/network/mongoconn"
	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv/mongotest"
)

func TestStandalone(t *testing.T) {
	t.Parallel()
	runAll(t, mongotest.Start(t), map[string]func(*testing.T, *mongotest.Server){
		"values":                 storesValues,
		"equal records":          storesEqualRecordsTwice,
		"id_key":                 storesIdentifiedRecordsOnce,
		"templates":              splitsByTagAndTime,
		"odd names":              takesAnyName,
		"letter case":            followsDatabaseCase,
		"large chunk":            splitsLargeChunks,
		"refused collection":     refusedCollectionHoldsBackNoOther,
		"oversized":              setsAsideInParts,
		"limits":                 takesAllWithinLimits,
		"validator":              setsAsideWhatValidatorRefuses,
		"long validator reply":   readsLongValidatorReply,
		"unique index":           setsAsideWhatUniqueIndexRefuses,
		"own earlier copy":       recognisesOwnEarlierCopy,
		"other indexes":          setsAsideWhatIndexesRefuse,
		"shared rejected":        keepsRejectedRecordsApart,
		"nowhere to set aside":   holdsWhatCannotBeSetAside,
		"ignore_invalid_record":  dropsOnlyInvalidRecords,
		"lost reply":             survivesLostReply,
		"interrupted":            survivesInterruptedInsert,
		"one attempt":            makesOneAttempt,
		"time series repeat":     repeatsOnlyUnansweredCommandInTimeSeries,
		"time series neighbours": keepsNeighboursInTimeSeries,
		"wildcard index":         setsAsideWhatWildcardIndexRefuses,
		"unknown code":           decidesUnknownCodeByNeighbours,
		"unknown code alone":     waitsForNeighboursUnderUnknownCode,
		"atlas":                  storesWhenAtlasHidesCollections,
		"pod's log":              readsPodLogInOrder,
		"write concern":          holdsUntilWriteConcernIsMet,
		"unknown errors":         retriesUnknownErrors,
		"halving":                halvesFailedCommand,
		"exit":                   returnsAtExit,
		"capped":                 createsCapped,
		"expiry and indexes":     createsExpiryAndIndexes,
		"time series":            createsTimeSeries,
		"racing agents":          preparesWhenAgentsRace,
		"other options":          leavesOtherOptionsAlone,
		"no surprise expiry":     expiresNothingThatWasStoredToBeKept,
		"dropped":                preparesDroppedCollectionAgain,
		"few connections":        writesManyCollectionsOverFewConnections,
		"slow index":             writesBehindSlowIndexBuild,
	})
}

func writesManyCollectionsOverFewConnections(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	r := db.start("collection: $n")
	check(t, r.write(numbered(t, 0, 1), "d"))
	opened := func() int64 {
		return server.Admin(bson.D{{Key: "serverStatus", Value: 1}}).Lookup("connections", "totalCreated").AsInt64()
	}
	failCommand(t, server, "insert", "alwaysOn", bson.M{"blockConnection": true, "blockTimeMS": 150})
	before := opened()
	began := time.Now()
	var writes sync.WaitGroup
	for _, event := range numbered(t, 0, 20) {
		writes.Go(func() {
			if _, err := r.try([]output.Event{event}); err != nil {
				t.Error(err)
			}
		})
	}
	writes.Wait()
	// On a busy machine, three more may open each time that writes have been slow.
	allowed := 3 * (1 + int64(time.Since(began)/mongoconn.SlowWrite))
	if got := opened() - before; got > allowed {
		t.Errorf("it opened %d connections, want at most %d", got, allowed)
	}
}

func storesValues(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	chunk := recordtest.Chunk(t, `{"big":18446744073709551615,"bad":"a?b","text":"日本語","a.b":1,"a_b":2,"$c":{"$d.e":[null]},"time":"noon","":0}`)
	written := eventsFrom("app.web", bytes.Replace(chunk, []byte("a?b"), []byte("a\xffb"), 1))
	check(t, db.start("replace_dot_in_key_with: _, include_tag_key: true").write(written, "d"))
	want := `{"_id":{"$oid":"` + idOf(written[0]).Hex() + `"},"big":{"$numberDecimal":"18446744073709551615"},"bad":"a�b","text":"日本語",` +
		`"a_b_2":1,"a_b":2,"$c":{"$d_e":[null]},"original_time":"noon","":0,"time":{"$date":"2026-01-01T00:00:00Z"},"tag":"app.web"}`
	if got := relaxed(t, db.find("c", bson.M{})[0]); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func storesEqualRecordsTwice(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	r, written := db.start(""), events(t, `{"log":"a"}`, `{"log":"a"}`, `{"_id":7}`, `{"_id":7}`)
	check(t, r.write(written, "d"))
	check(t, r.write(written, "d")) // a retry, which is no second pair
	db.wantCount("c", bson.M{"log": "a"}, 2)
	db.wantCount("c", bson.M{"original_id": 7}, 2)
}

func storesIdentifiedRecordsOnce(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	for collection, idKey := range map[string]string{"own": "_id", "pair": "[_id, k]"} {
		r := db.start(fmt.Sprintf("collection: %s, id_key: %s", collection, idKey))
		for range 2 { // new events each time, as after a crash
			var bodies []string
			for _, id := range []string{`7`, `7.0`, `"7"`, `[7]`, `{"a":7}`, `{"$a":7}`, `true`, `18446744073709551615`, `"` + strings.Repeat("x", 2000) + `"`, `""`, `null`} {
				bodies = append(bodies, `{"_id":`+id+`,"k":1}`)
			}
			check(t, r.write(events(t, append(bodies, `{"k":1}`)...), "d"))
		}
		db.wantCount(collection, bson.M{"_id": bson.M{"$not": bson.M{"$type": "objectId"}}}, 8)
		db.wantCount(collection, bson.M{"_id": bson.M{"$type": "objectId"}}, 2*3)
	}
	db.wantCount("own", bson.M{"_id": 7, "original_id": bson.M{"$exists": false}}, 1)
}

func splitsByTagAndTime(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	var chunk []byte
	for _, offset := range []time.Duration{-time.Millisecond, 0, -time.Hour} {
		chunk = record.AppendEntry(chunk, recordtest.Time.Add(offset), record.Value{0x80})
	}
	check(t, db.start("database: '${tag[0]}', collection: '${tag[1]}-%Y%m%d'").write(eventsFrom(db.Name()+".web", chunk), "d"))
	db.wantCount("web-20251231", nil, 2)
	db.wantCount("web-20260101", nil, 1)

	check(t, db.start("tag_mapped: true, remove_tag_prefix: forward.").write(eventsFrom("forward.foo.bar", chunk), "d"))
	db.wantCount("foo.bar", nil, 3)
}

func takesAnyName(t *testing.T, server *mongotest.Server) {
	var bodies []string
	for _, name := range []string{`a.system.b`, `.`, `$external`, `Admin`, `system.views`, `a\u0000 /\\\"`, `*<>:|?\n`, strings.Repeat("日", 300)} {
		bodies = append(bodies, fmt.Sprintf(`{"name":"%s"}`, name))
	}
	for _, options := range []string{"database: $name", "timeseries: {}"} {
		r, written := newPlace(t, server).start("collection: $name, "+options), events(t, bodies...)
		check(t, r.write(written, "d"))
		for _, event := range written {
			database, collection, _ := strings.Cut(r.Explain(event), ".")
			place{Database: server.Client().Database(database), t: t}.wantCount(collection, nil, 1)
		}
	}
}

func followsDatabaseCase(t *testing.T, server *mongotest.Server) {
	checkDatabaseCase(newPlace(t, server))
}

func checkDatabaseCase(db place) {
	db.run(`{"create":"existing"}`)
	for collection, options := range map[string]string{"plain": "", "prepared": "indexes: n"} {
		r := db.start(fmt.Sprintf("database: %s, collection: %s, %s", strings.ToUpper(db.Name()), collection, options))
		check(db.t, r.write(numbered(db.t, 0, 2), "d"))
		check(db.t, r.write(numbered(db.t, 2, 2), "d"))
		db.wantEachOnce(collection, 4)
	}
}

func splitsLargeChunks(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	written := numbered(t, 0, 2*commandDocuments+1)
	for range 4 {
		written = append(written, events(t, fmt.Sprintf(`{"n":%d,"log":"%s"}`, len(written), strings.Repeat("x", 5<<20)))...)
	}
	check(t, db.start("").write(written, "d"))
	db.wantEachOnce("c", len(written))
}

func refusedCollectionHoldsBackNoOther(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	db.run(`{"create":"0","viewOn":"1","pipeline":[]}`)
	r, written := db.start("collection: $n, ignore_invalid_record: true"), numbered(t, 0, 12)
	if err := r.write(written, "pddddddddddd"); !errors.Is(err, output.ErrRefused) || !strings.Contains(err.Error(), db.Name()+".0") {
		t.Error(err)
	}
	db.run(`{"drop":"0"}`)
	check(t, r.write(written[:1], "d"))
	db.wantEachOnce("0", 1)
}

// Chunks get their ids in any order: two workers swap them, the host brings one back, and a restart
// starts another counter. Several lines share each millisecond, and pairs share the nanosecond.
func readsPodLogInOrder(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	r := db.start("indexes: [kubernetes.pod_name time _id]")
	const chunks, lines = 30, 10
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range random.Perm(chunks) {
		var chunk []byte
		for n := c * lines; n < (c+1)*lines; n++ {
			body, err := record.AppendFromJSON(nil, fmt.Appendf(nil, `{"n":%d,"kubernetes":{"pod_name":"web-0","container_name":"app"}}`, n))
			check(t, err)
			chunk = record.AppendEntry(chunk, recordtest.Time.Add(time.Duration(n/2)*12_500), body)
		}
		written := eventsFrom("app", chunk)
		counter := random.Uint64()
		for i := range written {
			binary.BigEndian.PutUint32(written[i].ID[:], random.Uint32())
			binary.BigEndian.PutUint64(written[i].ID[4:], counter+uint64(i))
		}
		for range 2 {
			check(t, r.write(written, "d"))
		}
	}
	found := db.find("c", bson.M{"kubernetes.pod_name": "web-0", "kubernetes.container_name": "app"},
		options.Find().SetSort(bson.D{{Key: "time", Value: 1}, {Key: "_id", Value: 1}}))
	for i, doc := range found {
		if int(doc.Lookup("n").Int32()) != i {
			t.Fatalf("line %d is %s", i, doc)
		}
	}
	db.wantEachOnce("c", chunks*lines)
}
