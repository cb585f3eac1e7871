package mongo

import (
	"errors"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"
)

// codeOf returns the server's code in an error, or 0.
func codeOf(err error) int {
	if e, ok := errors.AsType[mongo.WriteError](err); ok {
		return e.Code
	}
	if e, ok := errors.AsType[driver.Error](err); ok { // a mongo.CommandError wraps one
		return int(e.Code)
	}
	if e := unmetConcern(err); e != nil {
		return e.Code
	}
	return 0
}

func unmetConcern(err error) *mongo.WriteConcernError {
	if e, ok := errors.AsType[mongo.WriteException](err); ok {
		return e.WriteConcernError
	}
	e, _ := errors.AsType[*mongo.WriteConcernError](err)
	return e
}

func isDuplicateID(err mongo.WriteError) bool {
	if err.Code != codeDuplicateKey {
		return false
	}
	index, _ := err.Raw.Lookup("keyPattern").DocumentOK()
	keys, _ := index.Elements()
	return len(keys) == 1 && keys[0].Key() == "_id"
}

// isUnauthorized reports whether the user lacks the privilege for a command.
func isUnauthorized(err error) bool {
	code := codeOf(err)
	return isRefusal(err) && (code == codeUnauthorized || code == codeAtlasError)
}

// isRefusal reports whether a working server turned down this collection or document, which says
// nothing of the others.
func isRefusal(err error) bool {
	if _, forOneDocument := errors.AsType[mongo.WriteError](err); forOneDocument {
		return true
	}
	_, login := errors.AsType[*auth.Error](err)
	code := codeOf(err)
	return code != 0 && !isOutage(code) && !login && unmetConcern(err) == nil
}

// existingSpelling returns the name of the database that differs from ours in letter case alone.
// It comes from the server's message, as listing databases takes a privilege that a writer need not have.
func existingSpelling(err error, database string) (string, bool) {
	if codeOf(err) != codeDatabaseDifferCase {
		return "", false
	}
	_, rest, _ := strings.Cut(err.Error(), "have: ")
	for _, name := range []string{strings.TrimPrefix(rest, "["), rest} { // mongod writes brackets, mongos none
		name = name[:min(len(name), len(database))]
		if name != database && strings.EqualFold(name, database) {
			return name, true
		}
	}
	return "", false
}
