// Package mongotail follows a MongoDB collection, for the mongo_tail input and for sluice tail.
package mongotail

import (
	"cmp"
	"strings"
	"time"

	"sluice/internal/config"
	"sluice/internal/network/mongoconn"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

// Settings are the keys of an [INPUT] section.
type Settings struct {
	At config.Node
	mongoconn.Settings

	Database          string        `key:"database" doc:"The collection's database. Default: the connection string's."`
	Collection        string        `key:"collection,required" doc:"The collection to follow."`
	ID                string        `key:"id" doc:"Names this input in log lines, and its document in id_store_collection. Default: database.collection."`
	WaitTime          time.Duration `key:"wait_time" default:"1s" min:"10ms" max:"1h" doc:"How long the server waits for a new document before it is asked again, and the pause after a failure or at an empty collection."`
	BatchSize         int           `key:"batch_size" default:"5000" min:"1" max:"1000000" doc:"The most documents in one reply from the server. It does not limit the rate."`
	PollSize          config.Size   `key:"poll_size" default:"32m" min:"1m" doc:"The most data that waits for Fluent Bit's engine, and so the most that one poll hands over. There is one poll a second."`
	TimeKey           record.Path   `key:"time_key" doc:"The field that becomes the record's time, and is removed if it holds a time. Default: the time of reading."`
	ObjectIDKeys      []record.Path `key:"object_id_keys" doc:"Fields that arrive as text whatever their type. An ObjectId does so anyway."`
	IDStoreFile       config.File   `key:"id_store_file" doc:"The file that keeps the position across restarts."`
	IDStoreCollection string        `key:"id_store_collection" doc:"A collection in the same database that keeps the position across restarts."`
	IDStoreLag        time.Duration `key:"id_store_lag" default:"5s" max:"1h" doc:"How far the saved position stays behind while running, and so how much a kill repeats. Keep it above Fluent Bit's Flush unless storage is on the filesystem."`
}

// RetiredKeys implements config.HasRetiredKeys, for fluent-plugin-mongo.
func (*Settings) RetiredKeys() map[string]string {
	return map[string]string{
		"tag_key":         "a Go input has one tag: set Tag, and add a rewrite_tag filter on that field",
		"time_format":     "remove it: time_key reads dates, seconds and RFC 3339, and a date_parser processor the rest",
		"mongo_log_level": "use Fluent Bit's Log_Level",
	}
}

// Check decodes and checks an [INPUT] section, without the network. Findings go to at's report.
func Check(at config.Node) Settings {
	var s Settings
	at.Decode(&s)
	conn := s.Conn(at, s.Database, telemetry.Discard())
	s.Database = cmp.Or(s.Database, conn.Database())

	switch {
	case s.Database == "":
		at.Key("database").Errorf("is required, unless the connection string ends in /database")
	case strings.ContainsAny(s.Database, "/\\. \"$\x00"):
		at.Key("database").Errorf(`%q cannot name a database, which holds no space and none of / \ . " $`, s.Database)
	}
	for key, name := range map[string]string{"collection": s.Collection, "id_store_collection": s.IDStoreCollection} {
		if strings.ContainsAny(name, "$\x00") {
			at.Key(key).Errorf("%q cannot name a collection, which holds no $; the input takes no template", name)
		}
	}
	if s.TimeKey.IsTag() {
		at.Key("time_key").Errorf("%s is the tag, which is the same for every document; name a field", s.TimeKey)
	}
	for i, path := range s.ObjectIDKeys {
		if err := path.CheckWritable(); err != nil {
			at.Key("object_id_keys").Index(i).Errorf("%v", err)
		}
	}
	switch {
	case s.IDStoreCollection == "":
	case s.IDStoreFile != "":
		at.Key("id_store_collection").Errorf("cannot be given with id_store_file; the position is kept in one place")
	case s.IDStoreCollection == s.Collection:
		at.Key("id_store_collection").Errorf("must not be the collection that is followed")
	}
	return s
}

// DatabaseOf returns the database that a connection string names, or "". Check reports its faults.
func DatabaseOf(connectionString string) string {
	var ignored config.Report
	settings := mongoconn.Settings{ConnectionString: config.Secret(connectionString)}
	return settings.Conn(ignored.Map(config.Origin{}), "", telemetry.Discard()).Database()
}

// Name returns what the input is called in log lines and in id_store_collection.
func (s Settings) Name() string { return cmp.Or(s.ID, s.namespace()) }

func (s Settings) namespace() string { return s.Database + "." + s.Collection }
