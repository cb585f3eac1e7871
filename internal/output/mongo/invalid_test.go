package mongo

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/output"
	"sluice/internal/output/mongo/document"
	"sluice/internal/record"
	"sluice/internal/testenv/mongotest"
)

// wantBytesOf checks that the documents like filter give back the event's body byte for byte.
func (p place) wantBytesOf(event output.Event, collection string, filter bson.M) {
	p.t.Helper()
	var joined []byte
	for _, doc := range p.find(collection, filter, options.Find().SetSort(bson.M{"__broken_part": 1})) {
		_, piece := doc.Lookup(record.BrokenKey).Binary()
		joined = append(joined, piece...)
	}
	if body := event.Record.AppendBody(nil); !bytes.Equal(joined, body) {
		p.t.Errorf("%s holds %d bytes that are not the record's %d", collection, len(joined), len(body))
	}
}

func setsAsideInParts(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	huge := events(t, fmt.Sprintf(`{"pod":"web","log":"%s"}`, strings.Repeat("0123456789abcdefg", 1<<20)))
	r, written := db.start("exclude_broken_fields: [pod, log]"), slices.Concat(numbered(t, 0, 50), huge, numbered(t, 50, 49))
	for range 2 {
		check(t, r.write(written, strings.Repeat("d", 50)+"s"+strings.Repeat("d", 49)))
	}
	db.wantCount("c", bson.M{"n": bson.M{"$exists": true}}, 99)
	db.wantCount("c", bson.M{"__broken_id": bson.ObjectID(huge[0].ID).Hex(), "__broken_parts": 3, "pod": "web", "time": bson.M{"$type": "date"}}, 3)
	db.wantBytesOf(huge[0], "c", isBroken)
	r.wantLog("larger than 16 MiB", 1)
}

func takesAllWithinLimits(t *testing.T, server *mongotest.Server) { checkLimits(newPlace(t, server)) }

func checkLimits(db place) {
	nested := func(levels int) string { return strings.Repeat(`{"a":`, levels) + "1" + strings.Repeat("}", levels) }
	sized := func(size int) string {
		return `{"s":"` + strings.Repeat("x", size-len("size"+"t_id0123456789012"+"ts0size0"+"ttime012345678"+"0")) + `"}`
	}
	written := events(db.t, nested(100), nested(101), nested(230), `{"a\u0000b":1}`, sized(document.MaxSize), sized(document.MaxSize+1))
	check(db.t, db.start("").write(written, "dsssds"))
	db.wantCount("c", bson.M{"$expr": bson.M{"$eq": bson.A{bson.M{"$bsonSize": "$$ROOT"}, document.MaxSize}}}, 1)
	db.wantBytesOf(written[3], "c", bson.M{"_id": idOf(written[3])})
}

func setsAsideWhatValidatorRefuses(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	db.run(`{"create":"lenient","validator":{"$jsonSchema":{"properties":{"n":{"bsonType":"int"}}}}}`)
	db.run(`{"create":"strict","validator":{"n":{"$type":"int"}}}`)
	written := events(t, `{"n":0}`, `{"n":"one"}`, `{"n":1}`)
	for range 2 {
		check(t, db.start("collection: lenient").write(written, "dsd"))
		check(t, db.start("collection: strict").write(written, "dsd"))
	}
	db.wantCount("lenient", nil, 3)
	db.wantBytesOf(written[1], "lenient", isBroken)
	db.wantEachOnce("strict", 2)
	db.wantCount(rejectedCollection, nil, 1)
	db.wantBytesOf(written[1], rejectedCollection, bson.M{"__broken_collection": "strict"})
}

// The server would quote each refused value once for each rule, which is more than a reply holds.
func readsLongValidatorReply(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	db.run(`{"create":"c","validator":{"$or":[{"s":null}` + strings.Repeat(`,{"s":1}`, 30) + `]}}`)
	written := slices.Concat(numbered(t, 0, 1), events(t, slices.Repeat([]string{`{"s":"` + strings.Repeat("x", 10_000) + `"}`}, 150)...))
	check(t, db.start("").write(written, "d"+strings.Repeat("s", 150)))
	db.wantCount("c", isBroken, 150)
}

func setsAsideWhatUniqueIndexRefuses(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	r, written := db.start("indexes: [{keys: k, unique: true}]"), events(t, `{"k":1}`, `{"k":1}`, `{"k":2}`, `{"k":2}`)
	check(t, r.write(written, "dsds"))
	if results, err := r.try(written); err != nil || results[0] != 'd' || results[2] != 'd' {
		t.Errorf("a retry gave %s, %v", results, err)
	}
	db.wantCount("c", nil, 3)
	// The first takes the index's one place for documents without k.
	db.wantBytesOf(written[1], "c", isBroken)
	db.wantBytesOf(written[3], rejectedCollection, isBroken)
}

// The order in which a server checks its indexes cannot be chosen, so this hands diagnose the other answer.
func recognisesOwnEarlierCopy(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	r, written := db.start("id_key: id, indexes: [{keys: k, unique: true}]"), events(t, `{"k":1}`, `{"k":2,"id":[1]}`, `{"k":1}`)
	check(t, r.write(written[:2], "d"))
	var docs []*doc
	for i := range written {
		encoded, err := document.NewEncoder(r.format).Append(nil, &written[i])
		check(t, err)
		docs = append(docs, &doc{bson: encoded, err: mongo.WriteError{Code: codeDuplicateKey}})
	}
	w := writer{Output: r.Output, database: db.Database}
	check(t, w.diagnose(t.Context(), "c", docs))
	for i, d := range docs {
		if d.stored != (i < 2) || d.stored == d.invalid {
			t.Errorf("document %d: stored %v, invalid %v", i, d.stored, d.invalid)
		}
	}
}

func setsAsideWhatIndexesRefuse(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	r := db.start("indexes: ['sphere:2dsphere', 'flat:2d', 'hash:hashed', 'a b', 'words:text', list.0]")
	invalid := events(t, `{"sphere":"x"}`, `{"flat":[999,999]}`, `{"flat":["a","b"]}`, `{"flat":[1]}`, `{"flat":[1,"a"]}`, `{"hash":[1]}`,
		`{"a":[1],"b":[1]}`, `{"words":"w","language":"xx"}`, `{"words":"w","language":1}`, `{"list":[{"0":1}]}`)
	check(t, r.write(append(invalid, numbered(t, 0, 1)...), strings.Repeat("s", len(invalid))+"d"))
	db.wantCount("c", isBroken, len(invalid))
}

func keepsRejectedRecordsApart(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	db.run(`{"create":"a","validator":{"never":1}}`)
	db.run(`{"create":"b","validator":{"never":1}}`)
	for _, collection := range []string{"a", "b", "a"} {
		check(t, db.start("id_key: n, collection: "+collection).write(numbered(t, 0, 1), "s"))
	}
	db.wantCount(rejectedCollection, nil, 2)
}

func holdsWhatCannotBeSetAside(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	db.run(`{"create":"c","validator":{"n":0}}`)
	db.run(`{"create":"sluice_rejected","validator":{"never":1}}`)
	if err := db.start("").write(numbered(t, 0, 2), "dr"); !errors.Is(err, output.ErrRefused) || !strings.Contains(err.Error(), rejectedCollection) {
		t.Error(err)
	}
}

func dropsOnlyInvalidRecords(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	db.run(`{"create":"c","validator":{"n":{"$type":"int"}}}`)
	check(t, db.start("ignore_invalid_record: true").write(events(t, `{"n":"a"}`, `{"n":0}`, `{"n":1,"\u0000":1}`), "xdx"))
	// This server answers such a write concern with the code that it also gives some documents.
	if err := db.start("ignore_invalid_record: true, write_concern: 2").write(numbered(t, 1, 3), "p"); codeOf(err) != 2 {
		t.Error(err)
	}
	db.wantEachOnce("c", 1)
	db.wantCount(rejectedCollection, nil, 0)
}
