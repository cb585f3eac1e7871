package mongo

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"sluice/internal/config"
	"sluice/internal/output"
	"sluice/internal/record"
)

// rejectedCollection takes, in each database, the set-aside records that their own collection refuses.
const rejectedCollection = "sluice_rejected"

const (
	longestDatabase = 63
	// longestNamespace is the limit for a sharded collection, which any may become. Others have 255.
	longestNamespace = 235
	// bucketsPrefix comes before a time series' name in the collection that holds its data.
	bucketsPrefix = "system.buckets."
)

type namespace struct{ database, collection string }

func (n namespace) String() string { return n.database + "." + n.collection }

// namer chooses each event's database and collection.
type namer struct {
	database, collection record.Template
	defaultDatabase      string
	tagMapped            bool
	zone                 *time.Location
	prefix               string
	longest              int
	constant             bool // every event has the same namespace
}

func (s *Settings) namer(at config.Node, fromURI string) *namer {
	n := &namer{
		database: s.Database, collection: s.Collection, defaultDatabase: fromURI,
		tagMapped: s.TagMapped, prefix: s.RemoveTagPrefix, longest: longestNamespace,
		zone:     s.TimeZone.Location(),
		constant: s.Database.IsConstant() && s.Collection.IsConstant() && !s.TagMapped,
	}
	if s.TimeSeries != nil {
		n.longest -= len(bucketsPrefix)
	}
	if strings.Contains(n.prefix, "*") || strings.HasPrefix(n.prefix, "^") || strings.HasPrefix(n.prefix, "/^") {
		at.Key("remove_tag_prefix").Errorf("is plain text, not a glob or a regular expression; to take forward. off forward.web, write forward. alone")
	}
	if s.Database.IsZero() && fromURI == "" {
		at.Key("database").Errorf("is required, unless the connection string names one")
		return n
	}
	if s.Collection.IsZero() {
		at.Key("collection").Errorf("is empty")
		return n
	}
	database, collection := cmp.Or(s.Database.String(), fromURI), s.Collection.String()
	legal := n.legal(database, collection)
	if s.Database.IsConstant() && legal.database != database {
		at.Key("database").Warnf("records cannot be stored in %q, and go to %q", database, legal.database)
	}
	if s.Collection.IsConstant() && legal.collection != collection {
		at.Key("collection").Warnf("records cannot be stored in %q, and go to %q", collection, legal.collection)
	}
	return n
}

// appendKey appends what an event's namespace depends on. Events with equal keys share it, which
// spares making a name for each.
func (n *namer) appendKey(dst []byte, event *output.Event, finder *record.Finder) []byte {
	dst = n.database.Append(dst, event.Tag, event.Record, finder)
	databaseEnd := len(dst)
	dst = n.collection.Append(dst, event.Tag, event.Record, finder)
	collectionEnd := len(dst)
	if n.tagMapped {
		dst = append(dst, event.Tag.Text...)
	}
	// Lengths, since any separator could also be part of a name.
	return binary.BigEndian.AppendUint64(dst, uint64(databaseEnd)<<32|uint64(collectionEnd))
}

func (n *namer) namespace(event *output.Event, finder *record.Finder) namespace {
	database := cmp.Or(string(n.database.Append(nil, event.Tag, event.Record, finder)), n.defaultDatabase)
	collection := string(n.collection.Append(nil, event.Tag, event.Record, finder))
	if n.tagMapped {
		collection = cmp.Or(n.trimmed(event.Tag.Text), collection)
	} else if n.prefix != "" {
		collection = cmp.Or(n.trimmed(collection), collection)
	}
	return n.legal(database, collection)
}

func (n *namer) trimmed(name string) string {
	return strings.Trim(strings.TrimPrefix(name, n.prefix), ".")
}

// legal returns names that MongoDB takes and that are not the server's own or ours.
func (n *namer) legal(database, collection string) namespace {
	database = withoutAny(database, "/\\. \"$\x00")
	// In any letter case, since the server would point to its own database and we would follow.
	if lower := strings.ToLower(database); lower == "admin" || lower == "local" || lower == "config" {
		database = "_" + database
	}
	database = shortened(database, longestDatabase)

	collection = withoutAny(collection, "$\x00")
	// The server takes a dot at the end and two in a row, but most drivers cannot open such a name.
	collection = cmp.Or(strings.Trim(collection, "."), "unknown")
	for strings.Contains(collection, "..") { // twice at most: neighbours share a dot
		collection = strings.ReplaceAll(collection, "..", "._.")
	}
	if strings.HasPrefix(collection, "system.") || collection == rejectedCollection {
		collection = "_" + collection
	}
	for strings.Contains(collection, ".system.") { // twice at most: neighbours share a dot
		collection = strings.ReplaceAll(collection, ".system.", "._system.")
	}
	return namespace{database, shortened(collection, n.longest-len(database)-len("."))}
}

// withoutAny puts _ for each forbidden character, and for each run of bytes that is not UTF-8.
func withoutAny(name, forbidden string) string {
	return strings.Map(func(c rune) rune {
		if strings.ContainsRune(forbidden, c) {
			return '_'
		}
		return c
	}, strings.ToValidUTF8(name, "_"))
}

// shortened ends an overlong name in a hash of the whole, so that names with the same start stay apart.
func shortened(name string, longest int) string {
	if len(name) <= longest {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	hash := fmt.Sprintf("-%x", digest[:8])
	return strings.ToValidUTF8(name[:longest-len(hash)], "") + hash
}
