package mongo

// Codes and their names are those of the server's src/mongo/base/error_codes.yml.
const (
	codeUnauthorized          = 13
	codeNamespaceExists       = 48
	codeIndexOptionsConflict  = 85
	codeIndexKeySpecsConflict = 86
	codeValidationFailure     = 121
	codeAtlasError            = 8000 // the proxy in front of Atlas's shared tiers gives it in place of codeUnauthorized
	codeDuplicateKey          = 11000
	codeDatabaseDifferCase    = 13297

	// Below this, codes have names, and nearly all describe the state of a server. Above it, most
	// only number a check in the server's source, and each release adds some.
	firstUnnamedCode = 10_000
)

// cause is what an error that the server gave for one document is about.
type cause int

const (
	causeUnknown  cause = iota // it may be the document's content; diagnose finds out
	causeDocument              // the document would get it every time
	causeServer                // the server, a shard, the collection or the user; it never makes a record invalid
)

func causeOf(code int) cause {
	switch code {
	case 2, // BadValue, such as no time for a time series
		52, 53, 55, 56, 57, // DollarPrefixedFieldName, InvalidIdField, InvalidDBRef, EmptyFieldName, DottedFieldName
		61,  // ShardKeyNotFound: the shard key is an array
		116, // DocTooLargeForCapped
		codeValidationFailure, codeDuplicateKey,
		// The rest say that an index cannot take the document.
		171, 201, 17280, // CannotIndexParallelArrays, CannotBuildIndexKeys, KeyTooLong
		16746,                   // a number is both a key and a position in an array
		16766, 5930501, 7246301, // an array in a hashed index, a time series' index, a compound wildcard index
		17261, 17262, // a text index does not know the document's language
		13026, 13027, 13067, 13068, 16755, 16756, 16804, 183934: // no valid place for a geospatial index
		return causeDocument

	case 4, 9, 12, 14, 16, // NoSuchKey, FailedToParse, UnsupportedFormat, TypeMismatch, InvalidLength
		28, 29, 30, 54, 66, // PathNotViable, NonExistentPath, InvalidPath, NotSingleValueField, ImmutableField
		159, 207, 241, // DurationOverflow, InvalidUUID, ConversionFailure
		357, 378, 388: // InvalidBSONType, NonConformantBSON, TransactionTooLargeForCache
		return causeUnknown

	case 10058, 13388, 56846, // LegacyNotPrimary, StaleConfig, ConfigServerUnreachable
		11601, 46841, 91331, 10045600, // Interrupted, ClientMarkedKilled, RetriableRemoteCommandFailure, InterruptedDueToFCVChange
		12586, 12587, 50915, // a background operation or a backup is in progress
		640570, 640571, 1003141, 10171600, // the routing table is changing
		12501, 14031, // a quota is exceeded, OutOfDiskSpace
		codeDatabaseDifferCase:
		return causeServer
	}
	switch {
	case failsWholeCommand(code):
		return causeDocument
	case code < firstUnnamedCode || isOutage(code):
		return causeServer
	}
	return causeUnknown
}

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

// isOutage reports whether a command that failed with this code would have failed for any collection.
func isOutage(code int) bool {
	switch code {
	case 6, 7, 89, 9001, // HostUnreachable, HostNotFound, NetworkTimeout, SocketException
		91, 11600, // ShutdownInProgress, InterruptedAtShutdown
		50, 134, 262, // MaxTimeMSExpired, ReadConcernMajorityNotAvailableYet, ExceededTimeLimit
		189, 11602, // PrimarySteppedDown, InterruptedDueToReplStateChange
		10107, 13435, 13436: // NotWritablePrimary, NotPrimaryNoSecondaryOk, NotPrimaryOrSecondary
		return true
	}
	return false
}
