package mongo

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"sluice/internal/output"
	"sluice/internal/testenv/mongotest"
)

// among returns count good records of one pod with the given one at each position, and their results.
func among(t *testing.T, count int, bad string, letter byte, positions ...int) ([]output.Event, string) {
	bodies := make([]string, count)
	want := []byte(strings.Repeat("d", count))
	for i := range bodies {
		bodies[i] = fmt.Sprintf(`{"pod":"a","n":%d}`, i)
		if slices.Contains(positions, i) {
			bodies[i] = bad
			want[i] = letter
		}
	}
	return events(t, bodies...), string(want)
}

func keepsNeighboursInTimeSeries(t *testing.T, server *mongotest.Server) {
	for index, bad := range map[string]string{
		`{"n":1}`:           `{"pod":"a","n":[1,2]}`,
		`{"at":"2dsphere"}`: `{"pod":"a","at":"nowhere"}`,
	} {
		for settings, letter := range map[string]byte{"": 's', "ignore_invalid_record: true": 'x'} {
			db := newPlace(t, server)
			// The output is not told that this is a time series.
			db.run(`{"create":"c","timeseries":{"timeField":"time","metaField":"pod"}}`)
			db.run(`{"createIndexes":"c","indexes":[{"name":"i","key":` + index + `}]}`)
			written, want := among(t, 600, bad, letter, 0, 311, 599)
			check(t, db.start(settings).write(written, want))
			db.wantCount("c", bson.M{"n": bson.M{"$type": "int"}}, 597)
			db.wantCount("c", isBroken, strings.Count(want, "s"))
		}
	}
}

func setsAsideWhatWildcardIndexRefuses(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	index := bson.D{{Key: "name", Value: "i"}, {Key: "key", Value: bson.D{{Key: "n", Value: 1}, {Key: "more.$**", Value: 1}}}}
	if _, err := run(t.Context(), db.Database, bson.D{{Key: "createIndexes", Value: "c"}, {Key: "indexes", Value: bson.A{index}}}); err != nil {
		t.Skip("compound wildcard indexes need MongoDB 7: ", err)
	}
	check(t, db.start("").write(events(t, `{"n":[1,2],"more":{"a":1}}`), "s"))
}

// unknownCodePlace has a collection that refuses unknownCodeBody with a code that causeOf does not list.
func unknownCodePlace(t *testing.T, server *mongotest.Server) place {
	db := newPlace(t, server)
	db.run(`{"create":"c","timeseries":{"timeField":"time","metaField":"pod"}}`)
	db.run(`{"createIndexes":"c","indexes":[{"name":"i","key":{"at":"2dsphere"}}]}`)
	var body bson.M
	check(t, bson.UnmarshalExtJSON([]byte(unknownCodeBody), false, &body))
	body["time"] = bson.DateTime(0)
	_, err := db.Collection("c").InsertOne(t.Context(), body)
	var refused mongo.WriteException
	if !errors.As(err, &refused) || causeOf(refused.WriteErrors[0].Code) != causeUnknown {
		t.Fatalf("this test needs a code that causeOf does not know: %v", err)
	}
	return db
}

// The geospatial index of a time series takes only points.
const unknownCodeBody = `{"pod":"a","at":{"type":"LineString","coordinates":[[0,0],[1,1]]}}`

func decidesUnknownCodeByNeighbours(t *testing.T, server *mongotest.Server) {
	db := unknownCodePlace(t, server)
	written, want := among(t, 20, unknownCodeBody, 's', 3, 19)
	check(t, db.start("").write(written, want))
	db.wantCount("c", nil, 20)
	db.wantBytesOf(written[3], "c", bson.M{"_id": idOf(written[3])})

	written, want = among(t, 2, unknownCodeBody, 'x', 1)
	check(t, db.start("ignore_invalid_record: true").write(written, want))
}

func waitsForNeighboursUnderUnknownCode(t *testing.T, server *mongotest.Server) {
	db := unknownCodePlace(t, server)
	r, lone := db.start(""), events(t, unknownCodeBody)
	for range 3 {
		if err := r.write(lone, "r"); !errors.Is(err, output.ErrRefused) {
			t.Error(err)
		}
		lone[0].Refusals++
	}
	check(t, r.write(numbered(t, 0, 1), "d"))
	check(t, r.write(lone, "s"))

	// No neighbour ever comes.
	db = unknownCodePlace(t, server)
	lone[0].Refusals = refusalsToOfferAlone
	check(t, db.start("").write(lone, "s"))
	db.wantBytesOf(lone[0], "c", bson.M{"_id": idOf(lone[0])})
}

func TestServerErrorsNeverMakeARecordInvalid(t *testing.T) {
	for kind, codes := range map[string][]int{
		"network":       {6, 7, 89, 9001, 384},
		"time-out":      {24, 50, 202, 262, 407},
		"shard":         {70, 83, 133, 14031, 56846},
		"routing":       {63, 82, 150, 249, 13388, 10107, 13435, 640570},
		"write concern": {64, 79, 100},
		"authorisation": {13, 18, 391, 8000},
		"interruption":  {91, 11600, 11601, 11602, 46841},
		"overload":      {112, 365, 433, 449, 462},
	} {
		for _, code := range codes {
			if causeOf(code) != causeServer {
				t.Errorf("%s error %d can set a record aside", kind, code)
			}
		}
	}
}

func storesWhenAtlasHidesCollections(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	commands := bson.A{"listCollections", "create", "find", "listIndexes", "createIndexes"}
	defer server.FailCommand("off", nil)
	for i := range commands {
		server.FailCommand("alwaysOn", bson.M{"failCommands": commands[:i+1], "appName": "sluice", "errorCode": codeAtlasError})
		check(t, db.start(expiry).write(numbered(t, i, 1), "d"))
	}
	db.wantEachOnce("c", len(commands))
	db.wantIndexes("c", "time_1 "+expirySeconds)
}
