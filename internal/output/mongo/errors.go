package mongo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"
)

// Codes and their names are those of the server's src/mongo/base/error_codes.yml.
const (
	codeUnauthorized          = 13
	codeNamespaceExists       = 48
	codeMaxTimeExpired        = 50
	codeIndexOptionsConflict  = 85
	codeIndexKeySpecsConflict = 86
	codeDuplicateKey          = 11000
	codeDatabaseDifferCase    = 13297
)

// failsWholeCommand reports whether one document can be why a whole insert failed with this code.
// BadValue cannot be counted: a write concern that the server does not support gives it too.
func failsWholeCommand(code int) bool {
	switch code {
	case 15, // Overflow: nested too deeply
		22,    // InvalidBSON
		10334: // BSONObjectTooLarge
		return true
	}
	return false
}

// isDocumentsFault reports whether an error given for one document would be given for it every time.
// Any code not known to be so is tried again.
func isDocumentsFault(code int) bool {
	switch code {
	case 2, // BadValue, such as no time for a time series
		52, 53, 55, 56, 57, // DollarPrefixedFieldName, InvalidIdField, InvalidDBRef, EmptyFieldName, DottedFieldName
		61,  // ShardKeyNotFound: the shard key is an array
		116, // DocTooLargeForCapped
		121, // DocumentValidationFailure
		codeDuplicateKey,
		// The rest say that an index cannot take the document.
		171, 201, 17280, // CannotIndexParallelArrays, CannotBuildIndexKeys, KeyTooLong
		16746,        // a number is both a key and a position in an array
		16766,        // an array in a hashed index
		17261, 17262, // a text index does not know the document's language
		13026, 13027, 13067, 13068, 16755, 16756, 16804: // no valid place for a geospatial index
		return true
	}
	return failsWholeCommand(code)
}

// isFailoverCode reports whether a code is one that drivers retry a write for.
func isFailoverCode(code int) bool {
	switch code {
	case 6, 7, 89, 9001, // HostUnreachable, HostNotFound, NetworkTimeout, SocketException: between mongos and a shard
		91, 11600, // ShutdownInProgress, InterruptedAtShutdown
		134, 262, // ReadConcernMajorityNotAvailableYet, ExceededTimeLimit
		189, 11602, // PrimarySteppedDown, InterruptedDueToReplStateChange
		10107, 13435, 13436: // NotWritablePrimary, NotPrimaryNoSecondaryOk, NotPrimaryOrSecondary
		return true
	}
	return false
}

// codeOf returns the server's code in an error, or 0.
func codeOf(err error) int {
	if e, ok := errors.AsType[mongo.WriteError](err); ok {
		return e.Code
	}
	if e, ok := errors.AsType[mongo.CommandError](err); ok {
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

// isFailover reports whether the next try may well succeed: a connection broke, or a replica set
// that answers has no primary yet. Finding no server at all is not that.
func isFailover(err error) bool {
	if selection, ok := errors.AsType[topology.ServerSelectionError](err); ok {
		return slices.ContainsFunc(selection.Desc.Servers, func(server description.Server) bool { return server.Kind != description.Unknown })
	}
	if _, login := errors.AsType[*auth.Error](err); login {
		return mongo.IsNetworkError(err) || isFailoverCode(codeOf(err))
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return false
	}
	_, broke := errors.AsType[topology.ConnectionError](err)
	var poolCleared driver.RetryablePoolError
	return broke || errors.As(err, &poolCleared) || mongo.IsNetworkError(err) || isFailoverCode(codeOf(err))
}

// isRefusal reports whether a working server turned down this collection, which says nothing of the others.
func isRefusal(err error) bool {
	_, login := errors.AsType[*auth.Error](err)
	code := codeOf(err)
	return code != 0 && code != codeMaxTimeExpired && !isFailoverCode(code) && !login && unmetConcern(err) == nil
}

// graver returns the first error, unless that is none or a mere refusal and the second is worse.
func graver(first, second error) error {
	if first == nil || second != nil && isRefusal(first) && !isRefusal(second) {
		return second
	}
	return first
}

// existingSpelling returns the name of the database that differs from ours in letter case alone.
// It comes from the server's message, as listing databases takes a privilege that a writer need not have.
func existingSpelling(err error, database string) (string, bool) {
	if codeOf(err) != codeDatabaseDifferCase {
		return "", false
	}
	_, rest, _ := strings.Cut(err.Error(), "have: ")
	for _, name := range []string{strings.TrimPrefix(rest, "["), rest} { // mongod writes brackets, mongos none
		if name = name[:min(len(name), len(database))]; name != database && strings.EqualFold(name, database) {
			return name, true
		}
	}
	return "", false
}
