package mongo

import (
	"cmp"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"sluice/internal/config"
)

// concern is the write concern, as commands carry it.
type concern struct {
	configured bson.Raw
	// onStandalone, if set, takes its place on a server that has no replica set. There MongoDB 8 answers
	// w: majority before the journal is written, even with j: true, and a crash loses the write.
	// It does wait for w: 1 with j: true, which on one server asks for the same.
	onStandalone bson.Raw
}

// concern lays the settings over the connection string's write concern.
func (s *Settings) concern(at config.Node, fromURI *writeconcern.WriteConcern) *concern {
	given := cmp.Or(fromURI, &writeconcern.WriteConcern{})
	w, journal := given.W, cmp.Or(s.Journaled, given.Journal)
	text, place := strings.TrimSpace(s.WriteConcern), at.Key("write_concern")
	if members, err := strconv.Atoi(text); err == nil {
		w = members
		if members < 0 || members > 50 {
			place.Errorf("%q must be majority, a number from 1 to 50, or a replica set's own mode", text)
		}
	} else if strings.EqualFold(text, "majority") || text == "" && w == nil {
		w = "majority"
	} else if text != "" {
		w = text
		place.Warnf("%q is not majority or a number, so the replica set must define it in getLastErrorModes", text)
	}
	if w == 0 {
		w = 1
		place.Warnf("0 is taken as 1, since an unacknowledged write would hide lost records")
	}
	c := &concern{configured: encodeConcern(w, journal)}
	if w == "majority" && (journal == nil || *journal) {
		c.onStandalone = encodeConcern(1, new(true))
	}
	return c
}

func encodeConcern(w any, journal *bool) bson.Raw {
	fields := bson.D{{Key: "w", Value: w}}
	if journal != nil {
		fields = append(fields, bson.E{Key: "j", Value: *journal})
	}
	encoded, _ := bson.Marshal(fields) // text, numbers and booleans always encode
	return encoded
}

// on returns the write concern to send to a server.
func (c *concern) on(server topology) bson.Raw {
	if server == standalone && c.onStandalone != nil {
		return c.onStandalone
	}
	return c.configured
}
