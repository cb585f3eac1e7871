// Package mongo is the output that stores records in MongoDB.
//
// A write groups its events by collection (partition.go, names.go), sees that each collection is as
// configured (prepare.go), inserts the documents and sets aside those that are invalid (writer.go),
// and reads the server's answer document by document (insert.go, diagnose.go). It makes one attempt:
// waiting and trying again are the delivery package's work.
package mongo

import (
	"time"

	"sluice/internal/config"
	"sluice/internal/match/dates"
	"sluice/internal/network/mongoconn"
	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

// Settings are the mongo output's.
type Settings struct {
	mongoconn.Settings

	Database        record.Template `key:"database" doc:"Template of the database's name. Default: the connection string's database."`
	Collection      record.Template `key:"collection" default:"untagged" doc:"Template of the collection's name."`
	TagMapped       bool            `key:"tag_mapped" doc:"Use the tag as the collection's name, or collection if nothing is left of it."`
	RemoveTagPrefix string          `key:"remove_tag_prefix" doc:"Text to take off the start of the collection's name."`
	TimeZone        dates.Zone      `key:"time_zone" alias:"timekey_zone" doc:"The zone of the dates in database and collection: a name such as Europe/Berlin, an offset, or Local. Default: UTC."`

	Capped      bool          `key:"capped" doc:"Create collections as capped ones."`
	CappedSize  config.Size   `key:"capped_size,positive" doc:"The size of a capped collection."`
	CappedMax   config.Size   `key:"capped_max,positive" max:"2147483647" doc:"The most documents that a capped collection keeps. As in a size, 1k is 1,024."`
	ExpireAfter time.Duration `key:"expire_after" max:"18250d" doc:"Have MongoDB delete a document this long after its time."`
	TimeSeries  *TimeSeries   `key:"timeseries" doc:"Create collections as time series. These have no unique _id, so a retry can repeat a document."`
	Indexes     []Index       `key:"indexes" doc:"Indexes to create on each collection. One written as text is its fields, such as level or level -time."`

	WriteConcern string `key:"write_concern" doc:"How many members must have a write: majority, a number, or a replica set's own mode. Default: the connection string's w, or else majority."`
	Journaled    *bool  `key:"journaled" doc:"Wait until a write is in the journal. MongoDB does so for majority unless this is off."`
	NumRetries   int    `key:"num_retries" min:"0" doc:"Has no effect, and gives a warning: records wait in the output's queue for as long as a failover takes."`

	TimeKey        string `key:"time_key" default:"time" doc:"The field that holds the record's time, as a date."`
	IncludeTimeKey bool   `key:"include_time_key" default:"true" doc:"Store the record's time."`
	TagKey         string `key:"tag_key" default:"tag" doc:"The field that holds the tag. Giving it turns include_tag_key on."`
	IncludeTagKey  bool   `key:"include_tag_key" doc:"Store the tag."`

	IDKey         []record.Path `key:"id_key" doc:"Fields whose values together identify a record, and so make its _id. Of records with the same values, the first is stored."`
	DateKeys      []record.Path `key:"date_keys" doc:"Fields to store as dates, where their value reads as one."`
	ObjectIDKeys  []record.Path `key:"object_id_keys" doc:"Fields to store as ObjectIds, where their value is 24 hexadecimal digits."`
	ReplaceDot    *string       `key:"replace_dot_in_key_with" doc:"Text that replaces each dot in a key, at every depth."`
	ReplaceDollar *string       `key:"replace_dollar_in_key_with" doc:"Text that replaces a $ at the start of a key, at every depth."`

	IgnoreInvalidRecord bool          `key:"ignore_invalid_record" doc:"Drop and count a record that cannot be stored as it is, instead of setting it aside as __broken_data."`
	ExcludeBrokenFields []record.Path `key:"exclude_broken_fields" doc:"Fields that stay readable beside __broken_data."`
}

// RetiredKeys implements config.HasRetiredKeys, for fluent-plugin-mongo and what Fluentd adds to it.
func (*Settings) RetiredKeys() map[string]string {
	const (
		split   = "remove it: inserts are split to the server's limits"
		asDate  = "remove it: the time is always stored as a date"
		zone    = "remove it: a stored date has no zone, and time_zone sets that of dates in names"
		queue   = "remove it: records wait in the output's queue, which queue_limit and when_full set"
		monitor = "remove it: the servers are watched every 2 s, or as the connection string's heartbeatFrequencyMS says"
	)
	return map[string]string{
		"ordered":                    "remove it: inserts are always unordered, so that one invalid record stops no other",
		"parse_string_number_date":   "remove it: date_keys always reads digits in text as a date",
		"mongo_log_level":            "use Fluent Bit's Log_Level",
		"buffer_chunk_limit":         split,
		"mongodb_smaller_bson_limit": split,
		"time_format":                asDate,
		"time_as_epoch":              asDate,
		"utc":                        zone,
		"localtime":                  zone,
		"timekey":                    "remove it: a date in a name comes from each record's own time",
		"timekey_use_utc":            "remove it: dates in names are in UTC unless time_zone is given",
		"inject":                     "write its time_key and tag_key beside collection",
		"buffer":                     queue,
		"flush_interval":             queue,
		"refresh_mode":               monitor,
		"refresh_interval":           monitor,
	}
}

// Build checks the settings and makes the output.
func (s *Settings) Build(at config.Node, _ string, scope telemetry.Scope) output.Output {
	checkBareFlags(at)
	if at.Has("num_retries") {
		at.Key("num_retries").Warnf("has no effect, so remove it: records wait in the output's queue for as long as a failover takes")
	}
	s.resolveFieldNames(at)
	var fixedDatabase string
	if s.Database.IsConstant() {
		fixedDatabase = s.Database.String()
	}
	conn := s.Conn(at, fixedDatabase, scope)
	o := &Output{
		scope:       scope,
		conn:        conn,
		names:       s.namer(at, conn.Database()),
		format:      s.format(at, scope),
		concern:     s.concern(at, conn.WriteConcern()),
		dropInvalid: s.IgnoreInvalidRecord,
		invalidLog:  scope.WarningLog("a record cannot be stored as it is"),
		spellings:   newCache[string, string](),

		slow:               newCache[namespace, struct{}](),
		storedSinceFailure: newCache[namespace, bool](),
	}
	if wanted := s.layout(at); !wanted.isPlain() {
		o.preparer = newPreparer(wanted, o.concern.configured, scope)
	}
	return o
}

// checkBareFlags refuses the keys that Fluentd turns on by their name alone. In YAML that means unset.
func checkBareFlags(at config.Node) {
	for _, entry := range at.Entries() {
		if key, ok := config.Lookup(entry.Key, []string{"capped", "tag_mapped"}); ok && !at.Has(key) {
			entry.Value.Errorf("has no value; write %s: true", key)
		}
	}
}
